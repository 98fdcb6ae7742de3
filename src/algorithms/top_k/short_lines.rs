//! Plans and launches `device/top_k/short_lines.cuh`.

use super::selection::Selection;
use super::short_rows::{can_take, slots_for};
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    LinesArguments, SHORT_LINES_THREADS, SHORT_ROWS_FEW_ITEMS, SHORT_ROWS_ITEMS, ShortLinesArguments,
};
use crate::{Result, kernels};

/// Each chunk of a line waits for the one before, so longer lines must be more to keep the card busy.
pub(super) fn suit(selection: &Selection, multiprocessors: u64) -> bool {
    let (size, chunk) = (selection.size(), u64::from(WARP_SIZE * SHORT_ROWS_ITEMS));
    let longest = chunk * (2 * size.rows / multiprocessors).isqrt().clamp(1, 8);
    matches!(size.width, 2 | 4) && can_take(selection) && size.length <= longest
}

/// # Safety
///
/// The selection's rows must stand for the lines of an axis with this `inner`, and be no shorter than k.
pub(super) unsafe fn launch(call: &Call, selection: Selection, inner: u32) -> Result<()> {
    let size = selection.size();
    let slots = slots_for(selection.k(), size.length);
    // Fewer lanes make wider blocks, and sort with fewer shuffles. But each chunk takes a sort, so lines get half a warp
    // while they have the items for it, and a whole one if they have the slots, or leave the card half empty.
    let for_one_chunk = size.length.div_ceil(SHORT_ROWS_ITEMS.into()).next_power_of_two();
    let are_few = size.rows <= 16 * u64::from(call.device().multiprocessors);
    let most = if are_few || slots > WARP_SIZE.into() { WARP_SIZE } else { WARP_SIZE / 2 };
    let lanes = for_one_chunk.min(most.into()).max(slots.div_ceil(4));
    let family = if size.length <= lanes * u64::from(SHORT_ROWS_FEW_ITEMS) {
        kernels::short_lines_few_items
    } else if 2 * lanes >= slots {
        kernels::short_lines_two_slots
    } else {
        kernels::short_lines_four_slots
    };
    let kernel = call.kernel(family(selection.item))?;
    let blocks = (size.rows * lanes).div_ceil(SHORT_LINES_THREADS.into());
    let arguments =
        ShortLinesArguments { lines: LinesArguments { top_k: selection.arguments, inner }, lanes: lanes as u32 };
    // SAFETY: the caller vouches for the lines, and there are more slots than k, or as many as the items.
    unsafe { call.launch(&kernel, Launch { pdl: true, ..Launch::new(blocks, SHORT_LINES_THREADS) }, &arguments) }
}
