//! The plan of a sampling step, and its checks.

use std::marker::PhantomData;

use super::chunks::Chunks;
use super::launch::Step;
use super::options::SampleOptions;
use crate::algorithms::ranks::Group;
use crate::algorithms::ranks::shard::{Kind, Split};
use crate::runtime::abi::MAX_PROCESSED_ROW;
use crate::{Batch, Error, Float, Input, Result, Writable};

const MAX_ROWS: u64 = 1 << 20;

/// From [`Group::plan_sample`].
#[derive(Debug)]
pub struct SamplePlan<T> {
    split: Split,
    options: SampleOptions,
    chunks: Chunks,
    item: PhantomData<T>,
}

impl Group {
    /// Plans [`Gpu::sample`](crate::Gpu::sample) of `rows` rows, of which this rank holds `columns` tokens' logits.
    ///
    /// A run gives every rank **the very tokens that one card would draw**, with no gather of the logits.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if no rank has a token.
    /// - [`Error::TooLarge`] for over 2²⁰ rows, 2³¹ tokens or more, or more top tokens than there are.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_sample<T: Float>(&self, rows: usize, columns: usize, options: SampleOptions) -> Result<SamplePlan<T>> {
        Error::check_limit("the number of rows", rows as u64, MAX_ROWS)?;
        Split::check_results(rows, options.top_count)?;
        let split = Split::agree(self, Kind::Sample, T::TYPE, [rows, columns], &options.terms())?;
        let vocabulary = split.whole_columns();
        Error::check(vocabulary > 0, "the vocabulary", "at least 1")?;
        Error::check_limit("the vocabulary", vocabulary, MAX_PROCESSED_ROW)?;
        Error::check_limit("the number of top tokens", options.top_count as u64, vocabulary)?;
        let options = SampleOptions { largest_k: options.largest_k.min(vocabulary as usize), ..options };
        Ok(SamplePlan { chunks: self.together(|| Chunks::new(&split))?, split, options, item: PhantomData })
    }
}

impl<T: Float> SamplePlan<T> {
    /// Writes a token for each row. The shard may have padding between its rows.
    ///
    /// Every rank passes its own copy of the same slots, map and mask, which are for the whole vocabulary. Rows that share
    /// a slot take its positions in their order. A request that the plan does not [allow](SampleOptions::allow) gives
    /// [`Index::NONE`](crate::Index::NONE), and its slot does not advance.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for processors or log-probabilities that the plan does not allow.
    /// - Those of [`Gpu::sample`](crate::Gpu::sample), and [those of any plan](crate::ranks#errors).
    pub fn run<'a>(
        &self,
        shard: impl Input<T>,
        batch: impl Into<Batch<'a>>,
        tokens: &mut impl Writable<u32>,
    ) -> Result<()> {
        let (Self { split, options, chunks, .. }, batch) = (self, batch.into());
        batch.check_split(split.rows, split.whole_columns() as usize)?;
        let mut call = split.group.gpu().call()?;
        let shard = split.read(&mut call, &shard)?;
        let tokens = split.write::<u32>(&mut call, "tokens", tokens, split.rows)?;
        let (slots, processors, wanted) = batch.bind(&mut call)?;

        Error::check(options.has_processors || processors.is_empty(), "a mask or a history", "allowed by the plan")?;
        let has_log_probs = wanted.log_probs.is_some() || wanted.top.is_some();
        Error::check(options.has_log_probs || !has_log_probs, "log-probabilities", "allowed by the plan")?;
        let is_as_planned = wanted.top.as_ref().is_none_or(|(count, ..)| *count == options.top_count);
        Error::check(is_as_planned, "the number of top tokens", "that of the plan")?;

        let step = Step::new(split, options, chunks, &mut call, (slots, processors, wanted), &tokens)?;
        // SAFETY: all the lengths are checked above, and the call holds the buffers.
        split.group.together(|| if split.rows == 0 { Ok(()) } else { unsafe { step.run(&mut call, &shard) } })
    }
}
