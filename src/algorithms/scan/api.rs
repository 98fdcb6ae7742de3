//! The public scans.

use super::launch;
use crate::algorithms::common::mapping::Mapping;
use crate::{AnyIndex, Buffer, Element, Gpu, Holds, InOut, Input, Result, Scan, Writable};

impl Gpu {
    /// The running totals (prefix sums) of each segment, laid out as the items are. Places that no segment covers are
    /// zero.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits. Neighbouring totals may be rounded along different paths of that tree, so a running sum of
    /// non-negative floats can fall by a rounding. To draw by weights, use [`sample`](Self::sample).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op, Scan};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let lengths = gpu.upload(&[3u32, 0, 2])?;
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Op::Sum)?)?, [3, 3, 5]);
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Scan::exclusive(Op::Sum).initial(10))?)?, [10, 13, 13]);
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
    pub fn scan<T: Element>(&self, input: impl Input<T>, scan: impl Into<Scan<T>>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.scan_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan`](Self::scan) into a buffer as long as the input's. Places that no segment covers are not written. For a
    /// sum or a product its type may be [wider](Holds) than the items'.
    pub fn scan_into<T: Element, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<R>>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        launch::scan(Mapping::apart_or_axis(self, input.parts(), results)?, T::TYPE, R::TYPE, scan.into().erased())
    }

    /// [`scan`](Self::scan), with each result in the place of its item.
    pub fn scan_in_place<T: Element>(&self, mut items: impl InOut<T>, scan: impl Into<Scan<T>>) -> Result<()> {
        launch::scan(Mapping::in_place_or_axis(self, items.parts_mut())?, T::TYPE, T::TYPE, scan.into().erased())
    }

    /// The offsets of [`segments`](crate::segments) that have these lengths: where each starts, and where the last ends.
    ///
    /// The lengths are a whole buffer or its [`first`](crate::first) items, and there is one more offset than that
    /// buffer has items. The segments past `first`'s count are empty, as are those of a negative length.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op, first, segments};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (keys, values) = (gpu.upload(&[1, 1, 2, 2, 2, 3])?, gpu.upload(&[5, 1, 4, 2, 3, 9])?);
    /// let runs = gpu.run_lengths(&keys)?;
    /// let offsets = gpu.offsets(first(&runs.totals, &runs.count))?;
    /// assert_eq!(gpu.download(&offsets)?, [0, 2, 5, 6, 6, 6, 6]);
    /// assert_eq!(gpu.download(&gpu.reduce(segments(&values, &offsets), Op::Sum)?)?[..3], [6, 9, 9]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    pub fn offsets<I: AnyIndex>(&self, lengths: impl Input<I>) -> Result<Buffer<u64>> {
        let mut offsets = self.uninit(lengths.parts().0.items() + 1)?;
        self.offsets_into(lengths, &mut offsets).map(|()| offsets)
    }

    /// [`offsets`](Self::offsets) into a buffer of one more item than the lengths' buffer.
    pub fn offsets_into<I: AnyIndex>(&self, lengths: impl Input<I>, offsets: &mut impl Writable<u64>) -> Result<()> {
        launch::offsets(self, lengths.parts(), I::TYPE, offsets)
    }
}
