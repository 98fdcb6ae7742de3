//! The slots that hold requests on the device, and the batch that one step makes of them.

use super::batch_options::BatchOptions;
use super::history_tables::{Histories, tables_of};
use super::processors::LogitsProcessors;
use crate::call::Call;
use crate::runtime::abi::{SampleArguments, Slot};
use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Buffer, Error, Readable, Result, Writable};

/// Each request's [`Sampling`](crate::Sampling), kept on the device so that requests can come and go under one captured
/// graph.
#[derive(Debug)]
pub struct Slots {
    pub(super) slots: Buffer<Slot>,
    pub(super) histories: Option<Histories>,
}

// SAFETY: a slot is two `u64` and then four 32-bit numbers, so it has no padding and any bits are valid.
unsafe impl bytemuck::Pod for Slot {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for Slot {}

impl Slots {
    /// The number of slots.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether there are no slots.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Gives row `i` the slot `slot_of_row[i]`. A row is idle if that is [`Index::NONE`](crate::Index::NONE), or
    /// otherwise no slot.
    ///
    /// Rows that share a slot take successive positions, in no fixed order, and see the same history.
    pub fn mapped<'a>(&'a mut self, slot_of_row: &'a impl Readable<u32>) -> Batch<'a> {
        Batch { slot_of_row: Some(slot_of_row), ..self.into() }
    }

    /// Gives row `i` slot `i`, as `&mut slots` does, in a form that takes more options.
    pub fn in_order(&mut self) -> Batch<'_> {
        self.into()
    }
}

/// The slots that one sampling step uses: `&mut slots` if row `i` has slot `i`, or else [`Slots::mapped`].
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, Sampling};
///
/// let gpu = Gpu::new(0)?;
/// let (logits, mask) = (gpu.upload(&[0.0f32, 0.0])?, gpu.upload(&[0b10])?);
/// let (mut slots, mut log_probs) = (gpu.slots(&[Sampling::new(7)])?, gpu.zeros(1)?);
/// let tokens = gpu.sample(&logits, slots.in_order().mask(&mask).log_probs(&mut log_probs))?;
/// assert_eq!(gpu.download(&tokens)?, [1]);
/// // The log-probability is that of the raw logits, before the mask.
/// assert!((gpu.download(&log_probs)?[0] - 0.5f32.ln()).abs() < 1e-6);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub struct Batch<'a> {
    pub(super) slots: &'a mut Buffer<Slot>,
    pub(super) slot_of_row: Option<&'a dyn Read>,
    pub(super) options: BatchOptions<'a>,
    vocabulary: Option<usize>,
}

/// The kernels' arguments for a batch's slots, its processors, and the options that are left.
pub(crate) type BoundBatch<'a> = (SampleArguments, LogitsProcessors, BatchOptions<'a>);

impl Batch<'_> {
    /// Declares that every request of the batch [needs a single pass](crate::Sampling::is_single_pass) over its row. That
    /// allows a leaner kernel, whose blocks need not all run at once.
    ///
    /// A row whose request needs more gives [`Index::NONE`](crate::Index::NONE), and its slot does not advance.
    #[must_use]
    pub fn single_pass(mut self) -> Self {
        self.options.is_single_pass = true;
        self
    }
}

/// These options need the logits whole or in [`rows`](crate::rows), not in segments.
impl<'a> Batch<'a> {
    /// Allows only the tokens whose bit is 1. The layout is xgrammar's: `[rows][ceil(vocabulary / 32)]`, lowest bit
    /// first.
    #[must_use]
    pub fn mask(mut self, mask: &'a impl Readable<i32>) -> Self {
        self.options.mask = Some(mask);
        self
    }

    /// Says that only each row's first `tokens` logits are tokens, as when a model pads its vocabulary to a round size.
    ///
    /// The padding is not read: it is never drawn, and has no part in log-probabilities. The mask and the slots'
    /// histories must be made for `tokens` too.
    #[must_use]
    pub fn vocabulary(mut self, tokens: usize) -> Self {
        self.vocabulary = Some(tokens);
        self
    }

    /// Also writes the log-probability of each row's token under the raw logits, or NaN if the row gives no token.
    #[must_use]
    pub fn log_probs(mut self, log_probs: &'a mut impl Writable<f32>) -> Self {
        self.options.log_probs = Some(log_probs);
        self
    }

    /// Also writes the log-probability that each row's token was drawn with: after the logits processors, the temperature
    /// and the cuts. It is NaN if the row gives no token. This takes a launch more, which reads the logits too.
    #[must_use]
    pub fn processed_log_probs(mut self, log_probs: &'a mut impl Writable<f32>) -> Self {
        self.options.processed_log_probs = Some(log_probs);
        self
    }

    /// Also writes each row's `count` likeliest tokens under the raw logits, best first, and their log-probabilities.
    #[must_use]
    pub fn top_log_probs(
        mut self,
        count: usize,
        log_probs: &'a mut impl Writable<f32>,
        tokens: &'a mut impl Writable<u32>,
    ) -> Self {
        self.options.top = Some((count, log_probs, tokens));
        self
    }

    /// Holds the slots and the processors for a call.
    pub(crate) fn bind<'c>(self, call: &mut Call<'c>) -> Result<BoundBatch<'a>>
    where
        'a: 'c,
    {
        let mut options = self.options;
        let arguments = SampleArguments {
            slot_count: self.slots.len() as u64,
            slots: call.write(self.slots)?,
            slot_of_row: self.slot_of_row.map_or(Ok(0), |map| call.read(map))?,
            ..Default::default()
        };
        let processors = LogitsProcessors {
            mask: options.mask.take().map_or(Ok(0), |mask| call.read(mask))?,
            histories: tables_of(options.histories.take(), call)?,
            ..Default::default()
        };
        Ok((arguments, processors, options))
    }

    /// Checks the batch against so many rows of a vocabulary that is split among ranks.
    pub(crate) fn check_split(&self, rows: usize, vocabulary: usize) -> Result<()> {
        Error::check_length("the batch's vocabulary", self.vocabulary.unwrap_or(vocabulary), vocabulary)?;
        self.options.check(Segmentation::Whole, rows, vocabulary)?;
        self.check_map(rows)
    }

    /// Checks that each of so many requests can have a slot.
    pub(super) fn check_map(&self, requests: usize) -> Result<()> {
        match self.slot_of_row {
            Some(map) => Error::check_length("the map from rows to slots", map.items(), requests),
            None => Error::check_limit(
                "the number of rows, each with its own slot,",
                requests as u64,
                self.slots.len() as u64,
            ),
        }
    }

    /// The rows that `segmentation` makes of `len` logits, cut to the vocabulary.
    pub(super) fn without_padding<'s>(&self, segmentation: Segmentation<'s>, len: usize) -> Result<Segmentation<'s>> {
        let Some(tokens) = self.vocabulary else { return Ok(segmentation) };
        segmentation.count(len)?;
        Error::check(tokens > 0, "the vocabulary", "at least 1")?;
        Error::check_limit("the vocabulary", tokens as u64, segmentation.longest(len) as u64)?;
        if let Some(histories) = &self.options.histories {
            Error::check_length("the histories' vocabulary", histories.vocabulary, tokens)?;
        }
        segmentation.check_equal_rows("logits with a vocabulary")?;
        let stride = if let Segmentation::Rows { stride, .. } = segmentation { stride } else { len };
        Ok(Segmentation::Rows { columns: tokens, stride })
    }
}

impl<'a> From<&'a mut Slots> for Batch<'a> {
    fn from(slots: &'a mut Slots) -> Self {
        let options = BatchOptions { histories: slots.histories.as_mut(), ..Default::default() };
        Self { slots: &mut slots.slots, slot_of_row: None, options, vocabulary: None }
    }
}
