//! The public merges, and the sort by a comparator.

use bytemuck::Pod;

use super::comparator::Comparator;
use super::launch::merge;
use super::merge_sort::sort_by;
use crate::{Buffer, Element, Gpu, InOut, Order, Readable, Result, Writable};

impl Gpu {
    /// Merges two buffers that are each sorted in `order`. Of equal keys, those of `first` come first.
    ///
    /// If either is not sorted, the result is unspecified.
    ///
    /// ```no_run
    /// # use warpkit::{Gpu, Order};
    /// # let gpu = Gpu::new(0)?;
    /// let merged = gpu.merge(&gpu.upload(&[1, 4])?, &gpu.upload(&[2, 3, 5])?, Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&merged)?, [1, 2, 3, 4, 5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn merge<T: Element>(
        &self,
        first: &impl Readable<T>,
        second: &impl Readable<T>,
        order: Order,
    ) -> Result<Buffer<T>> {
        let mut merged = self.uninit(first.items() + second.items())?;
        self.merge_into(first, second, order, &mut merged)?;
        Ok(merged)
    }

    /// [`merge`](Self::merge) into a buffer as long as the two together.
    pub fn merge_into<T: Element>(
        &self,
        first: &impl Readable<T>,
        second: &impl Readable<T>,
        order: Order,
        merged: &mut impl Writable<T>,
    ) -> Result<()> {
        merge(self, T::TYPE, &order, (first, second, merged), None)
    }

    /// [`merge_into`](Self::merge_into), with a value of 1, 2, 4, 8 or 16 bytes that moves with each key. Each argument
    /// is the keys and then the values.
    pub fn merge_pairs_into<T: Element, V: Pod>(
        &self,
        first: (&impl Readable<T>, &impl Readable<V>),
        second: (&impl Readable<T>, &impl Readable<V>),
        order: Order,
        merged: (&mut impl Writable<T>, &mut impl Writable<V>),
    ) -> Result<()> {
        merge(
            self,
            T::TYPE,
            &order,
            (first.0, second.0, merged.0),
            Some(((first.1, second.1, merged.1), size_of::<V>())),
        )
    }

    /// Sorts each segment in place by a [`Comparator`]. Items of which neither comes first keep their order.
    ///
    /// This is a merge sort, with one copy of the items as scratch. For plain keys [`sort`](Self::sort) is much faster.
    ///
    /// ```no_run
    /// use warpkit::{Comparator, Gpu};
    ///
    /// // SAFETY: it touches no memory, and ends.
    /// let nearer = unsafe { Comparator::<i32>::new("i32", "nearer", "bool nearer(i32 a, i32 b) { return abs(a) < abs(b); }") };
    /// let gpu = Gpu::new(0)?;
    /// let mut items = gpu.upload(&[2, -3, -2, 1])?;
    /// gpu.sort_by(&mut items, &nearer)?;
    /// assert_eq!(gpu.download(&items)?, [1, 2, -2, -3]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn sort_by<T: Pod>(&self, mut items: impl InOut<T>, comparator: &Comparator<T>) -> Result<()> {
        sort_by(self, items.parts_mut(), &comparator.function)
    }
}
