//! Chooses the kernels of a selection. `docs/internals/top-k.md` explains each.

use super::selection::{Selection, Wanted, are_many};
use super::threshold_select::Split;
use super::{bucket_select, by_sorting, grid_select, short_rows, threshold_select};
use crate::algorithms::radix_sort::work_list::local_sort_size;
use crate::call::Call;
use crate::runtime::abi::{MAX_RANKED_ROW, RANKS_PER_LAUNCH, TINY_LENGTH, TopKArguments};
use crate::tuning::{Size, TopKPolicy};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    /// A few lanes for each segment.
    ShortRows,
    /// One read, and a second of the few groups of items that matter.
    ThresholdSelect,
    /// Two reads, for any k or rank.
    GridSelect,
    /// A sort of the whole input.
    Sort,
}

pub(super) fn select(call: &mut Call, selection: Selection) -> Result<()> {
    let (longest, multiprocessors) = (selection.shape().longest, call.device().multiprocessors.into());
    if longest > MAX_RANKED_ROW {
        // Positions have 32 bits.
        return select_by_windows(call, selection, longest.div_ceil(MAX_RANKED_ROW), grid_select::launch);
    }
    let strategy = choose(&selection, multiprocessors);
    if bucket_select_is_quicker(&selection, strategy, multiprocessors)
        && !(strategy == Strategy::ThresholdSelect && call.is_tuned::<TopKPolicy>(selection.size()))
        && let Some(plan) = bucket_select::Plan::new(call, selection)?
    {
        return plan.launch(call);
    }
    match strategy {
        Strategy::ShortRows if selection.has_offsets() && longest > short_rows::LONGEST_AMONG_SEGMENTS => {
            threshold_select::launch(call, selection, Split::PartsUnlessShort)
        }
        Strategy::ShortRows => short_rows::Plan::new(call, selection, longest)?.launch(call),
        Strategy::ThresholdSelect => match threshold_select::windows(&selection, multiprocessors) {
            Some(windows) => select_by_windows(call, selection, windows, |call, selection| {
                threshold_select::launch(call, selection, Split::Windows(windows))
            }),
            None => threshold_select::launch(call, selection, Split::Parts),
        },
        Strategy::GridSelect if selection.wanted == Wanted::BestFirst && !grid_select::can_sort(call, &selection)? => {
            by_sorting::select_then_sort(call, selection)
        }
        Strategy::GridSelect => grid_select::launch(call, selection),
        Strategy::Sort => by_sorting::sort_then_take(call, selection),
    }
}

/// The best of the strategies that take segments of any length.
fn choose(selection: &Selection, multiprocessors: u64) -> Strategy {
    let (Size { rows, length, .. }, k) = (selection.size(), selection.k());
    let sort_is_local = length <= local_sort_size(selection.item);
    if let Wanted::Ranks(_) = selection.wanted {
        if short_rows::can_take(selection) && k <= RANKS_PER_LAUNCH.into() {
            return Strategy::ShortRows;
        }
        // Rough times in picoseconds, for launches, segments and items. Each rank is a selection of its own.
        let selecting = k.div_ceil(RANKS_PER_LAUNCH.into()) * 3_000_000 + k * rows * (3000 + 2 * length);
        let sorting = if sort_is_local { 5_000_000 + 10 * rows * length } else { 25_000_000 + 25 * rows * length };
        return if sorting < selecting { Strategy::Sort } else { Strategy::GridSelect };
    }

    let is_many = are_many(rows, multiprocessors);
    let small_sort = if selection.item.bytes == 1 { 1 << 22 } else { 1 << 20 };
    let is_short = length <= if selection.has_offsets() { 1024 } else { 512 };
    let sort_is_quicker = match selection.wanted {
        // The sort of segments from offsets takes several launches, however few they are.
        Wanted::BestFirst if selection.has_offsets() && !is_many && k <= grid_select::MOST_SORTED => false,
        Wanted::BestFirst if sort_is_local => 2 * k >= length || is_many && is_short,
        // On a small input, a sort of many results takes about as long as a sort of everything.
        Wanted::BestFirst => 3 * k >= 2 * length || k > local_sort_size(selection.item) && rows * length <= small_sort,
        Wanted::AnyOrder => is_many && length <= 512,
        _ => false,
    };
    // A warp's sorting network is slower than the sort of many short rows, which pays if nearly all of each is wanted.
    let sorts_most = selection.wanted == Wanted::BestFirst && 4 * k >= 3 * length && length > 64;
    if rows * length > 1 << 20 && (sorts_most && is_many || by_sorting::is_argsort(selection) && length > 8) {
        Strategy::Sort
    } else if short_rows::can_take(selection) && length <= if is_many { 3072 } else { 1024 } {
        Strategy::ShortRows
    } else if sort_is_quicker {
        Strategy::Sort
    } else if k <= threshold_select::most_k(selection) && length >= 24 * k {
        Strategy::ThresholdSelect
    } else {
        Strategy::GridSelect
    }
}

/// Bucket select has the least latency, but takes more instructions for an item than the others.
fn bucket_select_is_quicker(selection: &Selection, other: Strategy, multiprocessors: u64) -> bool {
    let (Size { rows, length, .. }, k) = (selection.size(), selection.k());
    let (is_many, sorts) = (are_many(rows, multiprocessors), selection.wanted == Wanted::BestFirst);
    let is_one_wave = rows * length <= multiprocessors * bucket_select::UNSPLIT_LENGTH;
    if selection.has_offsets() {
        return false;
    }
    match other {
        Strategy::ShortRows if !is_many => length >= 128 || sorts && length > TINY_LENGTH.into(),
        // A k that needs all of a warp's slots makes their sorts slow.
        Strategy::ShortRows if k > 42 && (128..=if sorts { 256 } else { 512 }).contains(&length) => true,
        Strategy::ShortRows => is_one_wave && length >= 1024,
        // The bins of a long row's middle are too full.
        _ if !selection.ranks().is_empty() && !is_many => k <= 4 && length <= 1 << 16,
        _ if !selection.ranks().is_empty() => {
            k == 1 && length <= 2048 && (length >= 128 || rows <= 32 * multiprocessors)
        }
        Strategy::Sort if sorts && 2 * k >= length && is_many => length >= 1024 && 4 * k <= 3 * length,
        Strategy::Sort if sorts && 2 * k >= length => length <= 1024 && !by_sorting::is_argsort(selection),
        Strategy::GridSelect if sorts && k > grid_select::MOST_SORTED => true,
        Strategy::Sort | Strategy::GridSelect if is_many => (128..=if sorts { 4096 } else { 2048 }).contains(&length),
        Strategy::Sort | Strategy::GridSelect => true,
        Strategy::ThresholdSelect if k <= 16 => (!is_many || is_one_wave) && length <= 4096,
        Strategy::ThresholdSelect => {
            (!is_many || is_one_wave) && length <= 8192 || length <= 1 << 16 && rows * length <= 1 << 18
        }
    }
}

/// Has `in_each_window` find the best k of each of a segment's windows, and then finds the best of those.
fn select_by_windows(
    call: &mut Call,
    selection: Selection,
    windows: u64,
    in_each_window: impl FnOnce(&mut Call, Selection) -> Result<()>,
) -> Result<()> {
    let k = selection.k();
    Error::check_limit("k, in a segment this long,", k, MAX_RANKED_ROW / windows)?;
    let shape = selection.rows_of(windows * k);
    let values = call.scratch((shape.count * shape.longest) as usize * selection.item.bytes)?;
    let indices = call.scratch((shape.count * shape.longest) as usize * selection.index_bytes())?;

    // Equal candidates come in index order, with any padding last, so ties are still settled by index.
    let arguments = TopKArguments { values, indices, ..selection.arguments };
    in_each_window(call, Selection { wanted: Wanted::AnyOrder, arguments, ..selection })?;
    let arguments = TopKArguments { shape, items: values, indices_of_items: indices, ..selection.arguments };
    select(call, Selection { arguments, ..selection })
}
