//! Plans the scan that gives each row a group of threads, for the shapes on which it beats the scan by tiles.

use crate::algorithms::common::row_group::plan_short_rows;
use crate::algorithms::common::sizes::{WARP_SIZE, most_items};
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{SCAN_ROWS_ITEMS, SHAPE_SEGMENTS, Shape, WorkPlan};
use crate::tuning::{ScanPolicy, Size};

/// One block takes longer over more than this than several tiles do, with their look-back.
const MOST_ROW_BYTES: u64 = 32 << 10;

/// A large input's threads take this many steps each, so that they load one step's items during another.
const STEPS: u64 = 4;

/// The threads that a multiprocessor runs at once, on the cards that run the most.
const RESIDENT_THREADS: u64 = 2048;

pub(super) fn plan_scan_rows(call: &Call, shape: Shape, result_bytes: usize) -> Option<(Launch, WorkPlan)> {
    let (device, at_once) = (call.device(), u64::from(SCAN_ROWS_ITEMS));
    if shape.kind == SHAPE_SEGMENTS
        || shape.longest > MOST_ROW_BYTES / result_bytes.max(4) as u64
        || call.is_tuned::<ScanPolicy>(Size::of(&shape, result_bytes))
    {
        return None;
    }
    let (threads, multiprocessors) = (shape.longest.div_ceil(at_once), u64::from(device.multiprocessors));
    let is_small = most_items(&shape) <= multiprocessors * RESIDENT_THREADS * at_once;
    // Enough rows to go round need fewer threads each, and so fewer warps to meet at a barrier.
    let are_many = shape.count >= 4 * multiprocessors;
    if is_small && !(are_many && threads > 64) {
        return Some(plan_spread_rows(shape, threads, 1024));
    }
    let most = if are_many { 128 } else { 256 };
    // Narrow items, or fewer than four lanes to a row, would use memory badly.
    (is_small || (result_bytes >= 4 && threads >= 4 * STEPS))
        .then(|| plan_spread_rows(shape, threads.div_ceil(STEPS), most))
}

/// Gives each row up to `most` threads, in blocks small enough to spread a few short rows over the card.
fn plan_spread_rows(shape: Shape, wanted: u64, most: u32) -> (Launch, WorkPlan) {
    plan_short_rows(shape, wanted, if wanted <= WARP_SIZE.into() { 128 } else { most })
}
