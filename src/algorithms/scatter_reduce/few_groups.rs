//! Launches `device/scatter_reduce/few_groups.cuh`, which reads the items once and sorts nothing.

use super::problem::Problem;
use crate::Result;
use crate::algorithms::jit::{Declaration, Items, Named};
use crate::runtime::abi::{
    FEW_GROUPS_BATCH, FusedScatterReduceArguments, Mirrored, SCATTER_REDUCE_THREADS, ScatterReduceArguments,
};
use crate::runtime::{Kernel, Launch};
use crate::types::shape::Segmentation;

const HEADER: &str = "scatter_reduce/few_groups";
const THREADS: u64 = SCATTER_REDUCE_THREADS as u64;
/// The columns of a block that reduces partials: few, so that many threads share the rows, but whole sectors.
const PARTIALS_WIDTH: u64 = 8;

/// Whether shared memory holds a total of every field of every group for each thread.
pub(super) fn fit(problem: &Problem) -> bool {
    let cell_bytes = THREADS * problem.monoid.total().bytes as u64;
    problem.arguments.groups * problem.fields <= u64::from(problem.call.device().shared_per_block) / cell_bytes
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    let ((items, item_shape), (indices, index)) = (problem.items, problem.indices);
    if let (Items::Stored(_), Items::Stored(_)) = (items, indices) {
        problem.store_inputs()?;
        let kernel = problem.kernel(HEADER, format_args!(""))?;
        // SAFETY: the arguments fit the buffers.
        return unsafe { launch(problem, &kernel, |arguments| arguments) };
    }

    let Problem { call, monoid, fields, arguments, .. } = &mut problem;
    let formulas = [items.formula(monoid.item.bytes), indices.formula(index.bytes)];
    let copies = u64::from(FEW_GROUPS_BATCH).div_ceil(*fields) as usize;
    let (total, result) = (monoid.scan_type(), monoid.result_type());
    let kernel = call.fused_kernel(
        Declaration { name: "few_groups", header: "jit/scatter_reduce", max_threads: SCATTER_REDUCE_THREADS },
        &[("Items", &formulas[0]), ("Indices", &formulas[1])]
            .map(|(name, formula)| Some(Named { name, formula, copies })),
        format_args!("fused_reduce_few_groups<Items, Indices, {}, {total}, {result}, {fields}>", index.name),
    )?;
    let (items, indices) =
        (formulas[0].bind(call, &item_shape)?, formulas[1].bind(call, &arguments.monoid.plan.shape)?);
    // SAFETY: the formulas fit their shapes, and the results the arguments.
    unsafe { launch(problem, &kernel, |reduce| FusedScatterReduceArguments { items, indices, reduce }) }
}

/// Runs `kernel`, with the arguments that `complete` gives, and then reduces any partials.
///
/// # Safety
///
/// Those arguments must keep the kernel within the call's buffers.
unsafe fn launch<A: Mirrored>(
    mut problem: Problem,
    kernel: &Kernel<A>,
    complete: impl FnOnce(ScatterReduceArguments) -> A,
) -> Result<()> {
    let (mut arguments, total_bytes) = (problem.arguments, problem.monoid.total().bytes as u64);
    let (rows, cells) = (arguments.monoid.plan.shape.longest, arguments.groups * problem.fields);
    let launch_for = |cells| {
        let shared = (cells * THREADS * total_bytes) as u32;
        Launch { shared, pdl: true, ..Launch::new(0, SCATTER_REDUCE_THREADS) }
    };
    let (mut first, mut second) = (launch_for(cells), launch_for(1));

    let strips = arguments.columns.div_ceil(THREADS);
    let width = arguments.columns.div_ceil(strips);
    // A thread should read at least as many items as it has totals to clear and to combine.
    let share_rows = THREADS / width * arguments.groups.max(FEW_GROUPS_BATCH.into());
    let shares = rows.div_ceil(share_rows).min(u64::from(kernel.resident_blocks(first)?) / strips).max(1);
    (arguments.width, first.blocks) = (width as u32, strips * shares);
    if shares == 1 {
        // SAFETY: as the caller promised.
        return unsafe { problem.call.launch(kernel, first, &complete(arguments)) };
    }

    // A row of partials is laid out as the results are.
    let (finish, columns) = (problem.kernel(HEADER, format_args!(""))?, cells * arguments.columns);
    let (call, mut monoid) = (&mut problem.call, arguments.monoid);
    arguments.partials = call.scratch((shares * columns * total_bytes) as usize)?;
    (monoid.items, monoid.plan.shape) = (arguments.partials, call.shape(Segmentation::Whole, shares as usize)?);
    let width = columns.min(PARTIALS_WIDTH.max(THREADS / shares));
    second.blocks = columns.div_ceil(width);
    let of_partials = ScatterReduceArguments {
        monoid,
        groups: 1,
        columns,
        stride: columns,
        width: width as u32,
        reads_partials: 1,
        ..Default::default()
    };
    // SAFETY: the caller vouches for its buffers, and the partials have a row for each share.
    unsafe {
        call.launch(kernel, first, &complete(arguments))?;
        call.launch(&finish, second, &of_partials)
    }
}
