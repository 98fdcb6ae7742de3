//! Launches the merge sort by a user's comparator.

use crate::algorithms::common::flat_segments::flatten;
use crate::algorithms::common::sizes::most_items;
use crate::algorithms::jit::Function;
use crate::runtime::Launch;
use crate::runtime::abi::{SHAPE_ROWS, SORT_BY_THREADS, SortByArguments};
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
    // The items for each thread: odd, so that threads work in different banks, and few enough to stay in registers.
    let each = (64 / (function.item_bytes() as u32 + 4)).min(7) | 1;
    let kernel = |call: &_, template| function.kernel(call, HEADER, template, SORT_BY_THREADS, format_args!("{each}"));
    let sort_tiles = kernel(&call, "sort_by_tiles")?;
    let (total, tile) = (most_items(&shape), u64::from(SORT_BY_THREADS * each));
    if shape.count == 0 || total == 0 {
        return Ok(());
    }

    // No segment crosses a group: it is a long row, as many short rows as fit a tile, or else all the items.
    let group = if shape.kind == SHAPE_ROWS { shape.longest * (tile / shape.longest).max(1) } else { total };
    let tiles = group.div_ceil(tile);
    let passes = tiles.next_power_of_two().ilog2();
    let launch = Launch::new(total.div_ceil(group) * tiles, SORT_BY_THREADS);
    let shape = flatten(&mut call, shape)?;
    let mut arguments =
        SortByArguments { shape, items, group, tiles: tiles as u32, to_alternate: passes % 2, run: tile, alternate: 0 };
    // All that can fail comes before the first launch that writes to the items.
    let merge = (passes > 0).then(|| kernel(&call, "sort_by_merge")).transpose()?;
    if passes > 0 {
        arguments.alternate = call.scratch(total as usize * function.item_bytes())?;
    }

    // SAFETY: the shape fits the items, the alternate buffer holds all that it covers, and the comparator's maker
    // vouched for it.
    unsafe { call.launch(&sort_tiles, launch, &arguments)? };
    for merge in merge.iter().cycle().take(passes as usize) {
        arguments.to_alternate ^= 1;
        // SAFETY: as above.
        unsafe { call.launch(merge, launch, &arguments)? };
        arguments.run *= 2;
    }
    Ok(())
}
