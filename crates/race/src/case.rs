//! One row of the results: the same input and the same stopwatch for warpkit and its peers.

use std::any::type_name;

use anyhow::{Result, ensure};
use warpkit::cudarc::driver::sys::CUevent_flags;
use warpkit::cudarc::driver::{CudaView, DevicePtr, Profiler};
use warpkit::{Buffer, Element, Gpu, Readable};

use crate::options::Options;
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::{Row, Target};

const REPLAYS: usize = 9;
/// There are thousands of random cases, and a cliff needs no fine measure.
const RANDOM_REPLAYS: usize = 3;
/// Calls in one graph, so that the graph's own launch hardly counts. Fewer suffice when each is long.
const MOST_CALLS: usize = 20;
const BYTES_PER_GRAPH: usize = 1 << 30;
const BYTES_PER_RANDOM_GRAPH: usize = 1 << 26;
/// Reading this much empties the L2 cache of any card so far.
const FLUSH_BYTES: usize = 256 << 20;

/// What `peers/support.cu` fills an input with.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(usize)]
pub enum Values {
    Uniform,
    /// With a standard deviation of 3.
    Normal,
    Zipf,
    /// Sixteen distinct values.
    Few,
    Equal,
    /// Within each row.
    Ascending,
    Descending,
    /// Three random words ANDed.
    LowEntropy,
    /// Random but for a shared top half.
    Timestamps,
    /// −∞ but for one in a thousand.
    Masked,
    Below(usize),
    Runs(usize),
    /// Ones among zeros.
    Percent(usize),
}

impl Values {
    fn variant_and_parameter(self) -> (usize, usize) {
        // SAFETY: an enum with this representation starts with its discriminant.
        let variant = unsafe { *std::ptr::from_ref(&self).cast() };
        (variant, if let Self::Below(n) | Self::Runs(n) | Self::Percent(n) = self { n } else { 0 })
    }
}

/// The name of an element type, as the peers' exports spell it.
pub fn name_of<T>() -> &'static str {
    type_name::<T>().rsplit(':').next().unwrap_or_default()
}

/// An input, with a copy for each call of a cold graph.
pub struct Input<T>(Vec<Buffer<T>>);

impl<T> Input<T> {
    pub fn view(&self, call: usize) -> CudaView<'_, T> {
        self.0[call % self.0.len()].as_view()
    }

    pub fn copies_mut(&mut self) -> impl Iterator<Item = &mut Buffer<T>> {
        self.0.iter_mut()
    }

    pub fn address(&self, call: usize) -> u64 {
        address(&self.view(call))
    }
}

pub struct Case<'a> {
    race: &'a Race,
    pub gpu: &'a Gpu,
    /// What warpkit is timed on, which may have a forced target.
    timed: &'a Gpu,
    row: Row,
    calls: usize,
}

impl Race {
    /// Runs `measure` if `name` was asked for: with its input warm in L2, then cold if it could fit there, and as
    /// other targets if it is a main row.
    /// `traffic` is the fewest bytes that the work must read and write.
    pub fn case(
        &self,
        name: String,
        target: Target,
        traffic: (usize, usize),
        mut measure: impl FnMut(&mut Case) -> Result<()>,
    ) -> Result<()> {
        let Options { filters, cold, random, .. } = &self.options;
        let mut rows = vec![(Row::new(name.clone(), false, target.clone()), None)];
        if *cold && traffic.0 < FLUSH_BYTES / 2 {
            rows.push((Row::new(name.clone(), true, target), None));
        }
        let repeats = self.other_targets.repeats(&name).filter(|_| !random);
        rows.extend(repeats.map(|(name, target, gpu)| (Row::new(name, false, target), Some(gpu))));
        rows.retain(|(row, _)| filters.is_empty() || filters.iter().any(|part| row.name.contains(part)));

        let graph_bytes = if *random { BYTES_PER_RANDOM_GRAPH } else { BYTES_PER_GRAPH };
        let calls = (graph_bytes / (traffic.0 + traffic.1).max(1)).clamp(1, MOST_CALLS);
        for (row, forced) in rows {
            let mut case = Case { race: self, gpu: &self.gpu, timed: forced.unwrap_or(&self.gpu), row, calls };
            case.clear_scratch()?;
            case.floor(traffic)?;
            match measure(&mut case) {
                // The peers would use features that a forced target lacks.
                Ok(()) => self.record(Row { peer: case.row.peer.filter(|_| forced.is_none()), ..case.row }),
                Err(error) => self.fail(&case.row.name, &error),
            }
        }
        Ok(())
    }
}

impl Case<'_> {
    pub fn input<T: Element>(&self, values: Values, rows: usize, length: usize) -> Result<Input<T>> {
        let (variant, parameter) = values.variant_and_parameter();
        self.copies(|| {
            let buffer = self.gpu.uninit(rows * length)?;
            let problem = Problem::new(&[address(&buffer)], rows, length).parameter(parameter).variant(variant);
            self.run(&format!("support::fill_{}", name_of::<T>()), problem)?;
            Ok(buffer)
        })
    }

    pub fn upload<T: Element>(&self, items: &[T]) -> Result<Input<T>> {
        let uploaded = self.gpu.upload(items)?;
        self.copies(|| {
            let mut copy = self.gpu.uninit(items.len())?;
            self.gpu.stream().memcpy_dtod(&uploaded, &mut copy)?;
            Ok(copy)
        })
    }

    fn copies<T>(&self, make: impl Fn() -> Result<Buffer<T>>) -> Result<Input<T>> {
        Ok(Input((0..if self.row.cold { self.calls } else { 1 }).map(|_| make()).collect::<Result<_>>()?))
    }

    /// Times warpkit. `call` gets the number of the call in the graph, for [`Input::view`].
    pub fn ours(&mut self, mut call: impl FnMut(&Gpu, usize) -> warpkit::Result<()>) -> Result<()> {
        for (label, tuning) in self.race.sweep.iter().filter(|_| !self.row.cold) {
            let time = self.time(&self.timed.with_tuning(tuning.clone()), |gpu, i| Ok(call(gpu, i)?))?;
            self.row.swept.push((label.clone(), time));
        }
        self.row.ours = self.time(self.timed, |gpu, i| Ok(call(gpu, i)?))?;
        Ok(())
    }

    /// Times another call of warpkit's that would give the answer too. The fastest counts.
    pub fn other_way(&mut self, label: &'static str, mut call: impl FnMut(&Gpu) -> warpkit::Result<()>) -> Result<()> {
        let time = self.time(self.gpu, |gpu, _| Ok(call(gpu)?))?;
        self.row.other_way = self.row.other_way.filter(|other| other.1 < time).or(Some((label, time)));
        Ok(())
    }

    /// Times a kernel built from warpkit's headers, which lives in a peer's file. The fastest counts.
    pub fn ours_in_peer(&mut self, function: &str, problem: impl Fn(usize) -> Problem) -> Result<()> {
        self.row.ours = self.row.ours.min(self.time(self.gpu, |_, call| self.run(function, problem(call)))?);
        Ok(())
    }

    /// Times one mode of a peer, exported as `file::function`. The fastest of all counts.
    pub fn peer(&mut self, label: &str, function: &str, problem: impl Fn(usize) -> Problem) -> Result<()> {
        let time = self.time(self.gpu, |_, call| self.run(function, problem(call)))?;
        self.row.add_peer(label, time);
        Ok(())
    }

    /// Times a chain of peers, each in the fastest of its modes, which are its variants from 0. Nothing is timed if one
    /// has no mode for the problem.
    pub fn peer_chain(&mut self, label: &str, functions: &[&str], problem: impl Fn(usize) -> Problem) -> Result<()> {
        let mut chain = Vec::new();
        for function in functions {
            let mut times = Vec::new();
            while self.race.peers.call_mode(function, problem(0).variant(times.len()))? {
                times.push(self.time(self.gpu, |_, call| self.run(function, problem(call).variant(times.len())))?);
            }
            let Some(mode) = (0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])) else { return Ok(()) };
            chain.push((function, mode));
        }
        let run = |call| chain.iter().try_for_each(|&(function, mode)| self.run(function, problem(call).variant(mode)));
        let time = self.time(self.gpu, |_, call| run(call))?;
        self.row.add_peer(label, time);
        Ok(())
    }

    /// SGLang and `cake` are built only for this card.
    pub fn is_hopper(&self) -> Result<bool> {
        Ok(self.gpu.stream().context().compute_capability()? == (9, 0))
    }

    /// For a peer that waits for the host, and so cannot be captured: the better of two calls.
    pub fn peer_without_graph(&mut self, label: &str, function: &str, problem: Problem) -> Result<()> {
        for _ in 0..2 {
            let time = self.stopwatch(|| self.run(function, problem))?;
            self.row.add_peer(label, time);
        }
        Ok(())
    }

    /// Runs a peer once.
    pub fn run(&self, function: &str, problem: Problem) -> Result<()> {
        self.race.peers.call(function, problem)
    }

    /// Fails unless two buffers hold the same bytes.
    pub fn check_same<T, B: Readable<T> + DevicePtr<T>>(&self, ours: &B, theirs: &B) -> Result<()> {
        let found = self.gpu.zeros::<u32>(1)?;
        self.run(
            "support::find_mismatches",
            Problem::new(&[address(ours), address(theirs), address(&found)], 1, ours.num_bytes()),
        )?;
        ensure!(ours.len() == theirs.len() && self.gpu.download(&found)? == [0], "the results differ");
        Ok(())
    }

    fn clear_scratch(&self) -> Result<()> {
        let scratch = address(&self.race.peers.scratch);
        // SAFETY: the scratch is larger than this, and only this stream uses it.
        Ok(unsafe {
            warpkit::cudarc::driver::result::memset_d8_async(scratch, 0, 1 << 20, self.gpu.stream().cu_stream())
        }?)
    }

    /// Times the floor: a kernel that only moves the bytes, which no algorithm can beat.
    fn floor(&mut self, (reads, writes): (usize, usize)) -> Result<()> {
        let input = self.input::<u32>(Values::Uniform, 1, reads / 4)?;
        let output = self.gpu.uninit::<u8>(writes + 16)?;
        for variant in 0..2 {
            let problem = |call| Problem::new(&[input.address(call), address(&output)], 1, reads).parameter(writes);
            let time =
                self.time(self.gpu, |_, call| self.run("support::move_bytes", problem(call).variant(variant)))?;
            self.row.floor = self.row.floor.min(time);
        }
        Ok(())
    }

    /// Microseconds for one call: the median over replays of a graph of several.
    fn time(&self, gpu: &Gpu, mut call: impl FnMut(&Gpu, usize) -> Result<()>) -> Result<f64> {
        call(gpu, 0)?;
        if self.race.options.profile {
            let _range = Profiler::new()?;
            // Times taken under a profiler mean nothing.
            return self.stopwatch(|| call(gpu, 0));
        }
        let mut queued = Ok(());
        // SAFETY: the buffers that `call` borrows outlive the graph, which ends with this function.
        let graph = unsafe {
            gpu.capture(|gpu| {
                queued = (0..self.calls).try_for_each(|i| call(gpu, i));
                Ok(())
            })
        };
        let graph = queued.and(graph.map_err(Into::into))?;
        graph.launch()?;
        let (mut times, replays) = (Vec::new(), if self.race.options.random { RANDOM_REPLAYS } else { REPLAYS });
        // A peer that falls off a cliff needs no median.
        while times.len() < replays && times.iter().sum::<f64>() < 100_000.0 {
            if self.row.cold {
                let scratch = address(&self.race.peers.scratch) + FLUSH_BYTES as u64;
                self.run("support::move_bytes", Problem::new(&[scratch, scratch], 1, FLUSH_BYTES))?;
            }
            times.push(self.stopwatch(|| Ok(graph.launch()?))?);
        }
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2] / self.calls as f64)
    }

    fn stopwatch(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let mark = || self.gpu.stream().record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let start = mark()?;
        work()?;
        Ok(f64::from(start.elapsed_ms(&mark()?)?) * 1e3)
    }
}
