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
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let merged = gpu.merge(&gpu.upload(&[1, 4])?, &gpu.upload(&[2, 3, 5])?, Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&merged)?, [1, 2, 3, 4, 5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a [range of bits](Order::bits) that ends before it starts.
    /// - [`Error::TooLarge`] for a range of bits that ends past the key.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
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
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (first_keys, first_values) = (gpu.upload(&[1, 4])?, gpu.upload(b"ad")?);
    /// let (second_keys, second_values) = (gpu.upload(&[1, 3])?, gpu.upload(b"bc")?);
    /// let (mut keys, mut values) = (gpu.zeros(4)?, gpu.zeros(4)?);
    /// let (first, second) = ((&first_keys, &first_values), (&second_keys, &second_values));
    /// gpu.merge_pairs_into(first, second, Order::ASCENDING, (&mut keys, &mut values))?;
    /// assert_eq!(gpu.download(&values)?, b"abcd");
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless there is a value for each key.
    /// - [`Error::InvalidArgument`] for values of another size, or at an address that is not a multiple of their size
    ///   (of 8, for 16 bytes).
    /// - Those of [`merge`](Self::merge).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::WrongLength`]: crate::Error::WrongLength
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
    #[doc = gpu_example!()]
    /// use warpkit::{Comparator, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let source = "bool nearer(i32 a, i32 b) { return abs(a) < abs(b); }";
    /// // SAFETY: it touches no memory, and ends.
    /// let nearer = unsafe { Comparator::<i32>::new("i32", "nearer", source) };
    /// let mut items = gpu.upload(&[2, -3, -2, 1])?;
    /// gpu.sort_by(&mut items, &nearer)?;
    /// assert_eq!(gpu.download(&items)?, [1, 2, -2, -3]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`reduce_with`](Self::reduce_with).
    pub fn sort_by<T: Pod>(&self, mut items: impl InOut<T>, comparator: &Comparator<T>) -> Result<()> {
        sort_by(self, items.parts_mut(), &comparator.function)
    }
}
