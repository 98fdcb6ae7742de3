//! The public binary searches of a sorted column.

use super::launch::search;
use crate::{AnyInput, Buffer, Element, Gpu, Index, Input, Order, Result, Writable};

impl Gpu {
    /// For each query, how many of the sorted items come before it in `order`, by binary search.
    ///
    /// Both inputs are a whole buffer or its [`first`](crate::first) items, and places past the queries' count are
    /// zero. If the items are not sorted, the results are unspecified, but no more than their number. The
    /// queries may be an [expression](AnyInput).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (sorted, queries) = (gpu.upload(&[1, 3, 3, 8])?, gpu.upload(&[3, 9])?);
    /// assert_eq!(gpu.download(&gpu.lower_bound(&sorted, &queries, Order::ASCENDING)?)?, [1, 4]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments, or for an order with a range of bits.
    /// - [`Error::TooLarge`] if the results are `u32` and the sorted buffer has more than `u32::MAX` items.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn lower_bound<T: Element>(
        &self,
        sorted: impl Input<T>,
        queries: impl AnyInput<T>,
        order: Order,
    ) -> Result<Buffer<u32>> {
        let mut bounds = self.one_for_each_value(queries.any_parts())?;
        self.lower_bound_into(sorted, queries, order, &mut bounds).map(|()| bounds)
    }

    /// [`lower_bound`](Self::lower_bound) into a buffer of `u32` or `u64`, as long as the queries'.
    pub fn lower_bound_into<T: Element, I: Index>(
        &self,
        sorted: impl Input<T>,
        queries: impl AnyInput<T>,
        order: Order,
        bounds: &mut impl Writable<I>,
    ) -> Result<()> {
        search::<T, I>(self, sorted.parts(), queries.any_parts(), &order, false, bounds)
    }

    /// [`lower_bound`](Self::lower_bound), counting the items that equal the query too.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (sorted, queries) = (gpu.upload(&[1, 3, 3, 8])?, gpu.upload(&[3, 9])?);
    /// assert_eq!(gpu.download(&gpu.upper_bound(&sorted, &queries, Order::ASCENDING)?)?, [3, 4]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`lower_bound`](Self::lower_bound).
    pub fn upper_bound<T: Element>(
        &self,
        sorted: impl Input<T>,
        queries: impl AnyInput<T>,
        order: Order,
    ) -> Result<Buffer<u32>> {
        let mut bounds = self.one_for_each_value(queries.any_parts())?;
        self.upper_bound_into(sorted, queries, order, &mut bounds).map(|()| bounds)
    }

    /// [`upper_bound`](Self::upper_bound) into a buffer of `u32` or `u64`, as long as the queries'.
    pub fn upper_bound_into<T: Element, I: Index>(
        &self,
        sorted: impl Input<T>,
        queries: impl AnyInput<T>,
        order: Order,
        bounds: &mut impl Writable<I>,
    ) -> Result<()> {
        search::<T, I>(self, sorted.parts(), queries.any_parts(), &order, true, bounds)
    }
}
