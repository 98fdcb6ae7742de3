//! Sorts along a middle axis, as the rows of a transposed copy.

use super::launch::launch_sort;
use crate::Result;
use crate::algorithms::transpose::launch::{lines_to_rows, rows_to_lines, scratch_for_rows};
use crate::call::Call;
use crate::runtime::abi::{SortArguments, SortBuffers};
use crate::types::element::Type;
use crate::types::shape::Axis;

/// # Safety
///
/// The axis must fit the inputs and outputs, which `call` holds. The arguments' shape must be its rows.
pub(super) unsafe fn sort_axis(call: &mut Call, axis: Axis, key: Type, arguments: SortArguments) -> Result<()> {
    let columns = [(arguments.keys, key.bytes), (arguments.values, arguments.value_bytes as usize)];
    let columns = columns.into_iter().filter(|&(_, bytes)| bytes > 0);
    let mut rows = [SortBuffers::default(); 2];
    for ((buffers, bytes), rows) in columns.clone().zip(&mut rows) {
        if buffers.input == 0 {
            // These are indices, which the sort makes.
            rows.output = scratch_for_rows(call, axis, bytes)?;
        } else {
            // SAFETY: as the caller promised.
            rows.input = unsafe { lines_to_rows(call, axis, bytes, buffers.input)? };
            rows.output = rows.input;
        }
    }
    // SAFETY: the shape fits the copies, and the axis the outputs.
    unsafe {
        launch_sort(call, key, SortArguments { keys: rows[0], values: rows[1], ..arguments })?;
        columns.zip(rows).try_for_each(|((to, bytes), from)| rows_to_lines(call, axis, bytes, from.output, to.output))
    }
}
