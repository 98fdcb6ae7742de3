//! The public forms of gathering and combining rows.

use super::launch::{combine, gather, items_in_rows};
use crate::{AnyIndex, Buffer, Element, Float, Gpu, Input, Readable, Result, Writable};

impl Gpu {
    /// Row `index / repeats` of `items` for each index, as if every row were there `repeats` times. An index that is
    /// out of range, as −1 and [`Index::NONE`](crate::Index::NONE) always are, gives a row of zeros.
    ///
    /// With 1 that is a plain gather. With a router's k and the [aligned routes](crate::moe::Aligned::routes) it is a
    /// mixture of experts' permute. The indices are a whole buffer or its [`first`](crate::first) items, and rows past
    /// their count are zero.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (items, indices) = (gpu.upload(&[1, 2, 3, 4])?, gpu.upload(&[1, -1, 0])?);
    /// assert_eq!(gpu.download(&gpu.gather_rows(rows(&items, 2), &indices, 1)?)?, [3, 4, 0, 0, 1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for items that are not whole or in equal rows, indices in rows or segments, or 0
    ///   repeats.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    #[doc(alias = "permute", alias = "index_select")]
    pub fn gather_rows<T: Element, I: AnyIndex>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        repeats: usize,
    ) -> Result<Buffer<T>> {
        let (buffer, segmentation) = indices.parts();
        let len = items_in_rows(items.parts(), buffer.items())?;
        let mut results = if segmentation.covers_all() { self.uninit(len)? } else { self.zeros(len)? };
        self.gather_rows_into(items, indices, repeats, &mut results).map(|()| results)
    }

    /// [`gather_rows`](Self::gather_rows) into a buffer with a row, unpadded, for each item of the indices' buffer.
    /// Rows past the indices' count are not written.
    pub fn gather_rows_into<T: Element, I: AnyIndex>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        repeats: usize,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        gather::<I>(self, (T::TYPE, items.parts()), indices.parts(), repeats, results)
    }

    /// For each row of `indices`, the sum of the rows of `items` that it names, each times its weight.
    ///
    /// With the routes' [places](crate::moe::Aligned::places), in rows of k, it is a mixture of experts' combine. The
    /// weights lie as the indices do. The sum starts at 0, takes a fused multiply-add in `f32` for each index in turn,
    /// and is rounded once. An index that is out of range adds nothing, whatever its weight.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[1.0f32, 2.0, 10.0, 20.0])?;
    /// let (indices, weights) = (gpu.upload(&[0, 1, 1, -1])?, gpu.upload(&[2.0, 0.5, 3.0, 9.0])?);
    /// let sums = gpu.combine_rows(rows(&items, 2), rows(&indices, 2), &weights)?;
    /// assert_eq!(gpu.download(&sums)?, [7.0, 14.0, 30.0, 60.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for items or indices that are not whole or in equal rows.
    /// - [`Error::WrongLength`] unless the weights are as many as the indices' buffer holds.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    #[doc(alias = "unpermute", alias = "embedding_bag")]
    pub fn combine_rows<T: Float, I: AnyIndex>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        weights: &impl Readable<f32>,
    ) -> Result<Buffer<T>> {
        let (buffer, segmentation) = indices.parts();
        let mut results = self.uninit(items_in_rows(items.parts(), segmentation.count(buffer.items())?)?)?;
        self.combine_rows_into(items, indices, weights, &mut results).map(|()| results)
    }

    /// [`combine_rows`](Self::combine_rows) into a buffer with a row, unpadded, for each row of indices.
    pub fn combine_rows_into<T: Float, I: AnyIndex>(
        &self,
        items: impl Input<T>,
        indices: impl Input<I>,
        weights: &impl Readable<f32>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        combine::<I>(self, (T::TYPE, items.parts()), indices.parts(), weights, results)
    }
}
