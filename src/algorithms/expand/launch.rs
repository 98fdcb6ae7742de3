//! Sums the counts into starts, and launches the search among those.

use crate::algorithms::common::column::{Column, MAX_COUNTED};
use crate::algorithms::common::flat_segments::{launch_row_offsets, rows_of_lengths};
use crate::runtime::Launch;
use crate::runtime::abi::{EXPAND_THREADS, EXPAND_TILE, ExpandArguments, RowOffsetsArguments};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::{Error, Gpu, Result, kernels};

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
    let (shape, lengths) = call.counted_column(counts)?;
    let (owners, count) = (call.write(owners)?, call.write(count)?);
    let ranks = if has_ranks { call.write(ranks)? } else { 0 };

    let kernel = call.kernel(kernels::expand_counts())?;
    let mut launch = Launch { pdl: true, ..Launch::new(0, EXPAND_THREADS) };
    // The room may be far more than the total, so blocks take tiles in turn. Even with none, one writes the count.
    let most_tiles = (shape.longest + room as u64).div_ceil(EXPAND_TILE.into());
    launch.blocks = most_tiles.clamp(1, kernel.resident_blocks(launch)?.into());

    let starts = call.scratch((shape.longest as usize + 1) * size_of::<u64>())?;
    let sum = RowOffsetsArguments {
        rows: rows_of_lengths(lengths, count_type),
        column: shape,
        // No count needs to be larger, and so their sum cannot wrap.
        longest: u32::MAX.into(),
        offsets: starts,
        ..Default::default()
    };
    // SAFETY: the shape is that of the counts, the starts are one more, and the kernel writes nothing past the room.
    unsafe {
        launch_row_offsets(&mut call, sum)?;
        call.launch(&kernel, launch, &ExpandArguments { shape, starts, owners, ranks, count, room: room as u32 })
    }
}
