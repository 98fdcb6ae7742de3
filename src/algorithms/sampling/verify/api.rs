//! The public forms of verification.

use super::drafts::Drafts;
use super::launch::verify;
use crate::{Batch, Buffer, Float, Gpu, Input, Result, Writable};

/// What [`Gpu::verify`] returns. The tokens and their rows are `[requests][drafts + 1]`, padded with
/// [`Index::NONE`](crate::Index::NONE).
#[derive(Debug)]
#[non_exhaustive]
pub struct Verified {
    /// Each request's new tokens: the drafts that were accepted, and as a rule one more.
    pub tokens: Buffer<u32>,
    /// The row of logits that each was drawn from, among all the batch's. These are the positions whose keys and values to
    /// keep, and the indices by which to [`gather`](Gpu::gather) log-probabilities.
    pub rows: Buffer<u32>,
    /// How many tokens each request got. It is [`Index::NONE`](crate::Index::NONE) for a malformed tree, and for all but
    /// one of the requests that share a slot. Such a request changes nothing.
    pub counts: Buffer<u32>,
}

impl Gpu {
    /// One step of speculative decoding. Each request gets **the very tokens that [`sample`](Self::sample) would give it**
    /// from the same logits, one step at a time, for as long as those are its drafts. Only they reach its history and its
    /// position.
    ///
    /// A request has one more row of the target model's logits than it has room for drafts: first the row for its next
    /// token, and then the row that follows each draft. The batch's map has a slot for each request. Its mask and its
    /// log-probabilities go by row.
    ///
    /// Acceptance ends with a [stop token](crate::History::stop), or before a row that gives no token. An idle request
    /// gets none.
    ///
    /// With the drafts' [`probabilities`](Drafts::probabilities) or [`logits`](Drafts::logits), it does rejection sampling
    /// instead.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::sampling::Drafts;
    /// use warpkit::{Gpu, Index, Sampling, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut slots = gpu.slots(&[Sampling::greedy()])?;
    /// // The target model wants token 1 and then token 0, so it accepts only the first of these.
    /// let drafts = gpu.upload(&[1, 1])?;
    /// let logits = gpu.upload(&[0f32, 9.0, 9.0, 0.0, 9.0, 0.0])?;
    /// let verified = gpu.verify(rows(&logits, 2), &mut slots, Drafts::new(&drafts, 2))?;
    /// assert_eq!(gpu.download(&verified.tokens)?, [1, 0, u32::NONE]);
    /// assert_eq!(gpu.download(&verified.counts)?, [2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] unless the logits are in equal rows, which divide among the requests; or for
    ///   rejection sampling with parents, with log-probabilities, or with logits of another type.
    /// - [`Error::WrongLength`] if the drafts, their lengths, their parents or their distribution do not fit those requests.
    /// - [`Error::TooLarge`] for more than 255 drafts for each request.
    /// - Those of [`sample`](Self::sample).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    #[doc(alias = "speculative")]
    pub fn verify<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        batch: impl Into<Batch<'a>>,
        drafts: Drafts,
    ) -> Result<Verified> {
        let (items, segmentation) = logits.parts();
        let rows = segmentation.count(items.items())?;
        let counts = self.uninit(drafts.requests(rows)?)?;
        let mut all = Verified { tokens: self.uninit(rows)?, rows: self.uninit(rows)?, counts };
        self.verify_into(logits, batch, drafts, &mut all.tokens, &mut all.rows, &mut all.counts).map(|()| all)
    }

    /// [`verify`](Self::verify) into a token and a row for each row of logits, and a count for each request.
    pub fn verify_into<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        batch: impl Into<Batch<'a>>,
        drafts: Drafts,
        tokens: &mut impl Writable<u32>,
        rows: &mut impl Writable<u32>,
        counts: &mut impl Writable<u32>,
    ) -> Result<()> {
        let ((items, segmentation), batch) = (logits.parts(), batch.into());
        let logits = (items, batch.without_padding(segmentation, items.items())?);
        verify(self, T::TYPE, logits, batch, drafts, [tokens, rows, counts])
    }
}
