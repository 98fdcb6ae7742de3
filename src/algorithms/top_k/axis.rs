//! Selects along a middle axis, from the rows of a transposed copy.

use crate::Result;
use crate::algorithms::transpose::launch::{lines_to_rows, rows_to_lines, scratch_for_rows};
use crate::call::Call;
use crate::runtime::abi::TopKArguments;
use crate::types::element::Type;
use crate::types::shape::Axis;

/// Calls `select` with `buffers` or, if there is an axis, with copies in scratch whose rows are its lines.
///
/// # Safety
///
/// The axis must fit the items and their indices, and the outputs must hold `k` for each line.
pub(super) unsafe fn on_rows(
    call: &mut Call,
    (buffers, axis): (TopKArguments, Option<Axis>),
    item: Type,
    k: usize,
    select: impl FnOnce(&mut Call, TopKArguments) -> Result<()>,
) -> Result<()> {
    let Some(axis) = axis else { return select(call, buffers) };
    let (results, index_bytes) = (Axis { length: k, ..axis }, 4 << buffers.wide);
    let mut rows = TopKArguments { indices: scratch_for_rows(call, results, index_bytes)?, ..buffers };
    // SAFETY: the caller vouches for the buffers, and each copy is as long as its original.
    unsafe {
        rows.items = lines_to_rows(call, axis, item.bytes, buffers.items)?;
        if buffers.indices_of_items != 0 {
            rows.indices_of_items = lines_to_rows(call, axis, index_bytes, buffers.indices_of_items)?;
        }
        if buffers.values != 0 {
            rows.values = scratch_for_rows(call, results, item.bytes)?;
        }
        select(call, rows)?;
        if buffers.values != 0 {
            rows_to_lines(call, results, item.bytes, rows.values, buffers.values)?;
        }
        rows_to_lines(call, results, index_bytes, rows.indices, buffers.indices)
    }
}
