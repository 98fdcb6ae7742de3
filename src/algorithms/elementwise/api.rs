//! The public fills, gathers, scatters and differences.

use bytemuck::{Pod, bytes_of};

use super::launch::{adjacent_difference, fill, gather, iota, scatter};
use crate::{AnyIndex, AnyInput, Buffer, Element, Gpu, InOut, Input, Readable, Result, Writable};

impl Gpu {
    /// Sets a whole buffer, or its [`first`](crate::first) items, to `value`, which is any `Pod` of up to 256 bytes.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, first};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (mut items, count) = (gpu.zeros::<f32>(3)?, gpu.upload(&[2u32])?);
    /// gpu.fill(first(&mut items, &count), 1.5)?;
    /// assert_eq!(gpu.download(&items)?, [1.5, 1.5, 0.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::TooLarge`] for a larger type.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn fill<T: Pod>(&self, mut items: impl InOut<T>, value: T) -> Result<()> {
        fill(self, items.parts_mut(), bytes_of(&value))
    }

    /// Sets a whole buffer, or its [`first`](crate::first) items, to 0, 1, 2 and so on.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut indices = gpu.uninit::<u32>(4)?;
    /// gpu.iota(&mut indices)?;
    /// assert_eq!(gpu.download(&indices)?, [0, 1, 2, 3]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::TooLarge`] for a buffer of more than 2³² − 1 items of `u32`, or 2³¹ of `i32`.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn iota<I: AnyIndex>(&self, mut items: impl InOut<I>) -> Result<()> {
        let (items, segmentation) = items.parts_mut();
        segmentation.check_indices_reach(items.items(), I::LARGEST + 1)?;
        iota(self, (items, segmentation), size_of::<I>())
    }

    /// `items[index]` for each index, or `fill` for one that is out of range, as a negative one and
    /// [`Index::NONE`](crate::Index::NONE) always are. The items are any `Pod` of up to 256 bytes.
    ///
    /// The indices are a whole buffer or its [`first`](crate::first) items, and places past their count are zero. They may
    /// be an [expression](AnyInput).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (items, indices) = (gpu.upload(&[10, 20, 30])?, gpu.upload(&[2u32, 0, 9])?);
    /// assert_eq!(gpu.download(&gpu.gather(&items, &indices, -1)?)?, [30, 10, -1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for indices in rows or segments.
    /// - [`Error::TooLarge`] for a larger type. [`gather_rows`](Self::gather_rows) has no such limit.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn gather<T: Pod, I: AnyIndex>(
        &self,
        items: &impl Readable<T>,
        indices: impl AnyInput<I>,
        fill: T,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_value(indices.any_parts())?;
        self.gather_into(items, indices, fill, &mut results).map(|()| results)
    }

    /// [`gather`](Self::gather) into a buffer as long as the indices'.
    pub fn gather_into<T: Pod, I: AnyIndex>(
        &self,
        items: &impl Readable<T>,
        indices: impl AnyInput<I>,
        fill: T,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        gather::<I>(self, items, indices.any_parts(), bytes_of(&fill), results)
    }

    /// Sets `target[indices[i]]` to `items[i]`. An index that is out of range, as a negative one and
    /// [`Index::NONE`](crate::Index::NONE) always are, writes nothing. The items are any `Pod` of up to 256 bytes.
    ///
    /// Where indices repeat, the place gets any one of their items if those are [`Element`]s, and else possibly parts of
    /// several.
    ///
    /// The indices are a whole buffer or its [`first`](crate::first) items, and there is an item for each of that
    /// buffer's. They may be an [expression](AnyInput).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Index};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (items, indices) = (gpu.upload(&[10, 20, 30])?, gpu.upload(&[2, u32::NONE, 0])?);
    /// let mut target = gpu.zeros(3)?;
    /// gpu.scatter(&items, &indices, &mut target)?;
    /// assert_eq!(gpu.download(&target)?, [30, 0, 10]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless the items are as many as the indices' buffer holds.
    /// - [`Error::InvalidArgument`] for indices in rows or segments.
    /// - [`Error::TooLarge`] for a larger type.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn scatter<T: Pod, I: AnyIndex>(
        &self,
        items: &impl Readable<T>,
        indices: impl AnyInput<I>,
        target: &mut impl Writable<T>,
    ) -> Result<()> {
        scatter::<I>(self, (items, size_of::<T>()), indices.any_parts(), target)
    }

    /// The first item, and then each item minus the one before it. Integers wrap. The input is a whole buffer or its
    /// [`first`](crate::first) items, and places past their count are zero.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let ends = gpu.upload(&[3u32, 3, 5])?;
    /// assert_eq!(gpu.download(&gpu.adjacent_difference(&ends)?)?, [3, 0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    pub fn adjacent_difference<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item(input.parts())?;
        self.adjacent_difference_into(input, &mut results).map(|()| results)
    }

    /// [`adjacent_difference`](Self::adjacent_difference) into a buffer as long as the input's.
    pub fn adjacent_difference_into<T: Element>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        adjacent_difference(self, T::TYPE, input.parts(), results)
    }
}
