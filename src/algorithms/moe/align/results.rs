//! The results of an alignment.

use super::options::Alignment;
use crate::{Buffer, Gpu, Result};

/// Routes in the order of their experts, as the grouped matrix products of vLLM and SGLang read them.
///
/// A *route* is one of a token's k choices, and route `r` belongs to token `r / k`. A *place* is a row of the experts'
/// input. Every item of every buffer is written. Read as `i32`, [`Index::NONE`](crate::Index::NONE) is −1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aligned<B = Buffer<u32>> {
    /// The route at each of the [`capacity`](Alignment::capacity)'s places. An expert's are in rising order. Padding
    /// holds the number of routes. vLLM calls it `sorted_token_ids`.
    pub routes: B,
    /// The expert of each block of places, and `NONE` from the total on. vLLM's `expert_ids`.
    pub block_experts: B,
    /// Each expert's first place, and then the total.
    pub offsets: B,
    /// One item: the places in use, padding included. vLLM's `num_tokens_post_padded`.
    pub total: B,
    /// Each route's place, or `NONE` if it was dropped: the inverse of `routes`.
    pub places: B,
}

impl<B> Aligned<B> {
    /// Gathers buffers of your own, in the order of the fields.
    pub fn new(routes: B, block_experts: B, offsets: B, total: B, places: B) -> Self {
        Self { routes, block_experts, offsets, total, places }
    }

    /// Calls `make` with the length of each buffer.
    fn with_lengths(routes: usize, alignment: Alignment, make: impl Fn(usize) -> Result<B>) -> Result<Self> {
        let capacity = alignment.capacity(routes)?;
        let blocks = capacity / alignment.block_size;
        Ok(Self::new(make(capacity)?, make(blocks)?, make(alignment.experts + 1)?, make(1)?, make(routes)?))
    }
}

impl Aligned {
    /// Buffers of zeros, of the lengths that so many routes need.
    ///
    /// # Errors
    ///
    /// Those of [`Alignment::capacity`] and of [`Gpu::zeros`].
    pub fn zeros(gpu: &Gpu, routes: usize, alignment: Alignment) -> Result<Self> {
        Self::with_lengths(routes, alignment, |len| gpu.zeros(len))
    }

    pub(super) fn uninit(gpu: &Gpu, routes: usize, alignment: Alignment) -> Result<Self> {
        Self::with_lengths(routes, alignment, |len| gpu.uninit(len))
    }
}
