//! Selects along a middle axis: where the lines lie or, if no kernel suits that, from the rows of a transposed copy.

use super::selection::{Selection, Wanted};
use super::strategy::select;
use super::{long_lines, short_lines};
use crate::Result;
use crate::algorithms::transpose::launch::{lines_to_rows, rows_to_lines, scratch_for_rows};
use crate::call::Call;
use crate::runtime::abi::TopKArguments;
use crate::types::shape::Axis;

/// With shorter rows than this, a warp's loads across the lines are too scattered.
const LEAST_ROW_BYTES: usize = 16;

/// If there is an axis, the selection's rows stand for its lines.
///
/// # Safety
///
/// The axis must fit the items and their indices, and the outputs must hold k for each line.
pub(super) unsafe fn select_along(call: &mut Call, selection: Selection, axis: Option<Axis>) -> Result<()> {
    let Some(axis) = axis else { return select(call, selection) };
    let TopKArguments { indices_of_items, page_table, k, .. } = selection.arguments;
    let is_plain = indices_of_items == 0 && page_table.pages == 0 && !matches!(selection.wanted, Wanted::Ranks(_));
    let can_stay = is_plain && k as usize <= axis.length && axis.inner * selection.item.bytes >= LEAST_ROW_BYTES;
    let multiprocessors = call.device().multiprocessors.into();
    // SAFETY: as the caller promised.
    unsafe {
        match u32::try_from(axis.inner).ok().filter(|_| can_stay) {
            Some(inner) if short_lines::suit(&selection, multiprocessors) => {
                short_lines::launch(call, selection, inner)
            }
            Some(inner) if long_lines::suit(&selection, multiprocessors) => long_lines::launch(call, selection, inner),
            _ => select_transposed(call, selection, axis),
        }
    }
}

/// # Safety
///
/// As for [`select_along`].
unsafe fn select_transposed(call: &mut Call, selection: Selection, axis: Axis) -> Result<()> {
    let (buffers, item_bytes, index_bytes) = (selection.arguments, selection.item.bytes, selection.index_bytes());
    let results = Axis { length: buffers.k as usize, ..axis };
    let mut rows = TopKArguments { indices: scratch_for_rows(call, results, index_bytes)?, ..buffers };
    // SAFETY: the caller vouches for the buffers, and each copy is as long as its original.
    unsafe {
        rows.items = lines_to_rows(call, axis, item_bytes, buffers.items)?;
        if buffers.indices_of_items != 0 {
            rows.indices_of_items = lines_to_rows(call, axis, index_bytes, buffers.indices_of_items)?;
        }
        if buffers.values != 0 {
            rows.values = scratch_for_rows(call, results, item_bytes)?;
        }
        select(call, Selection { arguments: rows, ..selection })?;
        if buffers.values != 0 {
            rows_to_lines(call, results, item_bytes, rows.values, buffers.values)?;
        }
        rows_to_lines(call, results, index_bytes, rows.indices, buffers.indices)
    }
}
