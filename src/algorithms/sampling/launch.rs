//! Checks a sampling step, and launches the sampler's kernels.

use super::batch_options::BatchOptions;
use super::processors::LogitsProcessors;
use super::slots::{Batch, BoundBatch};
use super::teams;
use crate::algorithms::top_k::launch::launch_top_k;
use crate::call::Call;
use crate::runtime::abi::{
    Address, Cut, HistoryTables, MAX_BEST_TOKENS, MAX_RANKED_ROW, ProcessedSampleArguments, Processors,
    SampleArguments, TASK_DRAW, TASK_DRAW_IN_SINGLE_PASS, TASK_FIND_CUT, TopKArguments,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::Size;
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Result, kernels};

pub(super) fn sample(
    gpu: &Gpu,
    item: Type,
    (logits, segmentation): (&dyn Read, Segmentation),
    batch: Batch,
    tokens: &mut dyn Write,
) -> Result<()> {
    let rows = check_logits((logits, segmentation), &batch)?;
    Error::check_length("tokens", tokens.items(), rows)?;
    batch.check_map(rows)?;
    if rows == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let (arguments, processors, options) = bind(&mut call, (logits, segmentation), batch)?;
    let arguments = SampleArguments { tokens: call.write(tokens)?, ..arguments };
    // SAFETY: the lengths are checked above.
    unsafe { launch_sample(&mut call, item, arguments, processors, options) }
}

/// The kernels' arguments for a batch, without tokens or teams, and the options that are left.
pub(super) fn bind<'c, 'a: 'c>(
    call: &mut Call<'c>,
    (logits, segmentation): (&'c dyn Read, Segmentation<'c>),
    batch: Batch<'a>,
) -> Result<BoundBatch<'a>> {
    let (shape, logits) = (call.shape(segmentation, logits.items())?, call.read(logits)?);
    let (slots, processors, options) = batch.bind(call)?;
    Ok((SampleArguments { shape, logits, ..slots }, processors, options))
}

/// Checks the logits against the batch's options, and returns the number of rows.
pub(super) fn check_logits((logits, segmentation): (&dyn Read, Segmentation), batch: &Batch) -> Result<usize> {
    let (rows, columns) = (segmentation.count(logits.items())?, segmentation.longest(logits.items()));
    Error::check_limit("a row's length", columns as u64, MAX_RANKED_ROW)?;
    batch.options.check(segmentation, rows, columns).map(|()| rows)
}

/// Takes a plain kernel if there are no processors or log-probabilities.
///
/// # Safety
///
/// The shape must fit the logits, the map and the tokens must have an item for each row, the processors must be for those
/// rows and slots, and [`check_logits`] must have passed for that shape.
pub(super) unsafe fn launch_sample<'c, 'a: 'c>(
    call: &mut Call<'c>,
    item: Type,
    plain: SampleArguments,
    processors: LogitsProcessors,
    options: BatchOptions<'a>,
) -> Result<()> {
    if !processors.is_empty() || options.has_log_probs() {
        // SAFETY: as the caller promised.
        return unsafe { sample_with_options(call, item, plain, processors, options) };
    }
    let entry = if options.is_single_pass { kernels::sample_in_single_pass(item) } else { kernels::sample(item) };
    let kernel = call.kernel(entry)?;
    let (launch, teams) =
        teams::plan(call, &kernel, (Size::of(&plain.shape, item.bytes), plain.shape.longest), options.is_single_pass)?;
    // SAFETY: the caller vouches for the lengths, and the kernel checks the map against the number of slots.
    unsafe { call.launch(&kernel, launch, &SampleArguments { teams, ..plain }) }
}

/// # Safety
///
/// As for [`launch_sample`].
unsafe fn sample_with_options<'c, 'a: 'c>(
    call: &mut Call<'c>,
    item: Type,
    plain: SampleArguments,
    processors: LogitsProcessors,
    options: BatchOptions<'a>,
) -> Result<()> {
    let (shape, rows) = (plain.shape, plain.shape.count as usize);
    let processing = processors.plan(call, item, plain)?;
    let mut arguments = ProcessedSampleArguments {
        plain,
        processors: processing.processors,
        // The nodes of draft trees have slots of their own, which have no histories.
        histories: if processors.paths.slots == 0 { processors.histories } else { Default::default() },
        finished: call.state("sample", size_of::<u32>())?,
        task: if options.is_single_pass { TASK_DRAW_IN_SINGLE_PASS } else { TASK_DRAW },
        ..Default::default()
    };
    let mut cuts = None;
    if let Some(log_probs) = options.processed_log_probs {
        arguments.processed_log_probs = call.write(log_probs)?;
        let launch = ProcessedLaunch::for_cuts(call, item, plain, arguments.processors, arguments.histories)?;
        arguments.cuts = cuts.insert(launch).cuts();
    }
    let outputs = &mut arguments.log_probs;
    if let Some(log_probs) = options.log_probs {
        outputs.log_probs = call.write(log_probs)?;
        outputs.rendezvous = call.state("sample's rendezvous", rows * size_of::<u64>())?;
    }
    if let Some((count, log_probs, tokens)) = options.top {
        (outputs.top_log_probs, outputs.top_tokens) = (call.write(log_probs)?, call.write(tokens)?);
        outputs.top_count = count as u32;
    }
    let draws = ProcessedLaunch::plan(call, item, arguments)?;

    // More top tokens than a block can sort are left to a top-k of their own.
    if arguments.log_probs.top_count > MAX_BEST_TOKENS {
        let count = arguments.log_probs.top_count as usize;
        let values = call.scratch(rows * count * item.bytes)?;
        let (items, indices) = (plain.logits, arguments.log_probs.top_tokens);
        let buffers = TopKArguments { shape, items, values, indices, ..Default::default() };
        // SAFETY: the shape fits the logits, and both outputs hold `count` for each row.
        unsafe { launch_top_k(call, item, count.into(), buffers)? };
    }
    // SAFETY: the caller vouches for its buffers, and the state has a rendezvous for each row.
    unsafe {
        processing.start(call)?;
        cuts.iter().chain([&draws]).try_for_each(|launch| launch.start(call))
    }
}

/// A launch of `sample_with_options` that has all its memory.
pub(super) struct ProcessedLaunch {
    kernel: Kernel<ProcessedSampleArguments>,
    launch: Launch,
    arguments: ProcessedSampleArguments,
}

impl ProcessedLaunch {
    /// One that finds what each row's request keeps of it, and changes no slot.
    pub fn for_cuts(
        call: &mut Call,
        item: Type,
        plain: SampleArguments,
        processors: Processors,
        histories: HistoryTables,
    ) -> Result<Self> {
        let cuts = call.scratch(plain.shape.count as usize * size_of::<Cut>())?;
        let task = TASK_FIND_CUT;
        Self::plan(
            call,
            item,
            ProcessedSampleArguments { plain, processors, histories, cuts, task, ..Default::default() },
        )
    }

    /// With log-probabilities under the raw logits, each row gets a second team for those.
    fn plan(call: &mut Call, item: Type, mut arguments: ProcessedSampleArguments) -> Result<Self> {
        let kernel = call.kernel(kernels::sample_with_options(item))?;
        let mut size = Size::of(&arguments.plain.shape, item.bytes);
        size.rows <<= u32::from(arguments.log_probs.log_probs != 0 || arguments.log_probs.top_count > 0);
        let launch;
        (launch, arguments.plain.teams) = teams::plan(
            call,
            &kernel,
            (size, arguments.plain.shape.longest),
            arguments.task == TASK_DRAW_IN_SINGLE_PASS,
        )?;
        Ok(Self { kernel, launch, arguments })
    }

    pub fn cuts(&self) -> Address {
        self.arguments.cuts
    }

    /// # Safety
    ///
    /// As for [`launch_sample`], but that cuts need no tokens.
    pub unsafe fn start(&self, call: &Call) -> Result<()> {
        // SAFETY: as the caller promised.
        unsafe { call.launch(&self.kernel, self.launch, &self.arguments) }
    }
}
