//! The selections that the radix sort has a part in. Nothing writes the outputs until the sort has its scratch.

use super::grid_select;
use super::rank::batches;
use super::selection::{Selection, Wanted};
use crate::algorithms::common::sizes::extent;
use crate::algorithms::radix_sort::launch::launch_sort;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    Address, RANKS_PER_LAUNCH, RESULTS_BATCH, SHAPE_ROWS, Shape, SortArguments, SortBuffers, TAKE_SORTED_THREADS,
    TakeSortedArguments, TopKArguments,
};
use crate::{Result, kernels};

/// Selects the best k, which come in index order with any padding last, so that a stable sort finishes them.
pub(super) fn select_then_sort(call: &mut Call, selection: Selection) -> Result<()> {
    let (shape, outputs) = (selection.rows_of(selection.k()), selection.arguments);
    let (values, indices) = scratch_for(call, &selection, &shape)?;
    let arguments = TopKArguments { values, indices, ..outputs };
    grid_select::launch(call, Selection { wanted: Wanted::AnyOrder, arguments, ..selection })?;
    // SAFETY: the scratch and the outputs hold k for each segment.
    unsafe { sort(call, &selection, shape, [values, indices], [outputs.values, outputs.indices]) }
}

/// Whether the results are just those of an argsort.
pub(super) fn is_argsort(selection: &Selection) -> bool {
    let TopKArguments { shape, indices_of_items, first_index, .. } = selection.arguments;
    let takes_all = shape.kind == SHAPE_ROWS && [shape.longest, shape.stride] == [selection.k(); 2];
    takes_all && selection.wanted == Wanted::BestFirst && indices_of_items == 0 && first_index == 0
}

/// Sorts the whole input with its positions, and takes the results from that.
pub(super) fn sort_then_take(call: &mut Call, selection: Selection) -> Result<()> {
    let (shape, top_k) = (*selection.shape(), selection.arguments);
    if is_argsort(&selection) {
        // SAFETY: the rows are whole and have no gaps, so the outputs are as long as the items.
        return unsafe { sort(call, &selection, shape, [top_k.items, 0], [top_k.values, top_k.indices]) };
    }

    let kernel = call.kernel(kernels::take_sorted(selection.item))?;
    let (sorted, positions) = scratch_for(call, &selection, &shape)?;
    // SAFETY: the shape fits the items, and the scratch is as long.
    unsafe { sort(call, &selection, shape, [top_k.items, 0], [sorted, positions])? };

    batches(selection.ranks(), RANKS_PER_LAUNCH).try_for_each(|ranks| {
        // A warp's accesses should stay whole sectors, so a segment with few results has a thread for each.
        let each = if ranks.count > 0 { ranks.count } else { top_k.k };
        let threads = each.div_ceil(RESULTS_BATCH).max(each.min(8));
        let blocks = (shape.count * u64::from(threads)).div_ceil(TAKE_SORTED_THREADS.into());
        let launch = Launch { pdl: true, ..Launch::new(blocks, TAKE_SORTED_THREADS) };
        // SAFETY: a selection's arguments are sound, and the kernel uses no position that is outside its segment.
        unsafe { call.launch(&kernel, launch, &TakeSortedArguments { top_k, ranks, sorted, positions, threads }) }
    })
}

/// Room for items and for indices, laid out in `shape`.
fn scratch_for(call: &mut Call, selection: &Selection, shape: &Shape) -> Result<(Address, Address)> {
    let len = extent(shape) as usize;
    Ok((call.scratch(len * selection.item.bytes)?, call.scratch(len * selection.index_bytes())?))
}

/// Sorts items best first, with their indices. If the indices come from address 0, they are the items' positions.
///
/// # Safety
///
/// The shape must fit all four buffers.
unsafe fn sort(
    call: &mut Call,
    selection: &Selection,
    shape: Shape,
    from: [Address; 2],
    to: [Address; 2],
) -> Result<()> {
    let [keys, values] = [0, 1].map(|i| SortBuffers { input: from[i], alternate: 0, output: to[i] });
    let value_bytes = selection.index_bytes() as u32;
    let arguments = SortArguments { shape, keys, values, value_bytes, ..selection.order().arguments(selection.item)? };
    // SAFETY: as the caller promised.
    unsafe { launch_sort(call, selection.item, arguments) }
}
