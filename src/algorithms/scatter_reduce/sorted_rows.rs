//! Sorts the indices, and launches `device/scatter_reduce/sorted_rows.cuh` or `sorted_items.cuh` once for each level.

use super::problem::Problem;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, SCATTER_REDUCE_THREADS, SORTED_CHUNK_ROWS};
use crate::types::shape::Segmentation;
use crate::{Order, Result};

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    problem.store_inputs()?;
    let columns_at_once = Some(problem.columns_at_once()).filter(|&vector| problem.is_aligned_for(vector)).unwrap_or(1);
    // The threads that share a chunk's rows.
    let (kernel, lanes) = match problem.arguments.columns {
        1 => (problem.kernel("scatter_reduce/sorted_items", format_args!(""))?, WARP_SIZE.into()),
        _ => (problem.kernel("scatter_reduce/sorted_rows", format_args!(", {columns_at_once}"))?, 1),
    };
    let chunks = |rows: u64| rows.div_ceil(u64::from(SORTED_CHUNK_ROWS) * lanes);
    let partial_rows = |rows| if chunks(rows) > 1 { 2 * chunks(rows) } else { 0 };
    problem.sort_by_index(Order::ASCENDING)?;

    // The levels write to these two in turn, and each has fewer rows than the one before.
    let (mut arguments, mut rows) = (problem.arguments, problem.arguments.monoid.plan.shape.longest);
    let row_bytes = arguments.columns as usize * problem.monoid.total().bytes;
    let mut scratch_for = |rows: u64| -> Result<(Address, Address)> {
        let (call, rows) = (&mut problem.call, rows as usize);
        Ok((call.scratch(rows * row_bytes)?, call.scratch(rows * problem.indices.1.bytes)?))
    };
    let mut partials = [scratch_for(partial_rows(rows))?, scratch_for(partial_rows(partial_rows(rows)))?];

    problem.clear_results()?;
    while rows > 0 {
        let threads = chunks(rows) * lanes * (arguments.columns / columns_at_once);
        let blocks = threads.div_ceil(SCATTER_REDUCE_THREADS.into());
        let launch = Launch { pdl: true, ..Launch::new(blocks, SCATTER_REDUCE_THREADS) };
        rows = partial_rows(rows);
        (arguments.partials, arguments.partial_groups) = if rows > 0 { partials[0] } else { (0, 0) };
        // SAFETY: the sort names only rows of the items, and the scratch has two rows for each chunk.
        unsafe { problem.call.launch(&kernel, launch, &arguments)? };

        (arguments.monoid.items, arguments.monoid.indices) = partials[0];
        arguments.monoid.plan.shape = problem.call.shape(Segmentation::Whole, rows as usize)?;
        (arguments.sources, arguments.stride, arguments.reads_partials) = (0, arguments.columns, 1);
        partials.reverse();
    }
    Ok(())
}
