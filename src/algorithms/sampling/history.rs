//! What each request remembers of its tokens.

use std::collections::BTreeMap;

use crate::runtime::abi::{TokenRecord, USE_IN_OUTPUT, USE_IN_PROMPT};
use crate::{Error, Result};

/// A request's tokens so far and its logit bias, for [`Gpu::set_history`](crate::Gpu::set_history).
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

    /// One record for each distinct token.
    pub(super) fn records(&self) -> Vec<TokenRecord> {
        let mut records = BTreeMap::<u32, TokenRecord>::new();
        self.prompt.iter().for_each(|&token| records.entry(token).or_default().uses = USE_IN_PROMPT);
        self.output.iter().for_each(|&token| records.entry(token).or_default().uses += USE_IN_OUTPUT);
        self.bias.iter().for_each(|&(token, bias)| records.entry(token).or_default().bias += bias);
        records.into_iter().map(|(token, record)| TokenRecord { token, ..record }).collect()
    }
}
