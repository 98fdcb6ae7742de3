//! The public methods on runs of equal keys.

use super::launch::Runs;
use crate::algorithms::compact::select::Selected;
use crate::algorithms::jit::AnyColumn;
use crate::{AnyInput, AnyReadable, Buffer, Element, Gpu, Holds, Op, Result, Scan, Writable};

/// A key and a total for each run. The buffers are as long as the input's, and unspecified past the count.
#[derive(Debug)]
#[non_exhaustive]
pub struct Groups<K, T> {
    /// Each run's first key.
    pub keys: Buffer<K>,
    /// Each run's length, or the reduction of its values.
    pub totals: Buffer<T>,
    /// One number: how many runs there are.
    pub count: Buffer<u32>,
}

impl Gpu {
    /// The first key of each run of consecutive equal keys. Sort them first to get each distinct key once.
    ///
    /// Keys are equal as the sort sees them: −0.0 equals +0.0, and NaN equals NaN. The input is a whole buffer or an
    /// [expression](AnyInput), or the [`first`](crate::first) items of one.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let unique = gpu.unique(&gpu.upload(&[7, 7, 2, 7])?)?;
    /// assert_eq!(gpu.download(&unique.count)?, [3]);
    /// assert_eq!(gpu.download(&unique.items)?[..3], [7, 2, 7]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::TooLarge`] for a buffer of more than 2³² − 2 items.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn unique<K: Element>(&self, keys: impl AnyInput<K>) -> Result<Selected<K>> {
        let mut unique = self.room_to_select(keys.any_parts())?;
        self.unique_into(keys, &mut unique.items, &mut unique.count).map(|()| unique)
    }

    /// [`unique`](Self::unique) into a buffer of any length. The count includes the runs for which there was no room.
    pub fn unique_into<K: Element>(
        &self,
        keys: impl AnyInput<K>,
        first_keys: &mut impl Writable<K>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        Runs::of(self, keys.any_parts(), K::TYPE)?.writing((first_keys, count), None)?.encode()
    }

    /// [`unique`](Self::unique), with the length of each run: run-length encoding.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let runs = gpu.run_lengths(&gpu.upload(b"aaabcc")?)?;
    /// assert_eq!(gpu.download(&runs.count)?, [3]);
    /// assert_eq!(gpu.download(&runs.keys)?[..3], *b"abc");
    /// assert_eq!(gpu.download(&runs.totals)?[..3], [3, 1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`unique`](Self::unique).
    pub fn run_lengths<K: Element>(&self, keys: impl AnyInput<K>) -> Result<Groups<K, u32>> {
        let mut runs = self.room_to_group(keys.any_parts())?;
        self.run_lengths_into(keys, &mut runs.keys, &mut runs.totals, &mut runs.count).map(|()| runs)
    }

    /// [`run_lengths`](Self::run_lengths) into buffers of any length.
    pub fn run_lengths_into<K: Element>(
        &self,
        keys: impl AnyInput<K>,
        first_keys: &mut impl Writable<K>,
        lengths: &mut impl Writable<u32>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        Runs::of(self, keys.any_parts(), K::TYPE)?.writing((first_keys, count), Some(lengths))?.encode()
    }

    /// [`unique`](Self::unique), with each run's values [reduced](Self::reduce). There is a value for each item of the
    /// keys' buffer, from a buffer or an [expression](AnyReadable). Floats give the same bits on every run.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (shops, sales) = (gpu.upload(&[7u32, 7, 2, 7])?, gpu.upload(&[1f32, 2.0, 4.0, 8.0])?);
    /// let groups = gpu.reduce_by_key(&shops, &sales, Op::Sum)?;
    /// assert_eq!(gpu.download(&groups.count)?, [3]);
    /// assert_eq!(gpu.download(&groups.totals)?[..3], [3.0, 4.0, 8.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless there is a value for each item of the keys' buffer.
    /// - Those of [`unique`](Self::unique) and of [`reduce`](Self::reduce).
    ///
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn reduce_by_key<K: Element, T: Element>(
        &self,
        keys: impl AnyInput<K>,
        values: &impl AnyReadable<T>,
        op: Op,
    ) -> Result<Groups<K, T>> {
        let mut runs = self.room_to_group(keys.any_parts())?;
        self.reduce_by_key_into(keys, values, op, &mut runs.keys, &mut runs.totals, &mut runs.count).map(|()| runs)
    }

    /// [`reduce_by_key`](Self::reduce_by_key) into buffers of any length. Sums and products may be [wider](Holds) than
    /// the values.
    pub fn reduce_by_key_into<K: Element, T: Element, R: Holds<T>>(
        &self,
        keys: impl AnyInput<K>,
        values: &impl AnyReadable<T>,
        op: Op,
        first_keys: &mut impl Writable<K>,
        totals: &mut impl Writable<R>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        let runs = Runs::of(self, keys.any_parts(), K::TYPE)?.writing((first_keys, count), Some(totals))?;
        runs.combine(values.any_items(), (T::TYPE, R::TYPE), Scan::inclusive(op), None)
    }

    /// A [`scan`](Self::scan) of the values that starts again with each run of equal keys. Places past the keys' count
    /// are zero.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (shops, sales) = (gpu.upload(&[7u32, 7, 2, 7])?, gpu.upload(&[1, 2, 4, 8])?);
    /// assert_eq!(gpu.download(&gpu.scan_by_key(&shops, &sales, Op::Sum)?)?, [1, 3, 4, 8]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`reduce_by_key`](Self::reduce_by_key).
    pub fn scan_by_key<K: Element, T: Element>(
        &self,
        keys: impl AnyInput<K>,
        values: &impl AnyReadable<T>,
        scan: impl Into<Scan<T>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_value::<T>(keys.any_parts())?;
        self.scan_by_key_into(keys, values, scan, &mut results).map(|()| results)
    }

    /// [`scan_by_key`](Self::scan_by_key) into a buffer as long as the keys'. Sums and products may be [wider](Holds)
    /// than the values.
    pub fn scan_by_key_into<K: Element, T: Element, R: Holds<T>>(
        &self,
        keys: impl AnyInput<K>,
        values: &impl AnyReadable<T>,
        scan: impl Into<Scan<R>>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        let scan = scan.into().erased();
        Runs::of(self, keys.any_parts(), K::TYPE)?.combine(values.any_items(), (T::TYPE, R::TYPE), scan, Some(results))
    }

    fn room_to_group<K: Element, T: Element>(&self, keys: AnyColumn) -> Result<Groups<K, T>> {
        let Selected { items, count } = self.room_to_select(keys)?;
        Ok(Groups { totals: self.uninit(items.len())?, keys: items, count })
    }
}
