//! Checks and times one workload under any policy.

use std::fmt::Write;

use anyhow::{Context, Result};
use warpkit::Gpu;
use warpkit::cudarc::driver::sys::CUevent_flags;

use super::search::Policy;
use super::trials::Trial;
use super::workloads::Workload;
use crate::elapsed;

const REPLAYS: usize = 5;
const MOST_CALLS: u64 = 20;
/// Long calls need fewer to a graph.
const ITEMS_PER_GRAPH: u64 = 1 << 26;

pub struct Stopwatch<'a> {
    gpu: &'a Gpu,
    workload: &'a Workload,
    trial: Box<dyn Trial>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(gpu: &'a Gpu, workload: &'a Workload) -> Result<Self> {
        Ok(Self { gpu, workload, trial: workload.prepare(gpu)? })
    }

    /// Milliseconds for a graph of several calls, as the median of its replays.
    pub fn time(&mut self, policy: &Policy) -> Result<f64> {
        let class = &self.workload.class;
        let mut file = format!("version = 1\n[[policy]]\nalgorithm = {:?}\n", class.algorithm);
        policy.iter().try_for_each(|(knob, value)| writeln!(file, "{knob} = {value}"))?;
        let gpu = self.gpu.with_tuning(file.parse()?);
        self.trial
            .check(&gpu)
            .with_context(|| format!("{class} failed under {policy:?}, which is a fault in warpkit"))?;

        let calls = (ITEMS_PER_GRAPH / (class.rows.end() * class.length.end())).clamp(2, MOST_CALLS);
        // SAFETY: the trial's buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| (0..calls).try_for_each(|_| self.trial.run(gpu)))? };
        graph.launch()?;
        let mark = || gpu.stream().record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let mut times = Vec::new();
        for _ in 0..REPLAYS {
            let start = mark()?;
            graph.launch()?;
            times.push(elapsed::milliseconds(&start, &mark()?)?);
        }
        times.sort_by(f32::total_cmp);
        Ok(times[REPLAYS / 2].into())
    }
}
