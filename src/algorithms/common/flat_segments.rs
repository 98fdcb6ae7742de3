//! Prepares shapes for kernels that lay the segments end to end, as `device/common/flat_segments.cuh` does.

use super::look_back::with_look_back;
use super::sizes::VECTOR_BYTES;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    Address, ROW_OFFSETS_THREADS, RUNNING_SUM_FEW_SLOTS, RaggedRows, RowOffsetsArguments, SHAPE_RAGGED_ROWS, Shape,
    WorkPlan,
};
use crate::types::element::{Kind, Type};
use crate::types::shape::Segmentation;
use crate::{Result, kernels};

/// The same shape, fit for a `FlatSegments`. Only ragged rows lack something: the offsets that they would have without
/// their padding. For those this launches a kernel, which writes nothing but scratch.
pub(crate) fn flatten(call: &mut Call, shape: Shape) -> Result<Shape> {
    if shape.kind != SHAPE_RAGGED_ROWS {
        return Ok(shape);
    }
    let column = call.shape(Segmentation::Whole, shape.count as usize)?;
    let (rows, offsets) = (shape.ragged, call.scratch((shape.count as usize + 1) * size_of::<u64>())?);
    let arguments = RowOffsetsArguments { rows, column, longest: shape.longest, offsets, ..Default::default() };
    // SAFETY: `Call::shape` found a length for each row, and the scratch holds one more offset than that.
    unsafe { launch_row_offsets(call, arguments)? };
    Ok(Shape { bounds: offsets, wide: 1, ..shape })
}

/// Rows without starts, whose lengths are integers of the type `length`.
pub(crate) fn rows_of_lengths(lengths: Address, length: Type) -> RaggedRows {
    let (wide, is_signed) = ((length.bytes == 8).into(), (length.kind == Kind::Signed).into());
    RaggedRows { lengths, starts: 0, wide, is_signed }
}

/// Fills in the arguments' plan.
///
/// # Safety
///
/// The column must fit the rows' lengths and any starts, and there must be room for one more offset than those.
pub(crate) unsafe fn launch_row_offsets(call: &mut Call, arguments: RowOffsetsArguments) -> Result<()> {
    let kernel = call.kernel(kernels::row_offsets())?;
    let len = arguments.column.longest as usize + 1;
    let (bytes, shared) = (len * size_of::<u64>(), ROW_OFFSETS_THREADS * RUNNING_SUM_FEW_SLOTS * VECTOR_BYTES as u32);
    let launch = Launch { shared, ..Launch::new((bytes as u64).div_ceil(shared.into()), ROW_OFFSETS_THREADS) };
    let plan = WorkPlan { shape: call.shape(Segmentation::Whole, len)?, ..Default::default() };
    let (launch, plan) = with_look_back(call, &kernel, launch, plan, size_of::<u64>())?;
    // SAFETY: as the caller promised.
    unsafe { call.launch(&kernel, launch, &RowOffsetsArguments { plan, ..arguments }) }
}
