//! Launches the sum of the counts, and then the search among them.

use crate::algorithms::common::column::{Column, MAX_COUNTED};
use crate::algorithms::common::look_back::with_look_back;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{
    EXPAND_LEAST_SHARE, EXPAND_THREADS, EXPAND_WINDOW, EXPAND_WINDOW_COST, ExpandArguments, WorkPlan,
};
use crate::types::buffer::Write;
use crate::types::element::{Kind, Type};
use crate::{Error, Gpu, Result, kernels};

/// Shares take different times, so they are small enough for the card to even those out.
const USUAL_SHARE: u32 = 768;
/// Blocks cost a little even if the total leaves them no work.
const MOST_WAVES: u64 = 4;

pub(super) fn check_room(room: usize) -> Result<()> {
    Error::check_limit("the room for outputs", room as u64, MAX_COUNTED)
}

pub(super) fn expand<'a>(
    gpu: &'a Gpu,
    (counts, count_type): (Column<'a>, Type),
    owners: &'a mut dyn Write,
    ranks: &'a mut dyn Write,
    count: &'a mut dyn Write,
) -> Result<()> {
    let (room, has_ranks) = (owners.items(), ranks.items() > 0);
    check_room(room)?;
    if has_ranks {
        Error::check_length("the ranks", ranks.items(), room)?;
    }
    Error::check_length("the count", count.items(), 1)?;
    let mut call = gpu.call()?;
    let (shape, counts) = call.counted_column(counts)?;
    let (owners, count) = (call.write(owners)?, call.write(count)?);
    let ranks = if has_ranks { call.write(ranks)? } else { 0 };

    let (sum, search) =
        (call.kernel(kernels::expand_windows(count_type))?, call.kernel(kernels::expand_counts(count_type))?);

    // A thread sums a warp's worth of counts. One more window than there are has the total as its start.
    let windows = shape.longest.div_ceil(EXPAND_WINDOW.into());
    let first = Launch::new(windows / u64::from(EXPAND_THREADS * WARP_SIZE / EXPAND_WINDOW) + 1, EXPAND_THREADS);
    let (first, plan) =
        with_look_back(&mut call, &sum, first, WorkPlan { shape, ..Default::default() }, size_of::<u32>())?;

    // The room may be far more than the total, so the kernel divides the work.
    let mut second = Launch { pdl: true, ..Launch::new(0, EXPAND_THREADS) };
    let most_work = windows * u64::from(EXPAND_WINDOW_COST) + room as u64;
    let blocks_for = |share: u32| most_work.div_ceil((EXPAND_THREADS / WARP_SIZE * share).into());
    let resident = u64::from(search.resident_blocks(second)?);
    second.blocks = blocks_for(USUAL_SHARE).clamp(resident, MOST_WAVES * resident).min(blocks_for(EXPAND_LEAST_SHARE));

    let arguments = ExpandArguments {
        plan,
        counts,
        negative: if count_type.kind == Kind::Signed { 1 << (count_type.bits() - 1) } else { 0 },
        starts: call.scratch((windows as usize + 1) * size_of::<u32>())?,
        owners,
        ranks,
        count,
        windows: windows as u32,
        room: room as u32,
    };
    // SAFETY: the shape is that of the counts, each window has a start, and nothing is written past the room.
    unsafe {
        call.launch(&sum, first, &arguments)?;
        call.launch(&search, second, &arguments)
    }
}
