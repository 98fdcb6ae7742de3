//! Plans and launches `device/top_k/short_rows.cuh`.

use super::rank::{Rank, batches};
use super::selection::Selection;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::abi::{
    RANKS_PER_LAUNCH, SHORT_ROWS_FEW_ITEMS, SHORT_ROWS_ITEMS, SHORT_ROWS_THREADS, SHORT_ROWS_WIDE_ITEMS,
    ShortRowsArguments, TINY_LANE_ITEMS, TINY_LENGTH,
};
use crate::runtime::{Kernel, Launch};
use crate::{Result, kernels};

/// Among segments from offsets, longer ones are left to blocks, so that the card never waits long for a few lanes.
pub(super) const LONGEST_AMONG_SEGMENTS: u64 = 1024;

/// The most candidates that a lane can hold, and that a whole warp can.
const LANE_SLOTS: u64 = 4;
const MOST_SLOTS: u64 = LANE_SLOTS * WARP_SIZE as u64;
// For ranks, every item gets a slot, and that must leave enough lanes to count among them.
const _: () = assert!(LANE_SLOTS <= TINY_LANE_ITEMS as u64);

/// With fewer slots than half as many again as k, the candidates would take many rounds to sort out.
pub(super) fn slots_for(k: u64, longest: u64) -> u64 {
    (k + k / 2 + 1).min(longest).next_power_of_two()
}

pub(super) fn can_take(selection: &Selection) -> bool {
    let longest = selection.shape().longest;
    if selection.ranks().is_empty() {
        slots_for(selection.k(), longest) <= MOST_SLOTS
    } else {
        longest <= TINY_LENGTH.into()
    }
}

pub(super) struct Plan<'a> {
    ranks: &'a [Rank],
    kernel: Kernel<ShortRowsArguments>,
    arguments: ShortRowsArguments,
}

impl<'a> Plan<'a> {
    /// For the segments of up to `longest` items. [`can_take`] must hold.
    pub fn new(call: &Call, selection: Selection<'a>, longest: u64) -> Result<Self> {
        let (size, ranks) = (selection.size(), selection.ranks());
        let slots = slots_for(if ranks.is_empty() { selection.k() } else { longest }, longest);
        // Few lanes would be slow to finish a long segment among short ones. So the emptier the card, the longer the
        // segments that this plans for.
        let room = 1024 * u64::from(call.device().multiprocessors) / size.rows;
        let length = size.length.max(longest.min(room / 4));
        let items = if size.width == 8 { SHORT_ROWS_WIDE_ITEMS } else { SHORT_ROWS_ITEMS };

        // Few lanes sort their slots with few shuffles. More are worth it while they all have a chunk's items, up to two
        // slots each or eight lanes, which read whole cache lines. A card that is not full takes any that help.
        let for_one_chunk = (3 * length).div_ceil(4 * u64::from(items)).next_power_of_two();
        let filling = room.next_power_of_two();
        let lanes = for_one_chunk.min(8.max(slots / 2)).max(filling.min(for_one_chunk.max(slots / 2)));
        let lanes = lanes.clamp(slots.div_ceil(LANE_SLOTS), WARP_SIZE.into());
        let family = if length <= lanes * u64::from(SHORT_ROWS_FEW_ITEMS) {
            kernels::short_rows_few_items
        } else if 2 * lanes >= slots {
            kernels::short_rows_two_slots
        } else {
            kernels::short_rows_four_slots
        };
        let arguments = ShortRowsArguments {
            top_k: selection.arguments,
            lanes: lanes as u32,
            longest: longest as u32,
            ..Default::default()
        };
        Ok(Self { ranks, kernel: call.kernel(family(selection.item))?, arguments })
    }

    pub fn launch(&self, call: &Call) -> Result<()> {
        let threads = self.arguments.top_k.shape.count * u64::from(self.arguments.lanes);
        let launch =
            Launch { pdl: true, ..Launch::new(threads.div_ceil(SHORT_ROWS_THREADS.into()), SHORT_ROWS_THREADS) };
        batches(self.ranks, RANKS_PER_LAUNCH).try_for_each(|ranks| {
            // SAFETY: a selection's arguments are sound, and there are more slots than k, or as many as the items.
            unsafe { call.launch(&self.kernel, launch, &ShortRowsArguments { ranks, ..self.arguments }) }
        })
    }
}
