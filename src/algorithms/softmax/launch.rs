//! Launches a softmax: one kernel if a row fits in registers, and else a reduction and a kernel that normalizes.

use super::axis::{softmax_axis, sum_lines};
use super::rows::{ONLINE_SOFTMAX_BYTES, plan_one_launch};
use crate::algorithms::common::flat_segments::flatten;
use crate::algorithms::common::mapping::Mapping;
use crate::algorithms::common::sizes::{VECTOR_BYTES, Widths, most_items};
use crate::algorithms::reduce::launch::launch_reduction;
use crate::algorithms::reduce::strategy::Strategy;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{MonoidArguments, NormalizeArguments, Shape, WorkPlan};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::{Axis, Segmentation};
use crate::{Error, Gpu, Result, kernels};

/// `Holds` admits `f64` results for `f32`, but softmax has no digits to give them.
fn check_result(result: Type) -> Result<()> {
    Error::check(result.bytes <= size_of::<f32>(), "the results of a softmax", "of the items' type or `f32`, not `f64`")
}

pub(super) fn log_sum_exp(
    gpu: &Gpu,
    (item, result): (Type, Type),
    (items, segmentation): (&dyn Read, Segmentation),
    results: &mut dyn Write,
) -> Result<()> {
    check_result(result)?;
    let mut call = gpu.call()?;
    let (shape, axis) = call.shape_or_axis(segmentation, items.items())?;
    Error::check_length("results", results.items(), shape.count as usize)?;
    let (items, results) = (call.read(items)?, call.write(results)?);
    let arguments = MonoidArguments { items, results, result_bytes: result.bytes as u32, ..Default::default() };
    // SAFETY: the shape or the axis fits the items, and there is a result for each segment.
    unsafe {
        match axis {
            Some(axis) => sum_lines(&mut call, item, axis, arguments),
            None => sum_exponentials(&mut call, item, shape, arguments),
        }
    }
}

/// Reduces each segment to its `OnlineSoftmax`, or to its log-sum-exp if the results are narrower than that.
///
/// # Safety
///
/// The arguments must fit the shape.
unsafe fn sum_exponentials(call: &mut Call, item: Type, shape: Shape, arguments: MonoidArguments) -> Result<()> {
    let kernel = call.kernel(match Strategy::commutative(&shape) {
        Strategy::Rows => kernels::log_sum_exp_rows(item),
        _ => kernels::log_sum_exp_segments(item),
    })?;
    // SAFETY: this is the kernel for the shape, and the caller vouches for the rest.
    unsafe {
        launch_reduction(call, &kernel, shape, Widths { item: item.bytes, total: ONLINE_SOFTMAX_BYTES }, arguments)
    }
}

/// `op` is `SOFTMAX_PLAIN` or `SOFTMAX_LOG`.
pub(super) fn softmax(
    (Mapping { mut call, shape, items, results }, axis): (Mapping, Option<Axis>),
    item: Type,
    result: Type,
    op: u32,
) -> Result<()> {
    check_result(result)?;
    if shape.count == 0 || shape.longest == 0 {
        return Ok(());
    }
    let arguments = MonoidArguments { items, results, op, result_bytes: result.bytes as u32, ..Default::default() };
    // SAFETY: the shape or the axis fits the items, and the results are as many.
    unsafe {
        match axis {
            Some(axis) => softmax_axis(&mut call, item, axis, arguments),
            None => launch_softmax(&mut call, item, shape, arguments),
        }
    }
}

/// # Safety
///
/// The shape must have a segment and fit the items, and the results must be as many.
unsafe fn launch_softmax(call: &mut Call, item: Type, shape: Shape, arguments: MonoidArguments) -> Result<()> {
    if let Some((kernel, launch, plan)) = plan_one_launch(call, shape, item)? {
        // SAFETY: as the caller promised.
        return unsafe { call.launch(&kernel, launch, &MonoidArguments { plan, ..arguments }) };
    }

    let kernel = call.kernel(kernels::softmax_normalize(item))?;
    // Each vector costs a search for its segment. Those overlap best in different threads, unless segments are few.
    let total = most_items(&shape);
    let is_long = total >= 1 << 22 && total / shape.count >= 64;
    let tile = if is_long { 4096 } else { 256 * VECTOR_BYTES / item.bytes as u64 };
    let launch = Launch { pdl: true, ..Launch::new(total.div_ceil(tile), 256) };
    let sums = call.scratch(shape.count as usize * ONLINE_SOFTMAX_BYTES)?;
    let plan = WorkPlan { shape: flatten(call, shape)?, partials: sums, ..Default::default() };
    // SAFETY: as above, and the scratch holds a sum for each segment.
    unsafe {
        let first = MonoidArguments { results: sums, result_bytes: ONLINE_SOFTMAX_BYTES as u32, ..arguments };
        sum_exponentials(call, item, shape, first)?;
        call.launch(
            &kernel,
            launch,
            &NormalizeArguments { monoid: MonoidArguments { plan, ..arguments }, tile: tile as u32 },
        )
    }
}
