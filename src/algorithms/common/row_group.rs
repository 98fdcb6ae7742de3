//! Plans for kernels that give each row a group of threads, as `device/common/row_group.cuh` does.

use super::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{Shape, WorkPlan};

/// A launch that gives each row `wanted` threads or a few more: lanes of a warp, or one block of at most `threads`.
pub(crate) fn plan_short_rows(shape: Shape, wanted: u64, threads: u32) -> (Launch, WorkPlan) {
    let wanted = wanted.next_power_of_two().min(threads.into()) as u32;
    let (launch, lanes) = match wanted {
        ..=32 => (Launch::new((shape.count * u64::from(wanted)).div_ceil(threads.into()), threads), wanted),
        _ => (Launch::new(shape.count, wanted), 0),
    };
    (Launch { pdl: true, ..launch }, WorkPlan { shape, lanes, parts: 1, ..Default::default() })
}

/// The threads that a multiprocessor runs at once, on the cards that run the most.
pub(crate) const RESIDENT_THREADS: u64 = 2048;

/// Gives each row up to `most` threads, in blocks small enough to spread a few short rows over the card.
pub(crate) fn plan_spread_rows(shape: Shape, wanted: u64, most: u32) -> (Launch, WorkPlan) {
    plan_short_rows(shape, wanted, if wanted <= WARP_SIZE.into() { 128 } else { most })
}
