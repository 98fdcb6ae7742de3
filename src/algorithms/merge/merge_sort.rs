//! Launches the merge sort by a user's comparator.

use std::fmt::Arguments;

use super::launch::pipeline_launch;
use crate::algorithms::common::flat_segments::flatten;
use crate::algorithms::common::sizes::{WARP_SIZE, has_gaps, most_items};
use crate::algorithms::jit::Function;
use crate::runtime::Launch;
use crate::runtime::abi::{MERGE_THREADS, SHAPE_ROWS, SORT_BY_THREADS, Shape, SortByArguments};
use crate::types::buffer::Write;
use crate::types::shape::Segmentation;
use crate::{Gpu, Result};

const HEADER: &str = "merge/merge_sort";
/// For a merge's two buffers. A kernel has 48 KiB of static shared memory at most.
const MOST_BUFFER_BYTES: usize = 47 << 10;
const SMALL_SORT: u64 = 1 << 19;
const SMALL_SORT_EACH: u32 = 9;

pub(super) fn sort_by(
    gpu: &Gpu,
    (items, segmentation): (&mut dyn Write, Segmentation),
    function: &Function,
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.shape(segmentation, items.items())?, call.write(items)?);
    let is_plain = is_plain(&shape, function);
    // A small sort waits for each thread's serial merges, so it gives threads less.
    let most_each = if most_items(&shape) <= SMALL_SORT { SMALL_SORT_EACH } else { u32::MAX };
    let each = items_per_thread(function, is_plain).min(most_each);
    // Left alone, the compiler takes so many registers for small items that too few blocks fit.
    let blocks = match function.item_bytes() {
        ..=4 => 5,
        5..=16 => 4,
        _ => 1,
    };
    let kernel = |call: &_, template, threads: u32, more: Arguments<'_>| {
        function.kernel(
            call,
            HEADER,
            template,
            format_args!("{threads}, warpkit::detail::BLOCKS_UP_TO<{threads}, {blocks}>"),
            format_args!("{more}, {is_plain}"),
        )
    };
    let sort_tiles = kernel(&call, "sort_by_tiles", SORT_BY_THREADS, format_args!("{each}"))?;
    let (total, tile) = (most_items(&shape), u64::from(SORT_BY_THREADS * each));
    if shape.count == 0 || total == 0 {
        return Ok(());
    }

    // No segment crosses a group: it is a long row, as many short rows as fit a tile, or else all the items.
    let rows_each = if is_plain { 1 } else { (tile / shape.longest).max(1) };
    let group = if shape.kind == SHAPE_ROWS { shape.longest * rows_each } else { total };
    let tiles = group.div_ceil(tile);
    let passes = tiles.next_power_of_two().ilog2();
    let (shape, to_alternate) = (flatten(&mut call, shape)?, passes % 2);
    let mut arguments =
        SortByArguments { shape, items, group, tiles: tiles as u32, to_alternate, run: tile, ..Default::default() };

    // All that can fail comes before the first launch that writes to the items.
    let mut merge = None;
    if passes > 0 {
        // A small block's tile divides the runs, so that a small sort needs just one for each block.
        let each = items_per_thread(function, true).min(most_each);
        let is_large = total > 8 * tile * u64::from(call.device().multiprocessors);
        let fits = 2 * (MERGE_THREADS * each) as usize * function.item_bytes() <= MOST_BUFFER_BYTES;
        let threads = if is_large && fits { MERGE_THREADS } else { SORT_BY_THREADS / 2 };
        let kernel = kernel(&call, "sort_by_merge", threads + WARP_SIZE, format_args!("{threads}, {each}"))?;
        merge = Some((pipeline_launch(&kernel, threads, each, total)?, kernel));
        arguments.alternate = call.scratch(total as usize * function.item_bytes())?;
    }

    let launch = Launch { pdl: true, ..Launch::new(total.div_ceil(group) * tiles, SORT_BY_THREADS) };
    // SAFETY: the shape fits the items, the alternate buffer holds all that it covers, and the comparator's maker vouched
    // for it.
    unsafe {
        call.launch(&sort_tiles, launch, &arguments)?;
        for (launch, kernel) in merge.iter().cycle().take(passes as usize) {
            arguments.to_alternate ^= 1;
            call.launch(kernel, *launch, &arguments)?;
            arguments.run *= 2;
        }
    }
    Ok(())
}

/// Whether the shape has no gaps, and each of its segments is worth a tile of its own.
fn is_plain(shape: &Shape, function: &Function) -> bool {
    let has_long_rows =
        shape.kind == SHAPE_ROWS && 2 * shape.longest > u64::from(SORT_BY_THREADS * items_per_thread(function, false));
    !has_gaps(shape) && (shape.count == 1 || has_long_rows)
}

/// Odd, so that threads work in different banks, and few enough to stay in registers.
fn items_per_thread(function: &Function, is_plain: bool) -> u32 {
    let bytes = function.item_bytes() as u32;
    1 | if is_plain { (80 / bytes).min(19) } else { (64 / (bytes + 4)).min(7) }
}
