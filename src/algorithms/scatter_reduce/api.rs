//! The public forms of scatter-reduce.

use super::launch::{results_in, scatter_reduce};
use crate::algorithms::common::monoid::Monoid;
use crate::{AnyIndex, Buffer, Element, Gpu, Holds, Input, Op, Result, Writable};

impl Gpu {
    /// For each of so many `groups`, the [reduction](Self::reduce) of the items whose index is that group's: a group-by
    /// of unsorted keys. Floats give the same bits on every run. NVRTC compiles the kernels on first use.
    ///
    /// The items are a whole buffer with an index for each, or equal [`rows`](crate::rows) with an index for each row,
    /// and then each group gets a row. The indices are a whole buffer or its [`first`](crate::first) items. One that is
    /// out of range, as a negative one is, adds to no group. A group without items gets the identity.
    ///
    /// Where a minimum or a maximum is a zero of either sign, or one of several NaNs, it need not be the first of them.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (sales, shops) = (gpu.upload(&[1f32, 2.0, 4.0, 8.0])?, gpu.upload(&[2, 0, -1, 2])?);
    /// assert_eq!(gpu.download(&gpu.scatter_reduce(&sales, &shops, Op::Sum, 3)?)?, [2.0, 0.0, 9.0]);
    ///
    /// let (points, clusters) = (gpu.upload(&[1, 7, 5, 5, 3, 2])?, gpu.upload(&[1, 0, 1])?);
    /// assert_eq!(gpu.download(&gpu.scatter_reduce(rows(&points, 2), &clusters, Op::Max, 2)?)?, [5, 5, 3, 7]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless the indices' buffer has one for each item, or for each row.
    /// - [`Error::InvalidArgument`] for any other shape of items or of indices.
    /// - [`Error::TooLarge`] for more than 2³² − 2 indices.
    /// - Those of [`reduce`](Self::reduce).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    #[doc(alias = "index_add", alias = "scatter_add", alias = "unsorted_segment_sum")]
    pub fn scatter_reduce<T: Element, I: AnyIndex>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        op: Op,
        groups: usize,
    ) -> Result<Buffer<T>> {
        let mut results = self.uninit::<T>(results_in(items.parts().1, groups)?)?;
        self.scatter_reduce_into(items, indices, op, &mut results).map(|()| results)
    }

    /// [`scatter_reduce`](Self::scatter_reduce) into a buffer of one result, or one unpadded row, for each group. What it
    /// held is overwritten. Sums and products may be [wider](Holds) than the items.
    pub fn scatter_reduce_into<T: Element, I: AnyIndex, R: Holds<T>>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        op: Op,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        scatter_reduce::<I>(self, items.parts(), indices.parts(), Monoid::new(op, T::TYPE, R::TYPE)?, results)
    }
}
