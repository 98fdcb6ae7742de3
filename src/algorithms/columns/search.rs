//! Binary searches of a sorted column.

use super::Column;
use super::each::{indexed, launch_each};
use crate::runtime::abi::ElementwiseArguments;
use crate::{Buffer, Element, Error, Gpu, Index, Input, Order, Result, Writable, kernels};

impl Gpu {
    /// For each query, how many of the sorted items come before it in `order`, which must compare all bits.
    ///
    /// Both inputs are a whole buffer or its [`first`](crate::first) items, and places past the queries' count are zero.
    /// If the items are not sorted, the results are unspecified, but no more than their number.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (sorted, queries) = (gpu.upload(&[1, 3, 3, 8])?, gpu.upload(&[3, 9])?);
    /// assert_eq!(gpu.download(&gpu.lower_bound(&sorted, &queries, Order::ASCENDING)?)?, [1, 4]);
    /// assert_eq!(gpu.download(&gpu.upper_bound(&sorted, &queries, Order::ASCENDING)?)?, [3, 4]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn lower_bound<T: Element>(
        &self,
        sorted: impl Input<T>,
        queries: impl Input<T>,
        order: Order,
    ) -> Result<Buffer<u32>> {
        let mut bounds = self.one_for_each_item(queries.parts())?;
        self.lower_bound_into(sorted, queries, order, &mut bounds).map(|()| bounds)
    }

    /// [`lower_bound`](Self::lower_bound) into a buffer of `u32` or `u64`, as long as the queries'.
    pub fn lower_bound_into<T: Element, I: Index>(
        &self,
        sorted: impl Input<T>,
        queries: impl Input<T>,
        order: Order,
        bounds: &mut impl Writable<I>,
    ) -> Result<()> {
        self.search::<T, I>(sorted.parts(), queries.parts(), &order, false, bounds)
    }

    /// [`lower_bound`](Self::lower_bound), counting the items that equal the query too.
    pub fn upper_bound<T: Element>(
        &self,
        sorted: impl Input<T>,
        queries: impl Input<T>,
        order: Order,
    ) -> Result<Buffer<u32>> {
        let mut bounds = self.one_for_each_item(queries.parts())?;
        self.upper_bound_into(sorted, queries, order, &mut bounds).map(|()| bounds)
    }

    /// [`upper_bound`](Self::upper_bound) into a buffer of `u32` or `u64`, as long as the queries'.
    pub fn upper_bound_into<T: Element, I: Index>(
        &self,
        sorted: impl Input<T>,
        queries: impl Input<T>,
        order: Order,
        bounds: &mut impl Writable<I>,
    ) -> Result<()> {
        self.search::<T, I>(sorted.parts(), queries.parts(), &order, true, bounds)
    }

    fn search<T: Element, I: Index>(
        &self,
        sorted: Column,
        queries: Column,
        order: &Order,
        is_upper: bool,
        bounds: &mut impl Writable<I>,
    ) -> Result<()> {
        Error::check(order.bits.is_none(), "a search's order", "one that compares all bits")?;
        Error::check_length("results", bounds.items(), queries.0.items())?;
        sorted.1.check_indices_reach(sorted.0.items(), I::NONE.into())?;
        let mut call = self.call()?;
        let ((searched, items), (shape, lookups)) = (call.column(sorted)?, call.column(queries)?);
        let (order, upper, results) = (T::TYPE.order(order.descending), is_upper.into(), call.write(bounds)?);
        let arguments =
            ElementwiseArguments { shape, searched, order, items, lookups, results, upper, ..indexed::<T, I>(0) };
        // SAFETY: each shape fits its buffer, and there is a result for each query.
        unsafe { launch_each(&call, kernels::elementwise_search(), &arguments) }
    }
}
