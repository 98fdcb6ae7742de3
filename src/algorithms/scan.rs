//! Running totals within each segment.

use super::fold::{Tiled, VECTOR_BYTES, default_prefetch_mib, plan_tiles, tiles_in, with_look_back};
use super::monoid::Monoid;
use crate::call::Call;
use crate::runtime::abi::{
    Address, MonoidArguments, RUNNING_SUM_FEW_SLOTS, RUNNING_SUM_MANY_SLOTS, RUNNING_SUM_MOST_SLOTS, SHAPE_ROWS, Shape,
    WorkPlan,
};
use crate::runtime::{Device, Kernel, Launch};
use crate::tuning::{RunningSumPolicy, Size};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, Holds, InOut, Input, Result, Scan, Writable};

impl Gpu {
    /// The running totals of each segment, laid out as the items are. Places that no segment covers are zero.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Op, Scan};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let lengths = gpu.upload(&[3u32, 0, 2])?;
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Op::Sum)?)?, [3, 3, 5]);
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Scan::exclusive(Op::Sum).initial(10))?)?, [10, 13, 13]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn scan<T: Element>(&self, input: impl Input<T>, scan: impl Into<Scan<T>>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.scan_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan`](Self::scan) into a buffer as long as the input's. Places that no segment covers are not written. For a
    /// sum or a product its type may be [wider](Holds) than the items'.
    pub fn scan_into<T: Element, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<R>>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        Mapping::apart(self, input.parts(), results)?.scan(T::TYPE, R::TYPE, scan.into().erased())
    }

    /// [`scan`](Self::scan), with each result in the place of its item.
    pub fn scan_in_place<T: Element>(&self, mut items: impl InOut<T>, scan: impl Into<Scan<T>>) -> Result<()> {
        Mapping::in_place(self, items.parts_mut())?.scan(T::TYPE, T::TYPE, scan.into().erased())
    }

    pub(super) fn one_for_each_item<R: bytemuck::Pod>(
        &self,
        (items, cut): (&dyn Read, Segmentation),
    ) -> Result<Buffer<R>> {
        if cut.covers_all() { self.uninit(items.items()) } else { self.zeros(items.items()) }
    }
}

/// A call that has a result for each item, at the same index.
pub(crate) struct Mapping<'a> {
    pub call: Call<'a>,
    pub shape: Shape,
    pub items: Address,
    pub results: Address,
}

impl<'a> Mapping<'a> {
    pub fn apart(
        gpu: &'a Gpu,
        (items, cut): (&'a dyn Read, Segmentation<'a>),
        results: &'a mut dyn Write,
    ) -> Result<Self> {
        Error::check_length("results", results.items(), items.items())?;
        let mut call = gpu.call()?;
        Ok(Self {
            shape: call.shape(cut, items.items())?,
            items: call.read(items)?,
            results: call.write(results)?,
            call,
        })
    }

    pub fn in_place(gpu: &'a Gpu, (items, cut): (&'a mut dyn Write, Segmentation<'a>)) -> Result<Self> {
        let mut call = gpu.call()?;
        let (shape, items) = (call.shape(cut, items.items())?, call.write(items)?);
        Ok(Self { call, shape, items, results: items })
    }

    fn scan(self, item: Type, result: Type, scan: Scan<u64>) -> Result<()> {
        let Self { mut call, shape, items, results } = self;
        let monoid = Monoid::new(scan.op, item, result)?;
        if shape.count == 0 {
            return Ok(());
        }
        let (kernel, launch, plan) = if monoid.has_running_sum() && shape.kind == SHAPE_ROWS && shape.count == 1 {
            plan_running_sum(&mut call, shape, result.bytes, |call, slots| {
                call.kernel(monoid.running_sum_kernel(slots))
            })?
        } else {
            let kernel = call.kernel(monoid.scan_kernel())?;
            let (launch, plan) = plan_tiles(&mut call, &kernel, shape, monoid.scan_widths(), Tiled::Scan)?;
            (kernel, launch, plan)
        };
        let arguments = MonoidArguments { plan, items, results, ..monoid.scan_arguments(scan) };
        // SAFETY: the shape fits the items, and the results are as many.
        unsafe { call.launch(&kernel, launch, &arguments) }
    }
}

/// The quicker kernels for sums over a whole buffer. `kernel` gives the one with so many slots for each thread.
pub(super) fn plan_running_sum<A>(
    call: &mut Call,
    shape: Shape,
    result_bytes: usize,
    kernel: impl FnOnce(&Call, u32) -> Result<Kernel<A>>,
) -> Result<(Kernel<A>, Launch, WorkPlan)> {
    let bytes = shape.longest * result_bytes as u64;
    let default = default_running_sum(call.device(), bytes);
    let RunningSumPolicy { threads, slots, prefetch_mib } = call.policy(Size::of(&shape, result_bytes), default);

    let kernel = kernel(call, slots)?;
    let thread_bytes = slots * VECTOR_BYTES as u32;
    let threads = threads.min(kernel.max_shared() / thread_bytes / 32 * 32);
    let shared = threads * thread_bytes;
    let launch = Launch { shared, ..Launch::new(bytes.div_ceil(shared.into()), threads) };
    let plan = WorkPlan { shape, ahead: tiles_in(prefetch_mib, shared.into()), ..Default::default() };
    let (launch, plan) = with_look_back(call, &kernel, launch, plan, result_bytes)?;
    Ok((kernel, launch, plan))
}

fn default_running_sum(device: &Device, bytes: u64) -> RunningSumPolicy {
    let has_room_for_most = device.shared_per_block >= 4 * 128 * RUNNING_SUM_MOST_SLOTS * VECTOR_BYTES as u32;
    // Small shares are quicker while a tile has a thread for each of the others, and one tile is quickest of all.
    let (threads, slots) = match bytes.div_ceil(u64::from(RUNNING_SUM_FEW_SLOTS) * VECTOR_BYTES) {
        threads @ ..=512 => (threads.next_multiple_of(32).max(32) as u32, RUNNING_SUM_FEW_SLOTS),
        513..=16_384 => (128, RUNNING_SUM_FEW_SLOTS),
        16_385..=32_768 => (256, RUNNING_SUM_FEW_SLOTS),
        32_769..=196_608 => (512, RUNNING_SUM_FEW_SLOTS),
        1_048_576.. if has_room_for_most => (128, RUNNING_SUM_MOST_SLOTS),
        _ => (256, RUNNING_SUM_MANY_SLOTS),
    };
    RunningSumPolicy { threads, slots, prefetch_mib: default_prefetch_mib(device, bytes) }
}
