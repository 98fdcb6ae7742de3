//! One call of an algorithm, from its checked arguments to its last launch.

use std::cell::OnceCell;
use std::fmt;

use cudarc::driver::SyncOnDrop;

use crate::memory::pool::ScratchScope;
use crate::runtime::abi::{self, Address, Mirrored, RaggedRows, Shape};
use crate::runtime::{Device, Entry, Kernel, Launch, Range, Topic};
use crate::tuning::{Policy, Size};
use crate::types::buffer::{Read, Write};
use crate::types::shape::{Axis, Bounds, Segmentation};
use crate::{Error, Gpu, Result, kernels};

/// Several reductions of an expression take the most: its buffers, two of ragged rows, and the results. A partition of
/// one expression by another takes one fewer.
const MAX_BUFFERS: usize = (abi::EXPRESSION_BUFFERS + 2 + abi::MAX_REDUCED_FIELDS) as usize;

/// Holds the stream's scratch, and the guards of the buffers that the kernels use, until all is launched.
pub(crate) struct Call<'a> {
    gpu: &'a Gpu,
    guards: [Option<SyncOnDrop<'a>>; MAX_BUFFERS],
    scope: ScratchScope<'a>,
    /// A profiler's range, which takes the name of the call's first kernel.
    range: OnceCell<Option<Range>>,
}

impl Gpu {
    pub(crate) fn call(&self) -> Result<Call<'_>> {
        self.stream.context().bind_to_thread()?;
        Ok(Call {
            gpu: self,
            guards: Default::default(),
            scope: ScratchScope::open(&self.memory, &self.kernels)?,
            range: OnceCell::new(),
        })
    }
}

impl<'a> Call<'a> {
    pub fn device(&self) -> &'a Device {
        &self.gpu.device
    }

    pub fn read(&mut self, buffer: &'a dyn Read) -> Result<Address> {
        self.check_owner(buffer)?;
        Ok(self.hold(buffer.address(&self.gpu.stream)))
    }

    pub fn write(&mut self, buffer: &'a mut dyn Write) -> Result<Address> {
        self.check_owner(buffer)?;
        Ok(self.hold(buffer.address_mut(&self.gpu.stream)))
    }

    /// Checks `segmentation` against a buffer of `len` items, and describes it for a kernel. It refuses an axis.
    pub fn shape(&mut self, segmentation: Segmentation<'a>, len: usize) -> Result<Shape> {
        segmentation.check_not_axis()?;
        Ok(self.shape_or_axis(segmentation, len)?.0)
    }

    /// The same for an algorithm that takes an axis. The shape is then that of the rows that its transpose has. The axis
    /// comes back too, unless it is the last one and those rows are the buffer's own, and not empty.
    pub fn shape_or_axis(&mut self, segmentation: Segmentation<'a>, len: usize) -> Result<(Shape, Option<Axis>)> {
        let (count, longest) = (segmentation.count(len)? as u64, segmentation.longest(len) as u64);
        let rows = Shape { kind: abi::SHAPE_ROWS, count, longest, stride: longest, ..Default::default() };
        let shape = match segmentation {
            Segmentation::Axis(axis) if axis.inner != 1 || len == 0 => return Ok((rows, Some(axis))),
            Segmentation::Whole | Segmentation::Axis(_) => rows,
            Segmentation::Rows { stride, .. } => Shape { stride: stride as u64, ..rows },
            Segmentation::RaggedRows { lengths, starts, .. } => {
                let ragged = RaggedRows {
                    lengths: self.read(lengths.buffer)?,
                    starts: starts.map_or(Ok(0), |starts| self.read(starts))?,
                    wide: lengths.wide.into(),
                    is_signed: lengths.is_signed.into(),
                };
                Shape { kind: abi::SHAPE_RAGGED_ROWS, ragged, ..rows }
            }
            Segmentation::Segments(offsets) => {
                let (bounds, wide) = (self.unsigned_offsets(offsets)?, offsets.wide.into());
                Shape { kind: abi::SHAPE_SEGMENTS, bounds, wide, stride: 0, ..rows }
            }
            Segmentation::First(Bounds { buffer, wide, .. }) => {
                Shape { kind: abi::SHAPE_FIRST, bounds: self.read(buffer)?, wide: wide.into(), ..rows }
            }
        };
        Ok((shape, None))
    }

    /// Memory for this call alone. It starts as garbage.
    pub fn scratch(&mut self, bytes: usize) -> Result<Address> {
        self.scope.scratch(bytes).inspect(|_| self.gpu.dump_memory("scratch", bytes))
    }

    /// Memory that lasts from call to call. It starts as zeros, and kernels leave it ready for the next launch.
    pub fn state(&mut self, name: &'static str, bytes: usize) -> Result<Address> {
        self.scope.state(name, bytes).inspect(|_| self.gpu.dump_memory(name, bytes))
    }

    /// Refuses work that a graph cannot replay.
    pub fn check_not_capturing(&self, what: &'static str) -> Result<()> {
        self.scope.check_not_capturing(what)
    }

    /// `default`, with whatever the tuning says for this size.
    pub fn policy<P: Policy>(&self, size: Size, default: P) -> P {
        let Gpu { tuning, diagnostics, .. } = self.gpu;
        tuning.choose(size, default, &diagnostics.overrides, &diagnostics.runtime.dump)
    }

    /// Whether the tuning says anything about `P` for this size, and so asks for the kernel that has those knobs.
    pub fn is_tuned<P: Policy>(&self, size: Size) -> bool {
        self.gpu.tuning.sets::<P>(size, &self.gpu.diagnostics.overrides)
    }

    /// Loads a built-in kernel, as in `call.kernel(kernels::grid_select(item))`.
    pub fn kernel<A>(&self, entry: Entry<A>) -> Result<Kernel<A>> {
        self.range.get_or_init(|| Range::open(format_args!("{}", entry.name)));
        self.gpu.loader().built_in_kernel(entry)
    }

    /// A kernel that NVRTC compiles on first use. `source` gets the names of the kernel and of its struct, and may
    /// include the user's text. The kernel's name and `cache_key` must determine both texts.
    pub fn generated_kernel<A: Mirrored>(
        &self,
        name: fmt::Arguments,
        cache_key: &[u8],
        user_source: &str,
        source: impl FnOnce(&str, &str) -> String,
    ) -> Result<Kernel<A>> {
        self.range.get_or_init(|| Range::open(name));
        self.gpu.loader().generated_kernel(name, cache_key, user_source, |name| source(name, A::NAME))
    }

    /// # Safety
    ///
    /// `arguments` must keep the kernel within memory that this call holds.
    pub unsafe fn launch<A: Mirrored>(&self, kernel: &Kernel<A>, launch: Launch, arguments: &A) -> Result<()> {
        let Gpu { stream, diagnostics, .. } = self.gpu;
        if launch.blocks == 0 {
            return Ok(());
        }
        self.gpu.dump(Topic::Launch, || format!("{} {launch:?} {arguments:?}", kernel.name()));
        if diagnostics.skips_launches {
            return Ok(());
        }
        // SAFETY: the caller vouches for the arguments, and `Gpu::call` made the context current.
        let start = || unsafe { kernel.launch(stream, launch, arguments) };
        if !diagnostics.synchronizes || self.check_not_capturing("a wait").is_err() {
            return start();
        }
        // A fault in earlier work is not this kernel's.
        self.gpu.synchronize()?;
        start().and_then(|()| self.gpu.synchronize()).map_err(|error| match error {
            Error::Driver(cause) => Error::Fault { kernel: kernel.name().into(), cause },
            other => other,
        })
    }

    /// Kernels read only unsigned offsets. For signed ones this launches a copy to scratch, in which none is negative.
    fn unsigned_offsets(&mut self, Bounds { buffer, wide, is_signed }: Bounds<'a>) -> Result<Address> {
        let (offsets, count) = (self.read(buffer)?, buffer.items());
        if !is_signed {
            return Ok(offsets);
        }
        // Not `self.kernel`, so that the profiler's range takes the algorithm's name.
        let kernel = self.gpu.loader().built_in_kernel(kernels::unsigned_offsets())?;
        let from = RaggedRows { lengths: offsets, starts: 0, wide: wide.into(), is_signed: 1 };
        let (to, count) = (self.scratch(count * if wide { 8 } else { 4 })?, count as u64);
        let launch = Launch::new(count.div_ceil(abi::COPY_OFFSETS_THREADS.into()), abi::COPY_OFFSETS_THREADS);
        // SAFETY: the buffer and the scratch both hold `count` offsets.
        unsafe { self.launch(&kernel, launch, &abi::CopyOffsetsArguments { from, to, count }) }.map(|()| to)
    }

    fn check_owner(&self, buffer: &dyn Read) -> Result<()> {
        if *buffer.owner() == **self.gpu.stream.context() { Ok(()) } else { Err(Error::WrongContext) }
    }

    fn hold(&mut self, (address, guard): (Address, SyncOnDrop<'a>)) -> Address {
        let free = self.guards.iter_mut().find(|slot| slot.is_none());
        *free.expect("no algorithm takes more than MAX_BUFFERS buffers") = Some(guard);
        address
    }
}

#[cfg(test)]
mod tests;
