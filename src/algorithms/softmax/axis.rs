//! Plans and launches `device/softmax/axis.cuh`, the softmax along a middle axis.

use super::rows::ONLINE_SOFTMAX_BYTES;
use crate::algorithms::common::axis::{BoxSize, divisor, even_piece};
use crate::algorithms::reduce::axis::plan_axis;
use crate::call::Call;
use crate::runtime::abi::{AxisArguments, MonoidArguments, NORMALIZE_AXIS_ROWS, NORMALIZE_AXIS_THREADS};
use crate::types::element::Type;
use crate::types::shape::Axis;
use crate::{Result, kernels};

/// Reduces each line to its `OnlineSoftmax`, or to its log-sum-exp if the results are narrower than that.
///
/// # Safety
///
/// The axis must fit the items, and there must be a result for each of its lines.
pub(super) unsafe fn sum_lines(call: &mut Call, item: Type, axis: Axis, monoid: MonoidArguments) -> Result<()> {
    if axis.outer == 0 || axis.inner == 0 {
        return Ok(());
    }
    let kernel = call.kernel(kernels::log_sum_exp_axis(item))?;
    let (launch, arguments) = plan_axis(call, axis, ONLINE_SOFTMAX_BYTES)?;
    // SAFETY: as the caller promised.
    unsafe { call.launch(&kernel, launch, &AxisArguments { monoid, ..arguments }) }
}

/// # Safety
///
/// The axis must have an item and fit the items, and the results must be as many.
pub(super) unsafe fn softmax_axis(call: &mut Call, item: Type, axis: Axis, monoid: MonoidArguments) -> Result<()> {
    let ([_, length, inner], threads) = (axis.sizes(), u64::from(NORMALIZE_AXIS_THREADS));
    let width = even_piece(inner, threads);
    let depth = length.div_ceil(NORMALIZE_AXIS_ROWS.into()).min(threads / width);
    let rows = length.min(depth * u64::from(NORMALIZE_AXIS_ROWS));
    let slabs = if rows == length { threads / (depth * width) } else { 1 };
    let (launch, grid) = axis.grid(BoxSize { slabs, rows, width }, NORMALIZE_AXIS_THREADS);

    let kernel = call.kernel(kernels::softmax_axis(item))?;
    let sums = call.scratch(axis.outer * axis.inner * ONLINE_SOFTMAX_BYTES)?;
    let arguments = AxisArguments { monoid, grid, depth: divisor(depth), partials: sums, ..Default::default() };
    // SAFETY: as the caller promised, and the scratch holds a sum for each line.
    unsafe {
        sum_lines(
            call,
            item,
            axis,
            MonoidArguments { results: sums, result_bytes: ONLINE_SOFTMAX_BYTES as u32, ..monoid },
        )?;
        call.launch(&kernel, launch, &arguments)
    }
}
