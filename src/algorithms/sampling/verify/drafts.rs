//! The draft tokens of a batch.

use std::fmt;

use crate::call::Call;
use crate::runtime::abi::{DraftTrees, MAX_DRAFT_NODES};
use crate::types::buffer::Read;
use crate::types::element::Type;
use crate::{Error, Float, Readable, Result};

/// The tokens that a draft model has guessed for each request, for [`Gpu::verify`](crate::Gpu::verify). They make a
/// chain, or with [`parents`](Self::parents) a tree.
#[derive(Clone, Copy)]
pub struct Drafts<'a> {
    tokens: &'a dyn Read,
    per_request: usize,
    lengths: Option<&'a dyn Read>,
    parents: Option<&'a dyn Read>,
    pub(super) distribution: Option<Distribution<'a>>,
}

/// What the drafts were drawn from: a row for each.
#[derive(Clone, Copy)]
pub(super) struct Distribution<'a> {
    pub rows: &'a dyn Read,
    /// The type of its logits, or none if it has probabilities.
    pub logits: Option<Type>,
}

impl<'a> Drafts<'a> {
    /// The tokens are `[requests][per_request]`, and `per_request` is at most 255. One that is outside the vocabulary is
    /// never accepted.
    pub fn new(tokens: &'a impl Readable<u32>, per_request: usize) -> Self {
        Self { tokens, per_request, lengths: None, parents: None, distribution: None }
    }

    /// Request `i` has only its first `lengths[i]` drafts, or all if that is more. No token is drawn from the others' rows.
    #[must_use]
    pub fn lengths(self, lengths: &'a impl Readable<u32>) -> Self {
        Self { lengths: Some(lengths), ..self }
    }

    /// For each draft, the place among its request's of the one that it follows, or −1 if it follows the text so far.
    /// Any other number than −1 or an earlier place makes that request's tree malformed.
    #[must_use]
    pub fn parents(self, parents: &'a impl Readable<i32>) -> Self {
        Self { parents: Some(parents), ..self }
    }

    /// Verifies chains by rejection sampling, given the probabilities that each draft was drawn with. They are
    /// `[requests][per_request][vocabulary]`, and those rows may be padded alike.
    ///
    /// That accepts more of the drafts that were sampled. The tokens then follow the target model's distribution exactly,
    /// but are not the ones that [`sample`](crate::Gpu::sample) would draw.
    #[must_use]
    pub fn probabilities(self, probabilities: &'a impl Readable<f32>) -> Self {
        Self { distribution: Some(Distribution { rows: probabilities, logits: None }), ..self }
    }

    /// The same, given the draft model's logits, which must be of the target's type. Each draft must have been drawn
    /// from its row under its request's temperature, top-k, top-p and min-p, with no history or mask.
    #[must_use]
    pub fn logits<T: Float>(self, logits: &'a impl Readable<T>) -> Self {
        Self { distribution: Some(Distribution { rows: logits, logits: Some(T::TYPE) }), ..self }
    }

    /// Checks the distribution, if there is one, against the target's logits. Returns how far apart its rows are.
    pub(super) fn distribution_stride(&self, item: Type, vocabulary: usize) -> Result<usize> {
        let Some(Distribution { rows, logits }) = self.distribution else { return Ok(0) };
        Error::check(self.parents.is_none(), "drafts with probabilities or logits", "a chain, with no parents")?;
        Error::check(logits.is_none_or(|logits| logits == item), "the drafts' logits", "of the target's type")?;
        let drafts = self.tokens.items();
        let stride = rows.items().checked_div(drafts).unwrap_or(0).max(vocabulary);
        Error::check_length("the drafts' probabilities or logits", rows.items(), drafts * stride).map(|()| stride)
    }

    /// How many requests so many rows of logits are for.
    pub(super) fn requests(&self, rows: usize) -> Result<usize> {
        Error::check_limit(
            "the number of drafts for a request",
            self.per_request as u64,
            (MAX_DRAFT_NODES - 1).into(),
        )?;
        Error::check_limit("the number of rows", rows as u64, i32::MAX as u64)?;
        let nodes = self.per_request + 1;
        Error::check(rows.is_multiple_of(nodes), "the rows of logits", "one more than the drafts, for each request")?;
        let (requests, drafts) = (rows / nodes, rows / nodes * self.per_request);
        Error::check_length("the drafts", self.tokens.items(), drafts)?;
        Error::check_length("the drafts' lengths", self.lengths.map_or(requests, Read::items), requests)?;
        Error::check_length("the drafts' parents", self.parents.map_or(drafts, Read::items), drafts).map(|()| requests)
    }

    pub(super) fn trees(self, call: &mut Call<'a>) -> Result<DraftTrees> {
        Ok(DraftTrees {
            tokens: call.read(self.tokens)?,
            lengths: self.lengths.map_or(Ok(0), |lengths| call.read(lengths))?,
            parents: self.parents.map_or(Ok(0), |parents| call.read(parents))?,
            nodes: self.per_request as u32 + 1,
        })
    }
}

impl fmt::Debug for Drafts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drafts").field("per_request", &self.per_request).finish_non_exhaustive()
    }
}
