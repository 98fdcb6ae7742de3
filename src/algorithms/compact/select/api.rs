//! The public selections and partitions.

use bytemuck::Pod;

use super::keep::Keep;
use super::launch::select;
use crate::algorithms::common::column::check_counted;
use crate::algorithms::compact::plan::Counted;
use crate::algorithms::jit::AnyColumn;
use crate::{AnyInput, Buffer, Gpu, Result, Writable};

/// Some of a column's items. A reference to it is an input, and means `first(&items, &count)`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selected<T> {
    /// As long as the input's buffer. Those past the count are unspecified.
    pub items: Buffer<T>,
    /// One number.
    pub count: Buffer<u32>,
}

impl<T> Selected<T> {
    fn parts(&mut self) -> Counted<'_> {
        (&mut self.items, &mut self.count)
    }
}

impl Gpu {
    /// The items to keep, in their order: stream compaction. The input is a whole buffer or an
    /// [expression](AnyInput), or the [`first`](crate::first) items of one.
    ///
    /// The items may be any [`Pod`]. NVRTC compiles the kernel on first use, unless they have 1, 2, 4 or 8 bytes and
    /// their buffers are aligned to that. An expression is computed only for the items that are written.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (prices, ages) = (gpu.upload(&[5f32, 7.0, 9.0])?, gpu.upload(&[40u8, 12, 33])?);
    /// let kept = gpu.select(&prices, Expr::of(&ages).ge(18))?;
    /// assert_eq!(gpu.download_one(&gpu.reduce(&kept, Op::Sum)?)?, 14.0);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] if the flags or the condition are not as long as the input's buffer, or if the bitmap
    ///   is too short for it.
    /// - [`Error::InvalidArgument`] for rows or segments, or for items of no size.
    /// - [`Error::TooLarge`] for a buffer of more than 2³² − 2 items, or for items of more than 1 MiB.
    /// - Those of [`transform`](Self::transform), if NVRTC compiles the kernel.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn select<'a, T: Pod>(&self, input: impl AnyInput<T>, keep: impl Into<Keep<'a>>) -> Result<Selected<T>> {
        let mut kept = self.room_to_select(input.any_parts())?;
        self.select_into(input, keep, &mut kept.items, &mut kept.count).map(|()| kept)
    }

    /// [`select`](Self::select) into a buffer of any length. The count includes the items for which there was no room.
    pub fn select_into<'a, T: Pod>(
        &self,
        input: impl AnyInput<T>,
        keep: impl Into<Keep<'a>>,
        kept: &mut impl Writable<T>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        select(self, input.any_parts(), Some(size_of::<T>()), &keep.into(), (kept, count), None)
    }

    /// The indices of the items that [`select`](Self::select) keeps, with which to [`gather`](Self::gather) columns.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Keep};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (prices, in_stock) = (gpu.upload(&[5f32, 7.0, 9.0])?, gpu.upload(&[0b101u8])?);
    /// let kept = gpu.select_indices(&prices, Keep::bitmap(&in_stock))?;
    /// assert_eq!(gpu.download(&kept.count)?, [2]);
    /// assert_eq!(gpu.download(&kept.items)?[..2], [0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    pub fn select_indices<'a, T>(&self, input: impl AnyInput<T>, keep: impl Into<Keep<'a>>) -> Result<Selected<u32>> {
        let mut kept = self.room_to_select(input.any_parts())?;
        self.select_indices_into(input, keep, &mut kept.items, &mut kept.count).map(|()| kept)
    }

    /// [`select_indices`](Self::select_indices) into a buffer of any length.
    pub fn select_indices_into<'a, T>(
        &self,
        input: impl AnyInput<T>,
        keep: impl Into<Keep<'a>>,
        indices: &mut impl Writable<u32>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        select(self, input.any_parts(), None, &keep.into(), (indices, count), None)
    }

    /// The items to keep and then the others, each in their order. For indices, partition
    /// `Expr::index().with_len(len)`.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Keep};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (items, flags) = (gpu.upload(&[10, 20, 30])?, gpu.upload(&[1u8, 0, 1])?);
    /// let (kept, rejected) = gpu.partition(&items, Keep::flags(&flags))?;
    /// assert_eq!((gpu.download(&kept.count)?, gpu.download(&rejected.count)?), (vec![2], vec![1]));
    /// assert_eq!(gpu.download(&kept.items)?[..2], [10, 30]);
    /// assert_eq!(gpu.download(&rejected.items)?[..1], [20]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    pub fn partition<'a, T: Pod>(
        &self,
        input: impl AnyInput<T>,
        keep: impl Into<Keep<'a>>,
    ) -> Result<(Selected<T>, Selected<T>)> {
        let column = input.any_parts();
        let (mut kept, mut rejected) = (self.room_to_select(column)?, self.room_to_select(column)?);
        select(self, column, Some(size_of::<T>()), &keep.into(), kept.parts(), Some(rejected.parts()))?;
        Ok((kept, rejected))
    }

    /// [`partition`](Self::partition) into two buffers of any length, each with its count.
    pub fn partition_into<'a, T: Pod>(
        &self,
        input: impl AnyInput<T>,
        keep: impl Into<Keep<'a>>,
        kept: (&mut impl Writable<T>, &mut impl Writable<u32>),
        rejected: (&mut impl Writable<T>, &mut impl Writable<u32>),
    ) -> Result<()> {
        select(
            self,
            input.any_parts(),
            Some(size_of::<T>()),
            &keep.into(),
            (kept.0, kept.1),
            Some((rejected.0, rejected.1)),
        )
    }

    pub(crate) fn room_to_select<T: Pod>(&self, (items, _): AnyColumn) -> Result<Selected<T>> {
        let len = items.count()?;
        check_counted(len)?;
        Ok(Selected { items: self.uninit(len)?, count: self.uninit(1)? })
    }
}
