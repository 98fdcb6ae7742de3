//! Checks a sampling step, and launches the sampler's kernels.

use super::batch_options::BatchOptions;
use super::history_tables::tables_of;
use super::planner::Planner;
use super::slots::Batch;
use crate::algorithms::top_k::launch::launch_top_k;
use crate::call::Call;
use crate::runtime::abi::{
    GROUPS_PER_THREAD, HistoryTables, MAX_RANKED_ROW, ProcessedSampleArguments, SampleArguments, TopKArguments,
    WEIGHT_BINS,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{SamplePolicy, Size};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Result, kernels};

pub(super) fn sample(
    gpu: &Gpu,
    item: Type,
    (logits, segmentation): (&dyn Read, Segmentation),
    mut batch: Batch,
    tokens: &mut dyn Write,
) -> Result<()> {
    let rows = check_logits((logits, segmentation), &batch)?;
    Error::check_length("tokens", tokens.items(), rows)?;
    batch.check_map(rows)?;
    if rows == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let arguments = SampleArguments {
        shape: call.shape(segmentation, logits.items())?,
        logits: call.read(logits)?,
        slot_count: batch.slots.len() as u64,
        slots: call.write(batch.slots)?,
        slot_of_row: batch.slot_of_row.map_or(Ok(0), |map| call.read(map))?,
        tokens: call.write(tokens)?,
    };
    let histories = tables_of(batch.options.histories.take(), &mut call)?;
    // SAFETY: the lengths are checked above.
    unsafe { launch_sample(&mut call, item, arguments, histories, batch.options) }
}

/// Checks the logits against the batch's options, and returns the number of rows.
pub(super) fn check_logits((logits, segmentation): (&dyn Read, Segmentation), batch: &Batch) -> Result<usize> {
    let (rows, columns) = (segmentation.count(logits.items())?, segmentation.longest(logits.items()));
    Error::check_limit("a row's length", columns as u64, MAX_RANKED_ROW)?;
    batch.options.check(segmentation, rows, columns).map(|()| rows)
}

/// Takes the plain kernel if there are no histories or other options.
///
/// # Safety
///
/// The shape must fit the logits, the map and the tokens must have an item for each row, any histories must be the
/// slots', and [`check_logits`] must have passed for that shape.
pub(super) unsafe fn launch_sample<'c, 'a: 'c>(
    call: &mut Call<'c>,
    item: Type,
    arguments: SampleArguments,
    histories: HistoryTables,
    options: BatchOptions<'a>,
) -> Result<()> {
    if histories.vocabulary > 0 || !options.is_empty() {
        // SAFETY: as the caller promised.
        return unsafe { sample_with_options(call, item, arguments, histories, options) };
    }
    let kernel = call.kernel(kernels::sample(item))?;
    let launch = plan(call, &kernel, Size::of(&arguments.shape, item.bytes), false)?;
    // SAFETY: the caller vouches for the lengths, and the kernel checks the map against the number of slots.
    unsafe { call.launch(&kernel, launch, &arguments) }
}

/// Runs the `plain` sampler with `options`.
///
/// # Safety
///
/// As for [`launch_sample`].
unsafe fn sample_with_options<'c, 'a: 'c>(
    call: &mut Call<'c>,
    item: Type,
    plain: SampleArguments,
    histories: HistoryTables,
    options: BatchOptions<'a>,
) -> Result<()> {
    let (shape, wants_log_probs) = (plain.shape, options.wants_log_probs());
    let kernel = call.kernel(kernels::sample_with_options(item))?;
    let launch = plan(call, &kernel, Size::of(&shape, item.bytes), wants_log_probs)?;

    let mut arguments = ProcessedSampleArguments {
        plain,
        histories,
        mask: options.mask.map_or(Ok(0), |mask| call.read(mask))?,
        finished: call.state("sample", size_of::<u32>())?,
        ..Default::default()
    };
    let outputs = &mut arguments.log_probs;
    if let Some(log_probs) = options.log_probs {
        outputs.log_probs = call.write(log_probs)?;
        outputs.rendezvous = call.state("sample's rendezvous", shape.count as usize * size_of::<u64>())?;
    }
    if let Some((count, log_probs, tokens)) = options.top {
        (outputs.top_log_probs, outputs.top_tokens) = (call.write(log_probs)?, call.write(tokens)?);
        outputs.top_count = count as u32;

        // More top tokens than threshold select can sort are left to a top-k of their own.
        if outputs.top_count > GROUPS_PER_THREAD * launch.threads {
            let values = call.scratch(shape.count as usize * count * item.bytes)?;
            let (items, indices) = (plain.logits, outputs.top_tokens);
            let buffers = TopKArguments { shape, items, values, indices, ..Default::default() };
            // SAFETY: the shape fits the logits, and both outputs hold `count` for each row.
            unsafe { launch_top_k(call, item, count.into(), buffers)? };
        }
    }
    // SAFETY: the caller vouches for its buffers, and the state has a rendezvous for each row.
    unsafe { call.launch(&kernel, launch, &arguments) }
}

/// Each row gets a cluster that draws its token. With log-probabilities it gets a second one for those, and the two
/// share the threads that one would have.
fn plan<A>(call: &Call, kernel: &Kernel<A>, size: Size, wants_log_probs: bool) -> Result<Launch> {
    let planner = Planner { kernel, device: call.device(), size, least_threads: 512 };
    let (threads, cluster) = planner.default_shape()?;
    let SamplePolicy { threads, cluster } = call.policy(size, SamplePolicy { threads, cluster });
    let (threads, cluster) = match (wants_log_probs, cluster) {
        (false, _) => (threads, cluster),
        // A block alone is spared the cluster's barriers.
        (true, 2) => (threads, 1),
        (true, _) => (threads / 2, cluster),
    };
    let size = Size { rows: size.rows << u32::from(wants_log_probs), ..size };
    Planner { size, least_threads: WEIGHT_BINS, ..planner }.launch(threads, cluster)
}
