//! Plans and launches `device/top_k/long_lines.cuh`.

use super::selection::{Selection, Wanted};
use super::strategy::select;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    Address, LONG_LINES_BATCH, LONG_LINES_THREADS, LinesArguments, LongLinesArguments, TopKArguments,
};
use crate::{Result, kernels};

/// With fewer items for each result, the candidates can cost as much as a transpose: each takes a sector of its own.
const LEAST_ITEMS_PER_RESULT: u64 = 1024;
/// A position must fit 32 bits, even at the end of a group that is cut short.
const LONGEST: u64 = 1 << 31;

pub(super) fn suit(selection: &Selection, multiprocessors: u64) -> bool {
    let size = selection.size();
    // On fewer items than this for each multiprocessor, the five launches take longer than a transpose.
    let least_items = match size.width {
        1 => return false,
        2 => 1 << 17,
        _ => 1 << 15,
    };
    (LEAST_ITEMS_PER_RESULT * selection.k()..=LONGEST).contains(&size.length)
        && size.rows * size.length >= least_items * multiprocessors
}

/// # Safety
///
/// The selection's rows must stand for the lines of an axis with this `inner`, and must [`suit`].
pub(super) unsafe fn launch(call: &mut Call, selection: Selection, inner: u32) -> Result<()> {
    let (lines, length, k) = (selection.shape().count, selection.shape().longest, selection.k());
    // There are about as many candidates as maxima, unless the groups, which have a thread each, would not fill the card.
    let filling = (lines * length).div_ceil(1024 * u64::from(call.device().multiprocessors));
    let group_items = (length / k).isqrt().min(filling).next_multiple_of(LONG_LINES_BATCH.into());
    let (groups, candidates, key) = (length.div_ceil(group_items), k * group_items, selection.item.bits_type());
    let mut rows_of = |columns: u64, bytes| call.scratch((lines * columns) as usize * bytes);
    let arguments = LongLinesArguments {
        lines: LinesArguments { top_k: selection.arguments, inner },
        maxima: rows_of(groups, key.bytes)?,
        best_groups: rows_of(k, size_of::<u32>())?,
        candidates: rows_of(candidates, key.bytes)?,
        best_candidates: rows_of(k, size_of::<u32>())?,
        groups: groups as u32,
        group_items: group_items as u32,
    };
    let best_keys = if selection.wanted == Wanted::IndexOrder { 0 } else { rows_of(k, key.bytes)? };

    let run = |call: &Call, entry, tasks: u64| {
        let launch = Launch::new((lines * tasks).div_ceil(LONG_LINES_THREADS.into()), LONG_LINES_THREADS);
        // SAFETY: the caller vouches for the lines, and the selections name only groups and candidates that exist.
        unsafe { call.launch(&call.kernel(entry)?, Launch { pdl: true, ..launch }, &arguments) }
    };
    let best_of = |items: Address, columns, wanted, values: Address, indices: Address| {
        let (shape, k, largest_index) = (selection.rows_of(columns), k as u32, u32::MAX.into());
        let arguments = TopKArguments { shape, items, values, indices, k, largest_index, ..Default::default() };
        // SAFETY: the scratch has these rows, and k results for each.
        unsafe { Selection::new(key, false, wanted, arguments) }
    };
    run(call, kernels::long_lines_maxima(key), groups)?;
    select(call, best_of(arguments.maxima, groups, Wanted::IndexOrder, 0, arguments.best_groups))?;
    run(call, kernels::long_lines_gather(key), candidates)?;
    select(call, best_of(arguments.candidates, candidates, selection.wanted, best_keys, arguments.best_candidates))?;
    run(call, kernels::long_lines_put(key), k)
}
