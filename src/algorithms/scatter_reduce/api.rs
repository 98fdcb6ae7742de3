//! The public forms of scatter-reduce.

use bytemuck::Pod;

use super::launch::{results_in, scatter_reduce};
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::jit::AnyColumn;
use crate::{AnyIndex, AnyInput, Buffer, Element, Expr, Gpu, Holds, Op, Result, Writable};

impl Gpu {
    /// For each of so many `groups`, the [reduction](Self::reduce) of the items whose index is that group's: a group-by
    /// of unsorted keys. Floats give the same bits on every run. NVRTC compiles the kernels on first use.
    ///
    /// The items are a whole buffer with an index for each, or equal [`rows`](crate::rows) with an index for each row,
    /// and then each group gets a row. The indices are a whole buffer or its [`first`](crate::first) items. One that is
    /// out of range, as a negative one is, adds to no group. A group without items gets the identity.
    ///
    /// Either may be an [expression](AnyInput). With more groups than shared memory holds, it is first stored in scratch.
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
    /// - [`Error::NoCompiler`] without NVRTC.
    /// - Those of [`reduce`](Self::reduce) and, for an expression, of [`transform`](Self::transform).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::NoCompiler`]: crate::Error::NoCompiler
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    #[doc(alias = "index_add", alias = "scatter_add", alias = "unsorted_segment_sum")]
    pub fn scatter_reduce<T: Element, I: AnyIndex>(
        &self,
        items: impl AnyInput<T>,
        indices: impl AnyInput<I>,
        op: Op,
        groups: usize,
    ) -> Result<Buffer<T>> {
        let mut results = self.uninit::<T>(results_in(items.any_parts().1, groups)?)?;
        self.scatter_reduce_into(items, indices, op, &mut results).map(|()| results)
    }

    /// [`scatter_reduce`](Self::scatter_reduce) into a buffer of one result, or one unpadded row, for each group. What it
    /// held is overwritten. Sums and products may be [wider](Holds) than the items.
    pub fn scatter_reduce_into<T: Element, I: AnyIndex, R: Holds<T>>(
        &self,
        items: impl AnyInput<T>,
        indices: impl AnyInput<I>,
        op: Op,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        scatter_reduce::<I>(
            self,
            (items.any_parts(), 1),
            indices.any_parts(),
            Monoid::new(op, T::TYPE, R::TYPE)?,
            results,
        )
    }

    /// [`scatter_reduce`](Self::scatter_reduce) of each field of a [zipped](Expr::zip) expression, in one pass: several
    /// aggregates of one group-by. There are at most 12 fields.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (sales, shops) = (gpu.upload(&[1f32, 2.0, 4.0])?, gpu.upload(&[1, 0, 1])?);
    /// let sum_and_count = Expr::zip([Expr::of(&sales), Expr::scalar(1.0)]);
    /// let totals = gpu.scatter_reduce_each(sum_and_count, &shops, Op::Sum, 2)?;
    /// assert_eq!(gpu.download(&totals)?, [[2.0, 1.0], [5.0, 2.0]]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`](crate::Error::TooLarge) for more fields, or those of `scatter_reduce`.
    pub fn scatter_reduce_each<T: Element, I: AnyIndex, const N: usize>(
        &self,
        items: Expr<[T; N]>,
        indices: impl AnyInput<I>,
        op: Op,
        groups: usize,
    ) -> Result<Buffer<[T; N]>>
    where
        [T; N]: Pod,
    {
        let mut results = self.uninit(groups)?;
        self.scatter_reduce_each_into(items, indices, op, &mut results).map(|()| results)
    }

    /// [`scatter_reduce_each`](Self::scatter_reduce_each) into a buffer of one array for each group.
    pub fn scatter_reduce_each_into<T: Element, I: AnyIndex, const N: usize>(
        &self,
        items: Expr<[T; N]>,
        indices: impl AnyInput<I>,
        op: Op,
        results: &mut impl Writable<[T; N]>,
    ) -> Result<()> {
        let monoid = Monoid::new(op, T::TYPE, T::TYPE)?;
        scatter_reduce::<I>(self, (column_of(&items), N), indices.any_parts(), monoid, results)
    }
}

fn column_of<T>(input: &impl AnyInput<T>) -> AnyColumn<'_> {
    input.any_parts()
}
