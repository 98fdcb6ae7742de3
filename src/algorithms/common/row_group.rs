//! Plans for kernels that give each row a group of threads, as `device/common/row_group.cuh` does.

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
