//! What each request remembers of its tokens.

use std::collections::BTreeMap;

use cudarc::driver::result::memset_d8_async;

use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::*;
use crate::{Buffer, Error, Gpu, Result, Slots, kernels};

/// A request's tokens so far and its logit bias, for [`Gpu::set_history`].
///
/// ```
/// let history = warpkit::History::of_prompt(&[464, 3290]).bias(&[(50256, f32::NEG_INFINITY)]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct History<'a> {
    /// Only the repetition penalty counts these.
    pub prompt: &'a [u32],
    /// What the request has drawn already, if it is being resumed. Every penalty counts these.
    pub output: &'a [u32],
    /// Tokens, and what is added to their logits: a finite number, or −∞ to ban one. Repeats add up.
    pub bias: &'a [(u32, f32)],
}

impl<'a> History<'a> {
    /// A request that has drawn nothing yet.
    pub fn of_prompt(prompt: &'a [u32]) -> Self {
        Self { prompt, ..Self::default() }
    }

    /// Sets [`output`](#structfield.output).
    #[must_use]
    pub fn output(self, output: &'a [u32]) -> Self {
        Self { output, ..self }
    }

    /// Sets [`bias`](#structfield.bias).
    #[must_use]
    pub fn bias(self, bias: &'a [(u32, f32)]) -> Self {
        Self { bias, ..self }
    }

    pub(crate) fn check(&self, vocabulary: usize) -> Result<()> {
        let mut tokens = self.prompt.iter().chain(self.output).chain(self.bias.iter().map(|(token, _)| token));
        Error::check(tokens.all(|&token| (token as usize) < vocabulary), "a history's token", "in the vocabulary")?;
        Error::check(self.bias.iter().all(|&(_, bias)| bias < f32::INFINITY), "a logit bias", "a finite number or −∞")
    }

    fn records(&self) -> Vec<TokenRecord> {
        let mut records = BTreeMap::<u32, TokenRecord>::new();
        self.prompt.iter().for_each(|&token| records.entry(token).or_default().uses = USE_IN_PROMPT);
        self.output.iter().for_each(|&token| records.entry(token).or_default().uses += USE_IN_OUTPUT);
        self.bias.iter().for_each(|&(token, bias)| records.entry(token).or_default().bias += bias);
        records.into_iter().map(|(token, record)| TokenRecord { token, ..record }).collect()
    }
}

// SAFETY: a record is three 32-bit numbers, so it has no padding and any bits are valid.
unsafe impl bytemuck::Pod for TokenRecord {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for TokenRecord {}

/// The memory behind `HistoryTables`. Kernels index by what it holds, so it starts as empty histories and stays
/// consistent whichever launches are skipped.
#[derive(Debug)]
pub(super) struct Histories {
    pub vocabulary: usize,
    summaries: Buffer<[u8; size_of::<HistorySummary>()]>,
    records: Buffer<[u8; size_of::<TokenRecord>()]>,
    marks: Buffer<u32>,
    places: Buffer<u32>,
}

impl Histories {
    pub fn new(gpu: &Gpu, slots: usize, vocabulary: usize) -> Result<Self> {
        Error::check(vocabulary > 0, "the vocabulary", "at least 1")?;
        Error::check_limit("the vocabulary", vocabulary as u64, MAX_PROCESSED_ROW)?;
        Ok(Self {
            vocabulary,
            summaries: gpu.zeros(slots)?,
            records: gpu.uninit(slots.saturating_mul(vocabulary))?,
            marks: gpu.zeros(slots.saturating_mul(vocabulary.div_ceil(32)))?,
            places: gpu.uninit(slots.saturating_mul(vocabulary))?,
        })
    }

    pub fn tables<'a>(&'a mut self, call: &mut Call<'a>) -> Result<HistoryTables> {
        Ok(HistoryTables {
            summaries: call.write(&mut self.summaries)?,
            records: call.write(&mut self.records)?,
            marks: call.write(&mut self.marks)?,
            places: call.write(&mut self.places)?,
            vocabulary: self.vocabulary as u32,
            words: self.vocabulary.div_ceil(32) as u32,
        })
    }

    /// Leaves only `records`, which are in the vocabulary, in a slot's history.
    pub fn reset(
        &mut self,
        gpu: &Gpu,
        slot: usize,
        penalties: Option<Penalties>,
        records: &[TokenRecord],
    ) -> Result<()> {
        Error::check(slot < self.summaries.len(), "a slot's index", "less than the number of slots")?;
        // Marks that were cleared without the kernel would let the records outgrow their room.
        if gpu.diagnostics.skips_launches {
            return Ok(());
        }
        let uploaded = if records.is_empty() { None } else { Some(gpu.upload(records)?) };
        let mut call = gpu.call()?;
        let tables = self.tables(&mut call)?;
        let arguments = FillHistoryArguments {
            tables,
            records: uploaded.as_ref().map_or(Ok(0), |records| call.read(records))?,
            slot: slot as u64,
            count: records.len() as u32,
            sets_penalties: penalties.is_some().into(),
            penalties: penalties.unwrap_or_default(),
        };
        let kernel = call.kernel(kernels::fill_history())?;
        let bytes = tables.words as usize * size_of::<u32>();
        // SAFETY: each slot has this many bytes of marks.
        unsafe { memset_d8_async(tables.marks + (slot * bytes) as Address, 0, bytes, gpu.stream.cu_stream())? };
        // SAFETY: the slot and the records' tokens are within the tables.
        unsafe { call.launch(&kernel, Launch::new(records.len() as u64 / 256 + 1, 256), &arguments) }
    }
}

impl Gpu {
    /// Replaces the history of slot `index`, after the work that is already queued. This cannot be captured.
    ///
    /// [`set_slot`](Self::set_slot) empties the history, so call that first.
    pub fn set_history(&self, slots: &mut Slots, index: usize, history: &History) -> Result<()> {
        let lacking = Error::InvalidArgument { what: "the slots", expected: "from `slots_with_history`" };
        let histories = slots.histories.as_mut().ok_or(lacking)?;
        history.check(histories.vocabulary)?;
        histories.reset(self, index, None, &history.records())
    }
}
