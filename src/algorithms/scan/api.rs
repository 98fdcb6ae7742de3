//! The public scans.

use super::launch;
use crate::algorithms::common::mapping::Mapping;
use crate::{Buffer, Element, Gpu, Holds, InOut, Input, Result, Scan, Writable};

impl Gpu {
    /// The running totals (prefix sums) of each segment, laid out as the items are. Places that no segment covers are
    /// zero.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits.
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
        launch::scan(Mapping::apart(self, input.parts(), results)?, T::TYPE, R::TYPE, scan.into().erased())
    }

    /// [`scan`](Self::scan), with each result in the place of its item.
    pub fn scan_in_place<T: Element>(&self, mut items: impl InOut<T>, scan: impl Into<Scan<T>>) -> Result<()> {
        launch::scan(Mapping::in_place(self, items.parts_mut())?, T::TYPE, T::TYPE, scan.into().erased())
    }
}
