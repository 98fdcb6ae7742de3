//! Sorts the indices, and launches `device/scatter_reduce/sorted_rows.cuh` once for each level.

use super::problem::Problem;
use crate::algorithms::common::sizes::{VECTOR_BYTES, items_at_once};
use crate::algorithms::radix_sort::launch::launch_sort;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, SCATTER_REDUCE_THREADS, SORTED_CHUNK_ROWS, SortArguments, SortBuffers};
use crate::types::shape::Segmentation;
use crate::{Order, Result};

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    problem.store_inputs()?;
    let columns_at_once = columns_at_once(&problem);
    let kernel = problem.kernel("scatter_reduce/sorted_rows", format_args!(", {columns_at_once}"))?;
    sort_by_group(&mut problem)?;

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
        let threads = rows.div_ceil(SORTED_CHUNK_ROWS.into()) * (arguments.columns / columns_at_once);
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

/// A vector of items if every row is aligned for it, but no more than make two vectors of totals.
fn columns_at_once(Problem { arguments, monoid, .. }: &Problem) -> u64 {
    let vector = items_at_once(monoid.item.bytes).min(2 * items_at_once(monoid.total().bytes));
    let is_aligned = arguments.monoid.items.is_multiple_of(VECTOR_BYTES);
    if is_aligned && (arguments.columns | arguments.stride).is_multiple_of(vector) { vector } else { 1 }
}

/// What a level of so many rows leaves to the next.
fn partial_rows(rows: u64) -> u64 {
    let chunks = rows.div_ceil(SORTED_CHUNK_ROWS.into());
    if chunks > 1 { 2 * chunks } else { 0 }
}

/// Points the arguments to sorted indices. Single items move with those. Rows stay where they are, and get `sources`.
fn sort_by_group(Problem { call, monoid, indices: (_, index), arguments, .. }: &mut Problem) -> Result<()> {
    let (shape, moves_items) = (arguments.monoid.plan.shape, arguments.stride == 1);
    let (input, value_bytes) =
        if moves_items { (arguments.monoid.items, monoid.item.bytes) } else { (0, size_of::<u32>()) };
    let mut into_scratch = |input, bytes| -> Result<SortBuffers> {
        Ok(SortBuffers { input, alternate: 0, output: call.scratch(shape.longest as usize * bytes)? })
    };
    let (keys, values) = (into_scratch(arguments.monoid.indices, index.bytes)?, into_scratch(input, value_bytes)?);
    arguments.monoid.indices = keys.output;
    *(if moves_items { &mut arguments.monoid.items } else { &mut arguments.sources }) = values.output;

    let value_bytes = value_bytes as u32;
    let sort = SortArguments { shape, keys, values, value_bytes, ..Order::ASCENDING.arguments(*index)? };
    // SAFETY: the shape is that of the indices, any items are as many, and so is the scratch.
    unsafe { launch_sort(call, *index, sort) }
}
