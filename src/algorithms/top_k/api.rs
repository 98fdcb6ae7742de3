//! The public forms of top-k.

use super::launch::{Outputs, output_len, top_k};
use super::merge_shards::merge_shards;
use super::options::{TopIndices, TopK};
use crate::{AnyIndex, AnyInput, Buffer, Element, Gpu, Index, Readable, Result, Writable};

/// What [`Gpu::top_k`] and [`Gpu::kth_value`] return: the items picked from each segment, one segment after another.
#[derive(Debug)]
#[non_exhaustive]
pub struct Top<T> {
    /// The items, with their own bits.
    pub values: Buffer<T>,
    /// Where each stands in its segment.
    pub indices: Buffer<u32>,
}

impl Gpu {
    /// Finds the best k items of each segment, and their indices.
    ///
    /// The result is exact, and the same on every run. Items compare in [`Element`]'s order, and the smaller index wins
    /// a tie. `k` may be as large as a row. A segment whose length is on the device may turn out shorter than `k`: its
    /// result is then padded with [`Index::NONE`] and the worst value of the order.
    ///
    /// The kernels read some items twice, so an [expression](AnyInput) is first stored in scratch.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.9])?;
    /// let top = gpu.top_k(rows(&logits, 3), 2)?;
    /// assert_eq!(gpu.download(&top.indices)?, [1, 2, 0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] if `k` is more than a row or a whole buffer holds, or more than 2³¹ (less, in a segment
    ///   longer than that); or if an index, counted from `first_index`, might not fit its type.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn top_k<T: Element>(&self, input: impl AnyInput<T>, k: impl Into<TopK>) -> Result<Top<T>> {
        let (options, (items, segmentation)) = (k.into(), input.any_parts());
        let len = output_len(segmentation, items.count()?, options.k, true)?;
        let mut top = Top { values: self.uninit(len)?, indices: self.uninit(len)? };
        self.top_k_into(input, options, &mut top.values, &mut top.indices)?;
        Ok(top)
    }

    /// [`top_k`](Self::top_k) into buffers of k items for each segment. The indices may be `u32` or `u64`.
    pub fn top_k_into<T: Element, I: Index>(
        &self,
        input: impl AnyInput<T>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let outputs = Outputs { values: Some(values), indices: (indices, I::LARGEST) };
        top_k(self, T::TYPE, input.any_parts(), None, k.into().into(), outputs)
    }

    /// Finds only the indices of the best k items of each segment, in rising order, as sparse attention takes them.
    ///
    /// The items are those that [`top_k`](Self::top_k) picks. A segment with fewer than `k` items is padded with −1,
    /// whatever its shape. With [`TopK::paged`], each index is then mapped through a [`PageTable`](crate::PageTable).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, PageTable, TopK, ragged_rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let scores = gpu.upload(&[0.5f32, 0.1, 0.2, 0.9, 0.3, 0.0, 0.0, 0.0])?;
    /// let lengths = gpu.upload(&[4i32, 1])?;
    /// let input = ragged_rows(&scores, 4, &lengths);
    /// assert_eq!(gpu.download(&gpu.top_k_indices(input, 2)?)?, [0, 3, 0, -1]);
    ///
    /// // Each row has two pages of two tokens.
    /// let pages = gpu.upload(&[7i32, 1, 4, -1])?;
    /// let slots = gpu.top_k_indices(input, TopK::largest(2).paged(PageTable::new(&pages, 2, 2)))?;
    /// assert_eq!(gpu.download(&slots)?, [14, 3, 8, -1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] if `k` is more than 2³¹, or if an index might not fit its type. With a page table, also if
    ///   a segment or a page could hold more than 2³¹ items.
    /// - [`Error::InvalidArgument`] for a page table with a `first_index`, with 64-bit numbers, or with no columns, rows
    ///   or tokens to a page.
    /// - [`Error::WrongLength`] unless each segment has a row of the table, or a number for one.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn top_k_indices<'a, T: Element>(
        &self,
        input: impl AnyInput<T>,
        k: impl Into<TopIndices<'a>>,
    ) -> Result<Buffer<i32>> {
        let (options, (items, segmentation)) = (k.into(), input.any_parts());
        let mut indices = self.uninit(output_len(segmentation, items.count()?, options.top_k.k, false)?)?;
        self.top_k_indices_into(input, options, &mut indices)?;
        Ok(indices)
    }

    /// [`top_k_indices`](Self::top_k_indices) into a buffer of k indices for each segment, of any [`AnyIndex`] type.
    pub fn top_k_indices_into<'a, T: Element, I: AnyIndex>(
        &self,
        input: impl AnyInput<T>,
        k: impl Into<TopIndices<'a>>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        top_k(
            self,
            T::TYPE,
            input.any_parts(),
            None,
            k.into(),
            Outputs { values: None, indices: (indices, I::LARGEST) },
        )
    }

    /// [`top_k_into`](Self::top_k_into) that reports the caller's own index for each item, [`Index::NONE`] included.
    ///
    /// `indices_of_items` is laid out as the items are. It has no say in ties, which the earlier item wins.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (logits, tokens) = (gpu.upload(&[0.1f32, 0.9, 0.5])?, gpu.upload(&[700u32, 800, 900])?);
    /// let (mut values, mut indices) = (gpu.zeros(2)?, gpu.zeros(2)?);
    /// gpu.top_k_indexed_into(&logits, &tokens, 2, &mut values, &mut indices)?;
    /// assert_eq!(gpu.download(&indices)?, [800, 900]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] unless there is an index for each item of the buffer.
    /// - [`Error::InvalidArgument`] if the options have a `first_index`.
    /// - [`Error::TooLarge`] as for [`top_k`](Self::top_k).
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn top_k_indexed_into<T: Element, I: Index>(
        &self,
        input: impl AnyInput<T>,
        indices_of_items: &impl Readable<I>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let outputs = Outputs { values: Some(values), indices: (indices, I::LARGEST) };
        top_k(self, T::TYPE, input.any_parts(), Some(indices_of_items), k.into().into(), outputs)
    }

    /// Merges the sorted [`top_k`](Self::top_k) results of each row's shards into the best k of the whole row.
    ///
    /// The candidates are `[shards][rows][k]`, as an all-gather leaves them, and the results are `[rows][k]`. The
    /// earlier shard wins a tie and padding loses it, so shards in order give exactly the unsplit result. Candidates
    /// that are not sorted give unspecified results.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// // Two shards of one row, with two candidates each.
    /// let (candidates, their_indices) = (gpu.upload(&[0.7f32, 0.2, 0.9, 0.7])?, gpu.upload(&[1u32, 0, 5, 3])?);
    /// let (mut values, mut indices) = (gpu.zeros(2)?, gpu.zeros(2)?);
    /// gpu.merge_top_k_into(&candidates, &their_indices, 2, &mut values, &mut indices)?;
    /// assert_eq!(gpu.download(&indices)?, [5, 1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the options are unsorted or have a `first_index`, if the results are not a
    ///   multiple of k, or if the candidates are not a multiple of the results.
    /// - [`Error::WrongLength`] if there are not as many indices as values, among the candidates or the results.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    pub fn merge_top_k_into<T: Element, I: Index>(
        &self,
        candidate_values: &impl Readable<T>,
        candidate_indices: &impl Readable<I>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        merge_shards(self, (candidate_values, candidate_indices), k.into(), values, indices)
    }
}
