//! Launches `device/scatter_reduce/warp_tables.cuh`, after a pass of the sort if one table cannot hold all groups.

use super::partials::Partials;
use super::problem::Problem;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{ScatterReduceArguments, WARP_MATCH_BITS, WARP_TABLE_MOST_BITS};
use crate::{Order, Result};

/// A table for a bucket has at least this many bits. Fewer buckets make a quicker sort.
const BUCKET_TABLE_BITS: u32 = 9;
/// What the sort does in one pass.
const MOST_BUCKET_BITS: u32 = 8;
/// The fewest items that are worth a warp.
const LEAST_SHARE: u64 = 256;

fn most_table_bits(problem: &Problem) -> u32 {
    WARP_TABLE_MOST_BITS - u32::from(problem.monoid.total().bytes == 8)
}

pub(super) fn suit(problem: &Problem) -> bool {
    problem.has_single_items() && problem.arguments.groups <= 1 << (most_table_bits(problem) + MOST_BUCKET_BITS)
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    let kernel = problem.kernel("scatter_reduce/warp_tables", format_args!(""))?;
    let (groups, count) = (problem.arguments.groups, problem.arguments.monoid.plan.shape.longest);
    let bits = groups.next_power_of_two().ilog2();
    let table_bits = if bits <= most_table_bits(&problem) {
        bits
    } else {
        BUCKET_TABLE_BITS.max(bits.saturating_sub(MOST_BUCKET_BITS))
    };
    let (size, buckets) = (1 << table_bits, groups.div_ceil(1 << table_bits));

    // A warp should read more items than its table has totals. Still, each bucket needs a warp to write its table.
    let shared = ((size_of::<u32>() << WARP_MATCH_BITS) + (problem.monoid.total().bytes << table_bits)) as u32;
    let mut launch = Launch { shared, pdl: true, ..Launch::new(0, WARP_SIZE) };
    launch.blocks = count.div_ceil(LEAST_SHARE.max(size)).max(buckets).min(kernel.resident_blocks(launch)?.into());

    let bucket_starts = problem.call.scratch((buckets as usize + 1) * size_of::<u32>())?;
    let partials = Partials::new(&mut problem, launch.blocks + buckets - 1, size, bucket_starts)?;
    problem.store_inputs()?;
    if buckets > 1 {
        problem.sort_by_index(Order::ASCENDING.bits(table_bits..bits))?;
    }
    let bucket_mask = (1 << (bits - table_bits)) - 1;
    let arguments = ScatterReduceArguments {
        partials: partials.address(),
        table_bits,
        bucket_mask,
        bucket_starts,
        ..problem.arguments
    };
    // SAFETY: the shape fits the items and their indices, which are in the order of their buckets. So the warps write
    // each row of the partials, and each start, and nothing else.
    unsafe {
        problem.call.launch(&kernel, launch, &arguments)?;
        partials.reduce(&problem)
    }
}
