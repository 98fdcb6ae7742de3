//! Softmax, log-softmax and log-sum-exp.

use super::fold::{Strategy, VECTOR_BYTES, Widths, most_items, plan_short_rows, vectors_in_row};
use super::reduce::launch_reduction;
use super::scan::Mapping;
use crate::call::Call;
use crate::runtime::abi::{
    MonoidArguments, NORMALIZE_TILE, ROW_VECTORS_IN_FLIGHT, SHAPE_SEGMENTS, SOFTMAX_LOG, SOFTMAX_PLAIN, Shape, WorkPlan,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, SoftmaxPolicy};
use crate::types::element::Type;
use crate::{Buffer, Error, Float, Gpu, Holds, InOut, Input, Result, Writable, kernels};

/// The bytes in the headers' `OnlineSoftmax`.
const EXP_SUM_BYTES: usize = 8;

impl Gpu {
    /// Turns each segment into probabilities, laid out as the items are. Places that no segment covers are zero.
    ///
    /// The arithmetic is `f32`, and no finite item overflows it. An item of −∞ gets probability 0. A segment that holds
    /// a NaN or +∞, or nothing but −∞, becomes all NaN.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[900.0f32, 900.0, 0.0, f32::NEG_INFINITY])?;
    /// assert_eq!(gpu.download(&gpu.softmax(rows(&logits, 2))?)?, [0.5, 0.5, 1.0, 0.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn softmax<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.softmax_into(input, &mut results)?;
        Ok(results)
    }

    /// [`softmax`](Self::softmax) into a buffer as long as the input's, of the same type or of `f32`.
    pub fn softmax_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        softmax(Mapping::apart(self, input.parts(), results)?, T::TYPE, R::TYPE, SOFTMAX_PLAIN)
    }

    /// [`softmax`](Self::softmax), with each result in the place of its item.
    pub fn softmax_in_place<T: Float>(&self, mut items: impl InOut<T>) -> Result<()> {
        softmax(Mapping::in_place(self, items.parts_mut())?, T::TYPE, T::TYPE, SOFTMAX_PLAIN)
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays accurate where that underflows.
    pub fn log_softmax<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.log_softmax_into(input, &mut results)?;
        Ok(results)
    }

    /// [`log_softmax`](Self::log_softmax) into a buffer as long as the input's, of the same type or of `f32`.
    pub fn log_softmax_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        softmax(Mapping::apart(self, input.parts(), results)?, T::TYPE, R::TYPE, SOFTMAX_LOG)
    }

    /// [`log_softmax`](Self::log_softmax), with each result in the place of its item.
    pub fn log_softmax_in_place<T: Float>(&self, mut items: impl InOut<T>) -> Result<()> {
        softmax(Mapping::in_place(self, items.parts_mut())?, T::TYPE, T::TYPE, SOFTMAX_LOG)
    }

    /// The logarithm of the sum of each segment's exponentials, without overflow. An empty segment gives −∞.
    pub fn log_sum_exp<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment::<T>(input.parts())?;
        self.log_sum_exp_into(input, &mut results)?;
        Ok(results)
    }

    /// [`log_sum_exp`](Self::log_sum_exp) into a buffer of one item for each segment, of the same type or of `f32`.
    pub fn log_sum_exp_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        let ((items, cut), mut call) = (input.parts(), self.call()?);
        let shape = call.shape(cut, items.items())?;
        Error::check_length("results", results.items(), shape.count as usize)?;
        let (items, results) = (call.read(items)?, call.write(results)?);
        let arguments = MonoidArguments { items, results, result_bytes: size_of::<R>() as u32, ..Default::default() };
        // SAFETY: the shape fits the items, and there is a result for each segment.
        unsafe { sum_exponentials(&mut call, T::TYPE, shape, arguments) }
    }
}

/// # Safety
///
/// The arguments must fit the shape.
unsafe fn sum_exponentials(call: &mut Call, item: Type, shape: Shape, arguments: MonoidArguments) -> Result<()> {
    let kernel = call.kernel(match Strategy::commutative(&shape) {
        Strategy::Rows => kernels::log_sum_exp_rows(item),
        _ => kernels::log_sum_exp_segments(item),
    })?;
    // SAFETY: this is the kernel for the shape, and the caller vouches for the rest.
    unsafe { launch_reduction(call, &kernel, shape, Widths { item: item.bytes, total: EXP_SUM_BYTES }, arguments) }
}

fn softmax(Mapping { mut call, shape, items, results }: Mapping, item: Type, result: Type, op: u32) -> Result<()> {
    if shape.count == 0 {
        return Ok(());
    }
    let arguments = MonoidArguments { items, results, op, result_bytes: result.bytes as u32, ..Default::default() };
    let kernel = call.kernel(kernels::softmax_rows(item))?;
    if let Some((launch, plan)) = plan_one_launch(&call, &kernel, shape, item)? {
        // SAFETY: the shape fits the items, and the results are as many.
        return unsafe { call.launch(&kernel, launch, &MonoidArguments { plan, ..arguments }) };
    }

    let kernel = call.kernel(kernels::softmax_normalize(item))?;
    let launch = Launch { pdl: true, ..Launch::new(most_items(&shape).div_ceil(NORMALIZE_TILE.into()), 256) };
    let sums = call.scratch(shape.count as usize * EXP_SUM_BYTES)?;
    let plan = WorkPlan { shape, partials: sums, ..Default::default() };
    // SAFETY: as above, and the scratch holds a sum for each segment.
    unsafe {
        let first = MonoidArguments { results: sums, result_bytes: EXP_SUM_BYTES as u32, ..arguments };
        sum_exponentials(&mut call, item, shape, first)?;
        call.launch(&kernel, launch, &MonoidArguments { plan, ..arguments })
    }
}

/// Gives each row to at most a cluster, if its shared memory can hold the row.
fn plan_one_launch(
    call: &Call,
    kernel: &Kernel<MonoidArguments>,
    shape: Shape,
    item: Type,
) -> Result<Option<(Launch, WorkPlan)>> {
    let (device, vectors) = (call.device(), vectors_in_row(&shape, item.bytes));
    let wanted = vectors.div_ceil(ROW_VECTORS_IN_FLIGHT.into());
    // A few rows need many threads each. Many do better in small blocks, whose loads and stores overlap.
    let threads = if wanted > 512 && 16 * shape.count <= device.multiprocessors.into() { 512 } else { 256 };
    let largest = if device.has_clusters() { 16 } else { 1 };
    let cluster = wanted.div_ceil(2 * u64::from(threads)).next_power_of_two().min(largest) as u32;
    let policy = call.policy(Size::of(&shape, item.bytes), SoftmaxPolicy { threads, cluster });
    if shape.kind == SHAPE_SEGMENTS {
        return Ok(None);
    }

    let (block, plan) = plan_short_rows(shape, wanted, policy.threads);
    let mut cluster = if plan.lanes == 0 { policy.cluster } else { policy.cluster.min(1) };
    while cluster > 0 {
        let team = if plan.lanes == 0 { cluster * block.threads } else { plan.lanes };
        let shared = vectors.div_ceil(team.into()) * u64::from(block.threads) * VECTOR_BYTES;
        if shared > kernel.max_shared().into() {
            break;
        }
        let launch = Launch { blocks: block.blocks * u64::from(cluster), cluster, shared: shared as u32, ..block };
        if kernel.resident_blocks(launch)? > 0 {
            return Ok(Some((launch, WorkPlan { parts: cluster, ..plan })));
        }
        cluster /= 2;
    }
    Ok(None)
}
