//! What each request remembers of its tokens.

use std::collections::BTreeMap;

use crate::runtime::abi::{TokenRecord, USE_IN_OUTPUT, USE_IN_PROMPT};
use crate::{Error, Index, Result};

/// A request's tokens so far and its logit bias, for [`Gpu::set_history`](crate::Gpu::set_history).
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
        let mut tokens = self.drawn().chain(self.bias.iter().map(|&(token, _)| token));
        let are_known = tokens.all(|token| (token as usize) < vocabulary);
        Error::check(are_known, "a token of a history's output or bias", "in the vocabulary")?;
        Error::check(self.bias.iter().all(|&(_, bias)| bias < f32::INFINITY), "a logit bias", "a finite number or −∞")
    }

    fn drawn(&self) -> impl Iterator<Item = u32> {
        self.output.iter().copied().filter(|&token| token != u32::NONE)
    }

    /// One record for each distinct token of the vocabulary.
    pub(super) fn records(&self, vocabulary: usize) -> Vec<TokenRecord> {
        let mut records = BTreeMap::<u32, TokenRecord>::new();
        for &token in self.prompt.iter().filter(|&&token| (token as usize) < vocabulary) {
            records.entry(token).or_default().uses = USE_IN_PROMPT;
        }
        self.drawn().for_each(|token| records.entry(token).or_default().uses += USE_IN_OUTPUT);
        for &(token, bias) in self.bias {
            // The sum so far may have overflowed to +∞, and a ban must still hold.
            let sum = &mut records.entry(token).or_default().bias;
            *sum = if bias == f32::NEG_INFINITY { bias } else { *sum + bias };
        }
        records.into_iter().map(|(token, record)| TokenRecord { token, ..record }).collect()
    }
}
