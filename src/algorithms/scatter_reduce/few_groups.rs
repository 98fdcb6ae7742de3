//! Launches `device/scatter_reduce/few_groups.cuh`, which reads the items once and sorts nothing.

use super::partials::Partials;
use super::problem::Problem;
use crate::Result;
use crate::algorithms::jit::{Declaration, Items, Named};
use crate::runtime::abi::{FusedScatterReduceArguments, Mirrored, SCATTER_REDUCE_THREADS, ScatterReduceArguments};
use crate::runtime::{Kernel, Launch};

const THREADS: u64 = SCATTER_REDUCE_THREADS as u64;
/// With more bytes of totals for each thread, no multiprocessor holds two blocks, and a table for each is as quick.
const MOST_THREAD_BYTES: u64 = 448;
/// A thread takes neighbouring columns only while their totals have no more bytes than this.
const MOST_VECTOR_BYTES: u64 = 256;
/// What a thread keeps in registers of one batch of items.
const BATCH_BYTES: u64 = 256;
const MOST_BATCH: u64 = 16;
/// The kernel holds a copy of an expression for each item of a batch.
const MOST_COMPUTED_BATCH: u64 = 8;

/// Whether shared memory holds a total of every field of every group for each thread, and nothing else is quicker.
pub(super) fn suit(problem: &Problem) -> bool {
    let room = u64::from(problem.call.device().shared_per_block) / THREADS;
    let are_stored = matches!((problem.items.0, problem.indices.0), (Items::Stored(_), Items::Stored(_)));
    let most = if are_stored && problem.has_single_items() { room.min(MOST_THREAD_BYTES) } else { room };
    problem.arguments.groups * problem.fields <= most / problem.monoid.total().bytes as u64
}

pub(super) fn reduce(mut problem: Problem) -> Result<()> {
    let ((items, item_shape), (indices, index)) = (problem.items, problem.indices);
    if let (Items::Stored(_), Items::Stored(_)) = (items, indices) {
        problem.store_inputs()?;
        // A thread takes neighbouring columns as the fields of one item, if their totals leave room for enough blocks.
        let fitting = MOST_VECTOR_BYTES / (problem.arguments.groups * problem.monoid.total().bytes as u64);
        problem.fields = problem.columns_at_once().min(1 << fitting.clamp(1, 4).ilog2());
        problem.arguments.columns /= problem.fields;
        let (fields, is_aligned, batch) = (problem.fields, problem.is_aligned_for(problem.fields), batch(&problem, 0));
        let kernel = problem.kernel("scatter_reduce/few_groups", format_args!(", {fields}, {is_aligned}, {batch}"))?;
        // SAFETY: the arguments fit the buffers.
        return unsafe { launch(problem, &kernel, batch, |arguments| arguments) };
    }

    let formulas = [items.formula(problem.monoid.item.bytes), indices.formula(index.bytes)];
    let batch = batch(&problem, formulas.iter().map(|formula| formula.bytes_read()).sum()).min(MOST_COMPUTED_BATCH);
    let (Problem { call, monoid, fields, arguments, .. }, copies) = (&mut problem, batch as usize);
    let (total, result) = (monoid.scatter_type(), monoid.result_type());
    let kernel = call.fused_kernel(
        Declaration { name: "few_groups", header: "jit/scatter_reduce", max_threads: SCATTER_REDUCE_THREADS },
        &[("Items", &formulas[0]), ("Indices", &formulas[1])]
            .map(|(name, formula)| Some(Named { name, formula, copies })),
        format_args!("fused_reduce_few_groups<Items, Indices, {}, {total}, {result}, {fields}, {batch}>", index.name),
    )?;
    let (items, indices) =
        (formulas[0].bind(call, &item_shape)?, formulas[1].bind(call, &arguments.monoid.plan.shape)?);
    // SAFETY: the formulas fit their shapes, and the results the arguments.
    unsafe { launch(problem, &kernel, batch, |reduce| FusedScatterReduceArguments { items, indices, reduce }) }
}

/// How many items a thread has in flight, if expressions load so many bytes for each.
fn batch(problem: &Problem, operand_bytes: usize) -> u64 {
    let bytes = problem.fields * problem.monoid.total().bytes as u64 + problem.indices.1.bytes as u64;
    1 << (BATCH_BYTES / bytes.max(operand_bytes as u64)).clamp(1, MOST_BATCH).ilog2()
}

/// Runs `kernel`, with the arguments that `complete` gives, and then reduces any partials.
///
/// # Safety
///
/// Those arguments must keep the kernel within the call's buffers.
unsafe fn launch<A: Mirrored>(
    mut problem: Problem,
    kernel: &Kernel<A>,
    batch: u64,
    complete: impl FnOnce(ScatterReduceArguments) -> A,
) -> Result<()> {
    let (mut arguments, total_bytes) = (problem.arguments, problem.monoid.total().bytes as u64);
    let (rows, cells) = (arguments.monoid.plan.shape.longest, arguments.groups * problem.fields);
    let shared = (cells * THREADS * total_bytes) as u32;
    let mut launch = Launch { shared, pdl: true, ..Launch::new(0, SCATTER_REDUCE_THREADS) };

    let strips = arguments.columns.div_ceil(THREADS);
    let width = arguments.columns.div_ceil(strips);
    // A thread should read at least as many items as it has totals to clear and to combine.
    let share_rows = THREADS / width * arguments.groups.max(batch);
    let shares = rows.div_ceil(share_rows).min(u64::from(kernel.resident_blocks(launch)?) / strips).max(1);
    (arguments.width, launch.blocks) = (width as u32, strips * shares);

    // A row of partials is laid out as the results are.
    let partials =
        (shares > 1).then(|| Partials::new(&mut problem, shares, cells * arguments.columns, None)).transpose()?;
    arguments.partials = partials.as_ref().map_or(0, Partials::address);
    // SAFETY: the caller vouches for its buffers, and the partials have a row for each share.
    unsafe {
        problem.call.launch(kernel, launch, &complete(arguments))?;
        partials.map_or(Ok(()), |partials| partials.reduce(&problem))
    }
}
