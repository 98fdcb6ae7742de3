//! The public forms of the k-th value.

use super::api::Top;
use super::launch::{kth_value, rank_output_len};
use super::rank::Rank;
use crate::{AnyIndex, AnyInput, Element, Gpu, Result, Writable};

impl Gpu {
    /// Finds the items of some ranks in each segment, such as its median, and their indices.
    ///
    /// Each segment gives one result for each of the `ranks`, in their order: exactly what a stable, ascending
    /// [`argsort`](Self::argsort) has at that place. NaNs count as the greatest items. A segment whose length is on the
    /// device may lack a rank. That result is then [`Index::NONE`](crate::Index::NONE), with NaN or the greatest integer.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Rank};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let latencies = gpu.upload(&[12.0f32, 90.0, 11.0, 15.0, 13.0])?;
    /// let found = gpu.kth_value(&latencies, &[Rank::MEDIAN, Rank::FromGreatest(1)])?;
    /// assert_eq!(gpu.download(&found.values)?, [13.0, 15.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a quantile outside 0 to 1.
    /// - [`Error::TooLarge`] for a rank that a row or a whole buffer lacks, for more than 65,536 ranks, or if a segment
    ///   could hold more than 2³¹ items.
    /// - Those of [`transform`](Self::transform), for an expression, which is first stored in scratch.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn kth_value<T: Element>(&self, input: impl AnyInput<T>, ranks: &[Rank]) -> Result<Top<T>> {
        let (items, segmentation) = input.any_parts();
        let len = rank_output_len(segmentation, items.count()?, ranks)?;
        let mut found = Top { values: self.uninit(len)?, indices: self.uninit(len)? };
        self.kth_value_into(input, ranks, &mut found.values, &mut found.indices)?;
        Ok(found)
    }

    /// [`kth_value`](Self::kth_value) into buffers with an item for each segment and rank.
    pub fn kth_value_into<T: Element, I: AnyIndex>(
        &self,
        input: impl AnyInput<T>,
        ranks: &[Rank],
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        kth_value(self, T::TYPE, input.any_parts(), ranks, values, (indices, I::LARGEST))
    }
}
