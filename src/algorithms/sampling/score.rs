//! The log-probabilities and ranks of given tokens.

use crate::algorithms::common::sizes::Widths;
use crate::algorithms::reduce::strategy::Strategy;
use crate::runtime::abi::{MAX_RANKED_ROW, MonoidArguments, SCORE_TOTAL_BYTES, ScoreArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Error, Float, Gpu, Input, Readable, Result, Writable, kernels};

/// What [`Gpu::score_tokens`] returns, for each row.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The token's log-probability. It is NaN if the row has no such token, holds a NaN or +∞, or is all −∞.
    pub log_probs: Buffer<f32>,
    /// Its place from 0 in the order of [`top_k`](Gpu::top_k), where the smaller index wins a tie. It is
    /// [`Index::NONE`](crate::Index::NONE) beside a NaN.
    pub ranks: Buffer<u32>,
}

impl Gpu {
    /// The log-probability and the rank of one given token in each row of logits, in one read: the scores of a prompt.
    /// For a padded vocabulary, pass [`strided_rows`](crate::strided_rows).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (logits, tokens) = (gpu.upload(&[3f32, 3.0, 0.0, 1.0])?, gpu.upload(&[1, 1])?);
    /// let scores = gpu.score_tokens(rows(&logits, 2), &tokens)?;
    /// assert_eq!(gpu.download(&scores.ranks)?, [1, 0]);
    /// assert!((gpu.download(&scores.log_probs)?[0] - 0.5f32.ln()).abs() < 1e-6);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] unless the logits are whole or in equal rows.
    /// - [`Error::WrongLength`] unless there is a token for each row.
    /// - [`Error::TooLarge`] for a row of more than 2³¹ logits.
    /// - [Those of any call](crate#errors).
    #[doc(alias = "prompt_logprobs")]
    pub fn score_tokens<T: Float>(&self, logits: impl Input<T>, tokens: &impl Readable<u32>) -> Result<Scores> {
        let mut scores = Scores { log_probs: self.uninit(tokens.items())?, ranks: self.uninit(tokens.items())? };
        self.score_tokens_into(logits, tokens, &mut scores.log_probs, &mut scores.ranks).map(|()| scores)
    }

    /// [`score_tokens`](Self::score_tokens) into buffers of one item for each row.
    pub fn score_tokens_into<T: Float>(
        &self,
        logits: impl Input<T>,
        tokens: &impl Readable<u32>,
        log_probs: &mut impl Writable<f32>,
        ranks: &mut impl Writable<u32>,
    ) -> Result<()> {
        score(self, T::TYPE, logits.parts(), tokens, [log_probs, ranks])
    }
}

fn score(
    gpu: &Gpu,
    item: Type,
    (logits, segmentation): (&dyn Read, Segmentation),
    tokens: &dyn Read,
    [log_probs, ranks]: [&mut dyn Write; 2],
) -> Result<()> {
    segmentation.check_equal_rows("the logits to score by")?;
    let mut call = gpu.call()?;
    let shape = call.shape(segmentation, logits.items())?;
    Error::check_limit("a row's length", shape.longest, MAX_RANKED_ROW)?;
    for (what, len) in [("tokens", tokens.items()), ("log_probs", log_probs.items()), ("ranks", ranks.items())] {
        Error::check_length(what, len, shape.count as usize)?;
    }
    if shape.count == 0 {
        return Ok(());
    }
    let (items, results) = (call.read(logits)?, call.write(log_probs)?);
    let (tokens, ranks) = (call.read(tokens)?, call.write(ranks)?);
    let kernel = call.kernel(kernels::score_tokens(item))?;
    let widths = Widths { item: item.bytes, total: SCORE_TOTAL_BYTES as usize };
    let (launch, plan) = Strategy::Rows.plan(&mut call, &kernel, shape, widths)?;
    let monoid = MonoidArguments { plan, items, results, ..Default::default() };
    // SAFETY: the shape fits the logits, the other buffers have an item for each row, and the kernel checks the tokens.
    unsafe { call.launch(&kernel, launch, &ScoreArguments { monoid, tokens, ranks }) }
}
