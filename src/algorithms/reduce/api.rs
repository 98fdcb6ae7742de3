//! The public reductions.

use super::launch::{Output, reduce};
use crate::{Buffer, Element, Gpu, Holds, Index, Input, Op, Result, Writable};

impl Gpu {
    /// Combines the items of each segment into one. An empty segment gives the operator's identity.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(gpu.download(&gpu.reduce(&items, Op::Sum)?)?, [21]);
    /// assert_eq!(gpu.download(&gpu.reduce(rows(&items, 3), Op::Max)?)?, [3, 6]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a bitwise operator on floats, or for a wider result of anything but a sum or a
    ///   product.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    pub fn reduce<T: Element>(&self, input: impl Input<T>, op: Op) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment::<T>(input.parts())?;
        self.reduce_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`reduce`](Self::reduce) into a buffer of one item for each segment. For a sum or a product its type may be
    /// [wider](Holds) than the items'.
    pub fn reduce_into<T: Element, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        op: Op,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, R::TYPE), input.parts(), op, Output::Values(results))
    }

    /// Where in each segment the greatest item stands, or [`Index::NONE`] if it is empty.
    ///
    /// The smaller index wins a tie, and the first NaN wins over any number.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.9])?;
    /// assert_eq!(gpu.download(&gpu.argmax(rows(&logits, 3))?)?, [1, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] if the indices are `u32` and a segment could hold more than `u32::MAX` items.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn argmax<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<u32>> {
        let mut indices = self.one_for_each_segment(input.parts())?;
        self.argmax_into(input, &mut indices)?;
        Ok(indices)
    }

    /// [`argmax`](Self::argmax) into a buffer of one `u32` or `u64` for each segment.
    pub fn argmax_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, T::TYPE), input.parts(), Op::Max, Output::Indices(indices, I::NONE.into()))
    }

    /// [`argmax`](Self::argmax) for the least item. Here too the first NaN wins.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let distances = gpu.upload(&[4u32, 2, 2, 7])?;
    /// assert_eq!(gpu.download(&gpu.argmin(&distances)?)?, [1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`argmax`](Self::argmax).
    pub fn argmin<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<u32>> {
        let mut indices = self.one_for_each_segment(input.parts())?;
        self.argmin_into(input, &mut indices)?;
        Ok(indices)
    }

    /// [`argmin`](Self::argmin) into a buffer of one `u32` or `u64` for each segment.
    pub fn argmin_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, T::TYPE), input.parts(), Op::Min, Output::Indices(indices, I::NONE.into()))
    }
}
