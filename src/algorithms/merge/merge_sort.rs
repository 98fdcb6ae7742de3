//! Launches the merge sort by a user's comparator.

use super::launch::tiles_per_block;
use crate::algorithms::common::flat_segments::flatten;
use crate::algorithms::common::sizes::{has_gaps, most_items};
use crate::algorithms::jit::Function;
use crate::runtime::Launch;
use crate::runtime::abi::{SHAPE_ROWS, SORT_BY_THREADS, Shape, SortByArguments};
use crate::types::buffer::Write;
use crate::types::shape::Segmentation;
use crate::{Gpu, Result};

const HEADER: &str = "merge/merge_sort";

pub(super) fn sort_by(
    gpu: &Gpu,
    (items, segmentation): (&mut dyn Write, Segmentation),
    function: &Function,
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.shape(segmentation, items.items())?, call.write(items)?);
    let is_plain = is_plain(&shape, function);
    let each = items_per_thread(function, is_plain);
    // Left alone, the compiler takes so many registers for small items that too few blocks fit.
    let blocks = if function.item_bytes() <= 16 { 4 } else { 1 };
    let kernel = |call: &_, template| {
        function.kernel(
            call,
            HEADER,
            template,
            format_args!("{SORT_BY_THREADS}, {blocks}"),
            format_args!("{each}, {is_plain}"),
        )
    };
    let sort_tiles = kernel(&call, "sort_by_tiles")?;
    let (total, tile) = (most_items(&shape), u64::from(SORT_BY_THREADS * each));
    if shape.count == 0 || total == 0 {
        return Ok(());
    }

    // No segment crosses a group: it is a long row, as many short rows as fit a tile, or else all the items.
    let rows_each = if is_plain { 1 } else { (tile / shape.longest).max(1) };
    let group = if shape.kind == SHAPE_ROWS { shape.longest * rows_each } else { total };
    let passes = group.div_ceil(tile).next_power_of_two().ilog2();
    let shape = flatten(&mut call, shape)?;
    let mut arguments =
        SortByArguments { shape, items, group, to_alternate: passes % 2, run: tile, ..Default::default() };
    // All that can fail comes before the first launch that writes to the items.
    let merge = (passes > 0).then(|| kernel(&call, "sort_by_merge")).transpose()?;
    if passes > 0 {
        arguments.alternate = call.scratch(total as usize * function.item_bytes())?;
    }

    let start = |kernel, span: u64, arguments| {
        let blocks = group.div_ceil(span);
        let launch = Launch { pdl: true, ..Launch::new(total.div_ceil(group) * blocks, SORT_BY_THREADS) };
        // SAFETY: the shape fits the items, the alternate buffer holds all that it covers, and the comparator's maker
        // vouched for it.
        unsafe {
            call.launch(kernel, launch, &SortByArguments { span: span as u32, blocks: blocks as u32, ..arguments })
        }
    };
    start(&sort_tiles, tile, arguments)?;
    for merge in merge.iter().cycle().take(passes as usize) {
        arguments.to_alternate ^= 1;
        start(merge, (tile * tiles_per_block(&call, total / tile)).min(2 * arguments.run), arguments)?;
        arguments.run *= 2;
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
