//! Requests' sampling options, and the slots on the device that hold them.

use super::adjust::Extras;
use super::history::Histories;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, OCTAVES, Penalties, SetSlotArguments, Slot};
use crate::types::buffer::Read;
use crate::{Buffer, Error, Gpu, Readable, Result, Writable, kernels};

/// How one request picks its tokens: penalties, then temperature, then top-k, then top-p, then min-p.
///
/// Penalties need [slots with histories](Gpu::slots_with_history).
///
/// ```
/// let options = warpkit::Sampling::seeded(7).temperature(0.8).top_k(50).top_p(0.95);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Divides the positive logits, and multiplies the negative ones, of tokens in the prompt or the output. 1 is off.
    pub repetition_penalty: f32,
    /// Is taken from a token's logit once for each time that it is in the output.
    pub frequency_penalty: f32,
    /// Is taken from the logit of each token that is in the output.
    pub presence_penalty: f32,
    /// Divides the logits. 0 always picks the best token.
    pub temperature: f32,
    /// Keeps this many of the best tokens; the smaller index wins a tie. 0 keeps all.
    pub top_k: usize,
    /// Keeps the best tokens up to and including the one whose probability takes the sum to this. 1 keeps all.
    pub top_p: f32,
    /// Drops tokens whose probability is below this fraction of the best one's. 0 keeps all.
    pub min_p: f32,
    /// With the position, decides the random draw.
    pub seed: u64,
    /// How many tokens the request has drawn.
    pub position: u64,
}

impl Sampling {
    /// Draws from the whole distribution, at temperature 1.
    pub fn seeded(seed: u64) -> Self {
        Self {
            repetition_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            temperature: 1.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            seed,
            position: 0,
        }
    }

    /// Always picks the best token.
    pub fn greedy() -> Self {
        Self::seeded(0).temperature(0.0)
    }

    /// Sets [`repetition_penalty`](#structfield.repetition_penalty).
    #[must_use]
    pub fn repetition_penalty(self, repetition_penalty: f32) -> Self {
        Self { repetition_penalty, ..self }
    }

    /// Sets [`frequency_penalty`](#structfield.frequency_penalty).
    #[must_use]
    pub fn frequency_penalty(self, frequency_penalty: f32) -> Self {
        Self { frequency_penalty, ..self }
    }

    /// Sets [`presence_penalty`](#structfield.presence_penalty).
    #[must_use]
    pub fn presence_penalty(self, presence_penalty: f32) -> Self {
        Self { presence_penalty, ..self }
    }

    /// Sets [`temperature`](#structfield.temperature).
    #[must_use]
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Sets [`top_k`](#structfield.top_k).
    #[must_use]
    pub fn top_k(self, top_k: usize) -> Self {
        Self { top_k, ..self }
    }

    /// Sets [`top_p`](#structfield.top_p).
    #[must_use]
    pub fn top_p(self, top_p: f32) -> Self {
        Self { top_p, ..self }
    }

    /// Sets [`min_p`](#structfield.min_p).
    #[must_use]
    pub fn min_p(self, min_p: f32) -> Self {
        Self { min_p, ..self }
    }

    /// Sets [`position`](#structfield.position), to resume a request.
    #[must_use]
    pub fn position(self, position: u64) -> Self {
        Self { position, ..self }
    }

    pub(crate) fn penalties(&self) -> Result<Penalties> {
        let (repetition, frequency, presence) =
            (self.repetition_penalty, self.frequency_penalty, self.presence_penalty);
        Error::check(repetition > 0.0 && repetition.is_finite(), "repetition_penalty", "a finite number above 0")?;
        Error::check(frequency.is_finite(), "frequency_penalty", "a finite number")?;
        Error::check(presence.is_finite(), "presence_penalty", "a finite number")?;
        Ok(Penalties { repetition, frequency, presence })
    }

    /// A penalty with no history to work on would be ignored in silence.
    fn slot_without_history(&self) -> Result<Slot> {
        let is_off = (self.repetition_penalty, self.frequency_penalty, self.presence_penalty) == (1.0, 0.0, 0.0);
        Error::check(is_off, "a penalty", "off, unless the slots come from `slots_with_history`")?;
        self.slot()
    }

    pub(crate) fn slot(&self) -> Result<Slot> {
        Error::check((0.0..=f32::MAX).contains(&self.temperature), "temperature", "a finite number, 0 or more")?;
        Error::check((0.0..=1.0).contains(&self.top_p), "top_p", "from 0 to 1")?;
        Error::check((0.0..=1.0).contains(&self.min_p), "min_p", "from 0 to 1")?;
        Ok(Slot {
            seed: self.seed,
            position: self.position,
            scale: (std::f32::consts::LOG2_E / OCTAVES as f32 / self.temperature.abs()).max(f32::MIN_POSITIVE),
            top_p: self.top_p,
            max_gap: (-f64::from(self.min_p).log2() / f64::from(OCTAVES)) as f32,
            top_k: if self.temperature == 0.0 { 1 } else { self.top_k.try_into().unwrap_or(0) },
        })
    }
}

/// Each request's [`Sampling`], kept on the device so that requests can come and go under one captured graph.
#[derive(Debug)]
pub struct Slots {
    slots: Buffer<Slot>,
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
pub struct Batch<'a> {
    pub(super) slots: &'a mut Buffer<Slot>,
    pub(super) slot_of_row: Option<&'a dyn Read>,
    pub(super) extras: Extras<'a>,
}

/// These options need the logits whole or in [`rows`](crate::rows), not in segments.
impl<'a> Batch<'a> {
    /// Allows only the tokens whose bit is 1. The layout is xgrammar's: `[rows][ceil(vocabulary / 32)]`, lowest bit first.
    #[must_use]
    pub fn mask(mut self, mask: &'a impl Readable<i32>) -> Self {
        self.extras.mask = Some(mask);
        self
    }

    /// Also writes the log-probability of each row's token under the raw logits, or NaN if the row gives no token.
    #[must_use]
    pub fn log_probs(mut self, log_probs: &'a mut impl Writable<f32>) -> Self {
        self.extras.log_probs = Some(log_probs);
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
        self.extras.top = Some((count, log_probs, tokens));
        self
    }
}

impl<'a> From<&'a mut Slots> for Batch<'a> {
    fn from(slots: &'a mut Slots) -> Self {
        let extras = Extras { histories: slots.histories.as_mut(), ..Default::default() };
        Self { slots: &mut slots.slots, slot_of_row: None, extras }
    }
}

impl Gpu {
    /// Makes a slot for each of `requests`. This cannot be captured.
    pub fn slots(&self, requests: &[Sampling]) -> Result<Slots> {
        let slots: Vec<_> = requests.iter().map(Sampling::slot_without_history).collect::<Result<_>>()?;
        Ok(Slots { slots: self.upload(&slots)?, histories: None })
    }

    /// [`slots`](Self::slots) that each keep a [`History`](crate::History), for penalties and logit bias. The sampler adds
    /// the tokens that it draws.
    ///
    /// Each takes a little over 16 bytes for each token of the vocabulary, and no history is too long for it.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, History, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[3.0f32, 2.0, 1.0])?;
    /// let mut slots = gpu.slots_with_history(&[Sampling::greedy().repetition_penalty(2.0)], 3)?;
    /// gpu.set_history(&mut slots, 0, &History::of_prompt(&[0]))?;
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [1]);
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn slots_with_history(&self, requests: &[Sampling], vocabulary: usize) -> Result<Slots> {
        let slots = self.upload(&requests.iter().map(Sampling::slot).collect::<Result<Vec<_>>>()?)?;
        let mut histories = Histories::new(self, requests.len(), vocabulary)?;
        for (index, request) in requests.iter().enumerate() {
            histories.reset(self, index, Some(request.penalties()?), &[])?;
        }
        Ok(Slots { slots, histories: Some(histories) })
    }

    /// Puts a new request in slot `index`, after the work that is already queued. Its history starts empty.
    pub fn set_slot(&self, slots: &mut Slots, index: usize, request: &Sampling) -> Result<()> {
        Error::check(index < slots.len(), "a slot's index", "less than the number of slots")?;
        let slot = if slots.histories.is_some() { request.slot() } else { request.slot_without_history() }?;
        if let Some(histories) = &mut slots.histories {
            histories.reset(self, index, Some(request.penalties()?), &[])?;
        }
        let mut call = self.call()?;
        let destination = call.write(&mut slots.slots)? + (index * size_of::<Slot>()) as Address;
        let kernel = call.kernel(kernels::sample_set_slot())?;
        // SAFETY: the destination is one of the slots.
        unsafe { call.launch(&kernel, Launch::new(1, 1), &SetSlotArguments { destination, slot }) }
    }
}
