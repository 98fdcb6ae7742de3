//! Launches `device/scatter_reduce/tables.cuh`, after a sort by bucket if one table cannot hold all groups.

use super::partials::Partials;
use super::problem::Problem;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{BucketSpans, ScatterReduceArguments, TABLE_BATCH, TABLE_MOST_BITS, TABLE_WARPS};
use crate::{Order, Result};

/// The kernel numbers groups in 32 bits, and writes only those that an index can name.
const MOST_GROUPS: u64 = i32::MAX as u64;
/// Up to so many bits of a table, each warp has a mask for every slot. Larger tables need the room.
const SMALL_TABLE_BITS: u32 = 10;
/// What the sort does in one pass.
const PASS_BITS: u32 = 8;
const THREADS: u32 = TABLE_WARPS * WARP_SIZE;
/// The items that a block takes at once.
const STEP: u64 = (THREADS * TABLE_BATCH) as u64;

pub(super) fn suit(problem: &Problem) -> bool {
    problem.has_single_items() && problem.arguments.groups <= MOST_GROUPS
}

/// For groups of so many `bits`: one table if it can hold them, and else buckets that take the sort the fewest passes.
fn table_bits(bits: u32, total_bytes: usize) -> u32 {
    let most = TABLE_MOST_BITS - u32::from(total_bytes == 8);
    match bits.saturating_sub(most).div_ceil(PASS_BITS) {
        0 => bits,
        1 => (bits - PASS_BITS).max(SMALL_TABLE_BITS),
        // Each bucket has a cost, and there are thousands.
        passes => bits.saturating_sub(passes * PASS_BITS).max(most - 1),
    }
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    let (groups, count) = (problem.arguments.groups, problem.arguments.monoid.plan.shape.longest);
    let (bits, total_bytes) = (groups.next_power_of_two().ilog2(), problem.monoid.total().bytes);
    let table_bits = table_bits(bits, total_bytes);
    let (size, buckets) = (1 << table_bits, groups.div_ceil(1 << table_bits));
    let mask_bits = SMALL_TABLE_BITS - u32::from(table_bits > SMALL_TABLE_BITS);
    let (voted_bits, has_buckets) = (table_bits.saturating_sub(mask_bits), buckets > 1);
    let kernel = problem.kernel("scatter_reduce/tables", format_args!(", {mask_bits}, {voted_bits}, {has_buckets}"))?;

    // A block should read more items than its table has totals.
    let shared = (size_of::<u32>() << mask_bits) as u32 * TABLE_WARPS + total_bytes as u32 * (size as u32 + WARP_SIZE);
    let mut launch = Launch { shared, pdl: true, ..Launch::new(0, THREADS) };
    let bucket_cost = STEP + size / 2;
    let work = count + (buckets - 1) * bucket_cost;
    launch.blocks = work.div_ceil(STEP.max(size)).min(kernel.resident_blocks(launch)?.into());

    let mut numbers = |count: u64| problem.call.scratch(count as usize * size_of::<u32>());
    let spans = BucketSpans { first_blocks: numbers(buckets + 1)?, first_buckets: numbers(launch.blocks)? };
    let partials = Partials::new(&mut problem, launch.blocks, size, Some(spans))?;
    problem.store_inputs()?;
    if has_buckets {
        problem.sort_by_index(Order::ASCENDING.bits(table_bits..bits))?;
    }
    let arguments = ScatterReduceArguments {
        partials: partials.address(),
        table_bits,
        bucket_mask: (1 << (bits - table_bits)) - 1,
        bucket_cost: bucket_cost as u32,
        spans,
        ..problem.arguments
    };
    // SAFETY: the shape fits the items and their indices, which are in the order of their buckets. So the blocks write
    // only the results, their own two rows of the partials, and all of the spans.
    unsafe {
        problem.call.launch(&kernel, launch, &arguments)?;
        partials.reduce(&problem)
    }
}
