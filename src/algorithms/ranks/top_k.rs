//! Top-k of split rows: each rank's best k, one all-gather, and a merge.

use std::marker::PhantomData;

use super::Group;
use super::shard::{Kind, Split};
use crate::{Element, Error, Input, Result, TopK, Writable, ragged_rows};

/// From [`Group::plan_top_k`].
#[derive(Debug)]
pub struct TopKPlan<T> {
    split: Split,
    options: TopK,
    item: PhantomData<T>,
}

impl Group {
    /// Plans [`Gpu::top_k`](crate::Gpu::top_k) of `rows` rows, of which this rank holds `columns` columns.
    ///
    /// A run takes one collective, and gives every rank the very results of one card, always sorted.
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] if k is over a whole row's length, an index would not fit a `u32`, or there would be over
    ///   2³² results.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_top_k<T: Element>(&self, rows: usize, columns: usize, k: impl Into<TopK>) -> Result<TopKPlan<T>> {
        let options = TopK { sorted: true, ..k.into() };
        let TopK { k, smallest, first_index, .. } = options;
        Split::check_results(rows, k)?;
        let terms = [("k", k as u64), ("which items are best", smallest.into()), ("the first index", first_index)];
        let split = Split::agree(self, Kind::TopK, T::TYPE, [rows, columns], &terms)?;
        Error::check_limit("k", k as u64, split.whole_columns())?;
        let end = first_index.saturating_add(split.whole_columns());
        Error::check_limit("the end of a whole row, with 32-bit indices,", end, u32::MAX.into())?;
        Ok(TopKPlan { split, options, item: PhantomData })
    }
}

impl<T: Element> TopKPlan<T> {
    /// Writes k values for each row, and their indices in the whole row. The shard may have padding between its rows.
    pub fn run(
        &self,
        shard: impl Input<T>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<u32>,
    ) -> Result<()> {
        let Self { split, options, .. } = self;
        let (gpu, len) = (split.group.gpu(), split.rows * options.k);
        let mut call = gpu.call()?;
        let shard = split.read(&mut call, &shard)?;
        let mut values = split.write::<T>(&mut call, "values", values, len)?;
        let mut indices = split.write::<u32>(&mut call, "indices", indices, len)?;
        split.group.together(|| {
            let (mut best, mut places) = (split.gathered::<T>(&mut call, len)?, split.gathered::<u32>(&mut call, len)?);
            let local = options.first_index(options.first_index + split.first_column());
            if options.k <= shard.columns {
                gpu.top_k_into(shard.cut(&shard.items), local, &mut best.own, &mut places.own)?;
            } else {
                // Only ragged rows may be shorter than k, and their results are padded.
                let (mut lengths, stride) = (split.scratch(&mut call, split.rows)?, shard.stride.max(1));
                gpu.fill(&mut lengths, shard.columns as u64)?;
                // SAFETY: this may reach past the shard, but only with padding, which is never read.
                let padded = unsafe { split.view::<T>(shard.items.start(), split.rows * stride) };
                gpu.top_k_into(ragged_rows(&padded, stride, &lengths), local, &mut best.own, &mut places.own)?;
            }
            // SAFETY: the call holds the scratch.
            unsafe { split.group.all_gather(&[best.gather(), places.gather()])? };
            gpu.merge_top_k_into(&best.all, &places.all, options.first_index(0), &mut values, &mut indices)
        })
    }
}
