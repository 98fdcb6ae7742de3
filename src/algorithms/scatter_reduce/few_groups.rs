//! Launches `device/scatter_reduce/few_groups.cuh`, which reads the items once and sorts nothing.

use super::problem::Problem;
use crate::Result;
use crate::runtime::Launch;
use crate::runtime::abi::{FEW_GROUPS_BATCH, SCATTER_REDUCE_THREADS, ScatterReduceArguments};
use crate::types::shape::Segmentation;

/// The columns of a block that reduces partials: few, so that many threads share the rows, but whole sectors.
const PARTIALS_WIDTH: u64 = 8;

/// Whether shared memory holds a total of every group for each thread.
pub(super) fn fit(problem: &Problem) -> bool {
    shared_bytes(problem, problem.arguments.groups) <= problem.call.device().shared_per_block.into()
}

fn shared_bytes(problem: &Problem, groups: u64) -> u64 {
    (groups + 1).saturating_mul(u64::from(SCATTER_REDUCE_THREADS) * problem.monoid.total().bytes as u64)
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    let kernel = problem.kernel("few_groups", format_args!(""))?;
    let mut arguments = problem.arguments;
    let (threads, rows) = (u64::from(SCATTER_REDUCE_THREADS), arguments.monoid.plan.shape.longest);
    let launch_for = |groups| {
        let shared = shared_bytes(&problem, groups) as u32;
        Launch { shared, pdl: true, ..Launch::new(0, SCATTER_REDUCE_THREADS) }
    };
    let (mut first, mut second) = (launch_for(arguments.groups), launch_for(1));

    let strips = arguments.columns.div_ceil(threads);
    let width = arguments.columns.div_ceil(strips);
    // A thread should read at least as many items as it has totals to clear and to combine.
    let share_rows = threads / width * arguments.groups.max(FEW_GROUPS_BATCH.into());
    let shares = rows.div_ceil(share_rows).min(u64::from(kernel.resident_blocks(first)?) / strips).max(1);
    (arguments.width, first.blocks) = (width as u32, strips * shares);

    let (call, cells) = (&mut problem.call, arguments.groups * arguments.columns);
    if shares > 1 {
        arguments.partials = call.scratch((shares * cells) as usize * problem.monoid.total().bytes)?;
    }
    // SAFETY: the arguments fit the caller's buffers, and the partials have a row for each share.
    unsafe { call.launch(&kernel, first, &arguments)? };
    if shares == 1 {
        return Ok(());
    }

    let width = cells.min(PARTIALS_WIDTH.max(threads / shares));
    second.blocks = cells.div_ceil(width);
    let mut monoid = arguments.monoid;
    (monoid.items, monoid.plan.shape) = (arguments.partials, call.shape(Segmentation::Whole, shares as usize)?);
    let arguments = ScatterReduceArguments {
        monoid,
        groups: 1,
        columns: cells,
        stride: cells,
        width: width as u32,
        reads_partials: 1,
        ..Default::default()
    };
    // SAFETY: a row of partials is laid out as the results are.
    unsafe { call.launch(&kernel, second, &arguments) }
}
