//! Sorts the indices, and launches `device/scatter_reduce/sorted_rows.cuh` once for each level.

use std::iter::successors;

use super::problem::Problem;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, SCATTER_REDUCE_THREADS, SORTED_CHUNK_ROWS};
use crate::types::shape::Segmentation;
use crate::{Order, Result};

const THREADS: u64 = SCATTER_REDUCE_THREADS as u64;
/// The most threads across a tile. Narrower ones have more rows, and so leave fewer partials.
const WIDEST: u64 = 16;

/// One launch's rows, and the threads across each of its tiles.
#[derive(Clone, Copy)]
struct Level {
    rows: u64,
    width: u64,
}

impl Level {
    fn tiles(self) -> u64 {
        self.rows.div_ceil(THREADS / self.width * u64::from(SORTED_CHUNK_ROWS))
    }

    /// The level that reads this one's partials. Its tiles are narrower if that makes it the last.
    fn next(self) -> Option<Self> {
        let rows = 2 * self.tiles();
        let for_one_tile = THREADS / rows.div_ceil(SORTED_CHUNK_ROWS.into());
        let width = if for_one_tile > 0 { for_one_tile.min(self.width) } else { self.width };
        (self.tiles() > 1).then_some(Self { rows, width })
    }
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    problem.store_inputs()?;
    let columns_at_once = Some(problem.columns_at_once()).filter(|&vector| problem.is_aligned_for(vector)).unwrap_or(1);
    let kernel = problem.kernel("scatter_reduce/sorted_rows", format_args!(", {columns_at_once}"))?;
    // Only the bits that a group has are sorted, which saves the sort most of its passes.
    let bits = problem.arguments.groups.next_power_of_two().ilog2();
    problem.sort_by_index(Order::ASCENDING.bits(0..bits))?;
    problem.arguments.sorted_bits = (1 << bits) - 1;

    // The tiles' height does not depend on the items' alignment, so that sums round alike wherever they lie.
    let (mut arguments, vectors) = (problem.arguments, problem.arguments.columns / problem.columns_at_once());
    let first = Level { rows: arguments.monoid.plan.shape.longest, width: vectors.div_ceil(vectors.div_ceil(WIDEST)) };

    // The levels write to these two in turn, and each has fewer rows than the one before.
    let row_bytes = arguments.columns as usize * problem.monoid.total().bytes;
    let mut scratch_for = |level: Option<Level>| -> Result<(Address, Address)> {
        let (call, rows) = (&mut problem.call, level.map_or(0, |level| level.rows as usize));
        Ok((call.scratch(rows * row_bytes)?, call.scratch(rows * problem.indices.1.bytes)?))
    };
    let mut partials = [scratch_for(first.next())?, scratch_for(first.next().and_then(Level::next))?];

    problem.clear_results()?;
    for level in successors(Some(first), |level| level.next()) {
        let blocks = level.tiles() * (arguments.columns / columns_at_once).div_ceil(level.width);
        let launch = Launch { pdl: true, ..Launch::new(blocks, SCATTER_REDUCE_THREADS) };
        (arguments.partials, arguments.partial_groups) = level.next().map_or((0, 0), |_| partials[0]);
        arguments.width = level.width as u32;
        // SAFETY: the sort names only rows of the items, and the scratch has two rows for each tile.
        unsafe { problem.call.launch(&kernel, launch, &arguments)? };

        (arguments.monoid.items, arguments.monoid.indices) = partials[0];
        arguments.monoid.plan.shape = problem.call.shape(Segmentation::Whole, 2 * level.tiles() as usize)?;
        (arguments.sources, arguments.stride, arguments.reads_partials) = (0, arguments.columns, 1);
        partials.reverse();
    }
    Ok(())
}
