//! Plans the LSD sort of one segment.

use super::work_list::DIGITS;
use crate::Result;
use crate::call::Call;
use crate::runtime::abi::{
    SHAPE_SEGMENTS, SORT_COUNT_SLOTS, SORT_GROUP, SORT_LSD_LEAST_SHARE, SORT_MOST_PASSES, SortArguments,
};

/// The kernel counts positions in 32 bits, up to a round of tiles past the end.
const MOST_ITEMS: u64 = 4_000_000_000;

/// When the LSD sort does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lsd {
    Never,
    /// If the MSD sort's sample says so.
    IfSampled,
    /// It is the only launch.
    Always,
}

/// For a grid of so many `blocks`. Unless the answer is never, this sets `lsd_state`. It also returns the
/// bytes of tile counts that the scatter targets' scratch must hold.
pub(super) fn plan_lsd(call: &mut Call, blocks: u64, arguments: &mut SortArguments) -> Result<(Lsd, u64)> {
    let (shape, passes) = (arguments.shape, arguments.key_mask.count_ones().div_ceil(DIGITS.ilog2()));
    let is_one_segment = shape.kind != SHAPE_SEGMENTS && shape.count == 1 && shape.ragged.starts == 0;
    if !is_one_segment || shape.longest > MOST_ITEMS {
        return Ok((Lsd::Never, 0));
    }
    let row = DIGITS * size_of::<u32>() as u64;
    let slot = (blocks + blocks.div_ceil(SORT_GROUP.into())) * row;
    let is_one_round = shape.longest <= blocks * u64::from(arguments.tile);
    // With a tile for each block, three passes take less time than a sample, a level and the local sorts. Floats of
    // 16 bits are so seldom even that they are never worth a sample.
    let is_half = arguments.order.float_sign == 1 << 15;
    let lsd = if is_half || (is_one_round && passes <= 3) {
        Lsd::Always
    } else if shape.longest > blocks * SORT_LSD_LEAST_SHARE {
        Lsd::IfSampled
    } else {
        return Ok((Lsd::Never, 0));
    };
    arguments.lists.lsd_state = call.state("sort counts", (u64::from(SORT_MOST_PASSES) * row + slot) as usize)?;
    Ok((lsd, if is_one_round { 0 } else { u64::from(SORT_COUNT_SLOTS) * slot }))
}
