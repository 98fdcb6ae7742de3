//! One request's sampling options.

use crate::runtime::abi::{BY_INDEX, MAX_RANKED_ROW, OCTAVES, Penalties, SINGLE_PASS_TOP_K, Slot};
use crate::{Error, Result};

/// How a request's random numbers become a token. The orders keep the same tokens with the same probabilities, but a seed
/// draws different ones in each. Neither will ever change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DrawOrder {
    /// Lays the tokens end to end by index, which takes one read of the row and is the faster. With a top-k it draws the
    /// same tokens as `Rank`.
    Index,
    /// Lays them end to end best first. Without a top-k, that takes up to three reads.
    Rank,
}

/// How one request picks its tokens: penalties, then temperature, then top-k, then top-p, then min-p.
///
/// These steps are often called logits processors. Penalties need
/// [slots with histories](crate::Gpu::slots_with_history).
///
/// ```
/// let options = warpkit::Sampling::new(7).temperature(0.8).top_k(50).top_p(0.95);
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
    /// How the random draw becomes a token.
    pub order: DrawOrder,
}

impl Sampling {
    /// Draws from the whole distribution, at temperature 1.
    pub fn new(seed: u64) -> Self {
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
            order: DrawOrder::Index,
        }
    }

    /// [`new`](Self::new) in [rank order](DrawOrder::Rank), which is slower without a top-k. Use it to reproduce tokens that
    /// were drawn so.
    pub fn seeded(seed: u64) -> Self {
        Self::new(seed).order(DrawOrder::Rank)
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

    /// Sets [`order`](#structfield.order).
    #[must_use]
    pub fn order(self, order: DrawOrder) -> Self {
        Self { order, ..self }
    }

    /// Whether the request can be in a [`single_pass`](crate::Batch::single_pass) batch: it is greedy, has a top-k of up to
    /// 256, or is in [index order](DrawOrder::Index) without top-k, top-p and min-p.
    pub fn is_single_pass(&self) -> bool {
        self.slot().is_ok_and(|slot| match slot.top_k {
            BY_INDEX => slot.top_p == 1.0 && slot.max_gap >= 1.0,
            top_k => (1..=SINGLE_PASS_TOP_K).contains(&top_k),
        })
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
    pub(super) fn slot_without_history(&self) -> Result<Slot> {
        let is_off = (self.repetition_penalty, self.frequency_penalty, self.presence_penalty) == (1.0, 0.0, 0.0);
        Error::check(is_off, "a penalty", "off, unless the slots come from `slots_with_history`")?;
        self.slot()
    }

    /// The request as the kernels take it. They measure a token by its logit gap: how far its logit is below the best
    /// one, on a scale where a gap of 1 makes it 2^`OCTAVES` times less likely.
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
            top_k: match (self.top_k, self.order) {
                _ if self.temperature == 0.0 => 1,
                (0, DrawOrder::Index) => BY_INDEX,
                (top_k, _) => top_k.min(MAX_RANKED_ROW as usize) as u32,
            },
        })
    }
}
