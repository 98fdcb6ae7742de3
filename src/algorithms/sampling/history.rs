//! What each request remembers of its tokens.

use crate::{Error, Index, Result};

/// A request's tokens so far, its logit bias and its stop tokens, for [`Gpu::set_history`](crate::Gpu::set_history).
///
/// ```
/// let history = warpkit::History::of_prompt(&[464, 3290]).bias(&[(50256, f32::NEG_INFINITY)]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct History<'a> {
    /// Only the repetition penalty counts these. Ids outside the vocabulary, such as an image's placeholders, are
    /// ignored.
    pub prompt: &'a [u32],
    /// What the request has drawn already, if it is being resumed. Every penalty counts these. [`Index::NONE`],
    /// from a step that gave no token, is ignored.
    pub output: &'a [u32],
    /// Tokens, and what is added to their logits: a finite number, or −∞ to ban one whatever its logit. Repeats
    /// add up.
    pub bias: &'a [(u32, f32)],
    /// The tokens that end the request. [`Gpu::verify`](crate::Gpu::verify) accepts nothing after one. Retiring the
    /// request is left to the caller.
    pub stop: &'a [u32],
    /// The stop tokens are banned until the output has this many tokens. It is at most 2³¹ − 1.
    pub min_tokens: usize,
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

    /// Sets [`stop`](#structfield.stop).
    #[must_use]
    pub fn stop(self, stop: &'a [u32]) -> Self {
        Self { stop, ..self }
    }

    /// Sets [`min_tokens`](#structfield.min_tokens).
    #[must_use]
    pub fn min_tokens(self, min_tokens: usize) -> Self {
        Self { min_tokens, ..self }
    }

    /// How many more tokens the output needs before it may stop.
    pub(crate) fn owed(&self) -> usize {
        self.min_tokens.saturating_sub(self.drawn().count())
    }

    pub(crate) fn check(&self, vocabulary: usize) -> Result<()> {
        let mut tokens = self.drawn().chain(self.bias.iter().map(|&(token, _)| token));
        let are_known = tokens.all(|token| (token as usize) < vocabulary);
        Error::check(are_known, "a token of a history's output or bias", "in the vocabulary")?;
        Error::check(
            self.stop.iter().all(|&token| (token as usize) < vocabulary),
            "a stop token",
            "in the vocabulary",
        )?;
        Error::check_limit("min_tokens", self.min_tokens as u64, i32::MAX as u64)?;
        Error::check(self.bias.iter().all(|&(_, bias)| bias < f32::INFINITY), "a logit bias", "a finite number or −∞")
    }

    pub(super) fn drawn(&self) -> impl Iterator<Item = u32> {
        self.output.iter().copied().filter(|&token| token != u32::NONE)
    }
}
