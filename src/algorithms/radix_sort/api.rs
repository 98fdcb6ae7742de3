//! The public sorts: of keys, of keys with values, and of keys with their indices.

use bytemuck::Pod;

use super::arguments::{Operand, Source};
use super::launch::sort;
use crate::{Buffer, Element, Gpu, InOut, Index, Input, Order, Readable, Result, Writable};

/// What [`Gpu::argsort`] returns. Both buffers are laid out as the input is, with zeros outside its segments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sorted<T> {
    /// Each segment's keys, in order.
    pub keys: Buffer<T>,
    /// Where each of them stood in its segment.
    pub indices: Buffer<u32>,
}

impl Gpu {
    /// Sorts each segment in place, by radix sort.
    ///
    /// The sort is stable, compares in [`Element`]'s order and keeps each key's bits. It needs scratch for one copy of
    /// the data, unless every segment is a row of a few thousand items or fewer. If the offsets of
    /// [`segments`](crate::segments) ever decrease, the result is unspecified.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut keys = gpu.upload(&[3, 1, 2, 9, 7, 8])?;
    /// gpu.sort(rows(&mut keys, 3), Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&keys)?, [1, 2, 3, 7, 8, 9]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a [range of bits](Order::bits) that ends before it starts.
    /// - [`Error::TooLarge`] for a range of bits that ends past the key, or for more than 2²⁸ items for each
    ///   multiprocessor.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn sort<T: Element>(&self, mut keys: impl InOut<T>, order: Order) -> Result<()> {
        let (keys, segmentation) = keys.parts_mut();
        sort(self, T::TYPE, segmentation, &order, Operand::in_place(keys), None)
    }

    /// [`sort`](Self::sort) into another buffer of the same length.
    pub fn sort_into<T: Element>(
        &self,
        keys: impl Input<T>,
        order: Order,
        sorted: &mut impl Writable<T>,
    ) -> Result<()> {
        let (keys, segmentation) = keys.parts();
        sort(self, T::TYPE, segmentation, &order, Operand::between(keys, sorted), None)
    }

    /// [`sort`](Self::sort), with a value that moves with each key. A value is any `Pod` of up to 256 bytes.
    ///
    /// Values of 1, 2, 4, 8 or 16 bytes are the quickest, if they are aligned to their size (to 8, for 16 bytes). Any others
    /// are gathered by their sorted indices, which takes time and scratch for the whole buffer, whatever the shape.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (mut ages, mut ids) = (gpu.upload(&[40u8, 12, 40])?, gpu.upload(&[100u64, 101, 102])?);
    /// gpu.sort_pairs(&mut ages, &mut ids, Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&ids)?, [101, 100, 102]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless there is a value for each item of the keys' buffer.
    /// - [`Error::TooLarge`] for larger values.
    /// - Those of [`sort`](Self::sort).
    ///
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn sort_pairs<T: Element, V: Pod>(
        &self,
        mut keys: impl InOut<T>,
        values: &mut impl Writable<V>,
        order: Order,
    ) -> Result<()> {
        let (keys, segmentation) = keys.parts_mut();
        sort(
            self,
            T::TYPE,
            segmentation,
            &order,
            Operand::in_place(keys),
            Some((Operand::in_place(values), size_of::<V>())),
        )
    }

    /// [`sort_pairs`](Self::sort_pairs) into other buffers of the same length.
    pub fn sort_pairs_into<T: Element, V: Pod>(
        &self,
        keys: impl Input<T>,
        values: &impl Readable<V>,
        order: Order,
        sorted_keys: &mut impl Writable<T>,
        sorted_values: &mut impl Writable<V>,
    ) -> Result<()> {
        let (keys, segmentation) = keys.parts();
        let values = (Operand::between(values, sorted_values), size_of::<V>());
        sort(self, T::TYPE, segmentation, &order, Operand::between(keys, sorted_keys), Some(values))
    }

    /// Sorts each segment as [`sort`](Self::sort) does, and says where each key came from.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let sorted = gpu.argsort(&gpu.upload(&[0.5f32, 2.0, 0.5])?, Order::DESCENDING)?;
    /// assert_eq!(gpu.download(&sorted.indices)?, [1, 0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] if the indices are `u32` and a segment could hold more than `u32::MAX` items.
    /// - Those of [`sort`](Self::sort).
    ///
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn argsort<T: Element>(&self, keys: impl Input<T>, order: Order) -> Result<Sorted<T>> {
        let column = keys.parts();
        let mut sorted = Sorted { keys: self.one_for_each_item(column)?, indices: self.one_for_each_item(column)? };
        self.argsort_into(keys, order, &mut sorted.keys, &mut sorted.indices)?;
        Ok(sorted)
    }

    /// [`argsort`](Self::argsort) into buffers as long as the input. The indices may be `u32` or `u64`.
    pub fn argsort_into<T: Element, I: Index>(
        &self,
        keys: impl Input<T>,
        order: Order,
        sorted_keys: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let (keys, segmentation) = keys.parts();
        segmentation.check_indices_reach(keys.items(), I::NONE.into())?;
        let indices = (Operand { source: Source::Indices, output: indices }, size_of::<I>());
        sort(self, T::TYPE, segmentation, &order, Operand::between(keys, sorted_keys), Some(indices))
    }
}
