//! Top-k of split rows: each rank's best k, one all-gather, and a merge.

use std::marker::PhantomData;

use super::Group;
use super::exchange::Gather;
use super::shard::{Gathered, Kind, Shard, Split};
use crate::call::Call;
use crate::{Element, Error, Gpu, Input, RawSlice, Result, TopK, Writable, ragged_rows};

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
            let candidates = Candidates::offer(split, &mut call, &shard, *options)?;
            // SAFETY: the call holds the scratch.
            unsafe { split.group.all_gather(&candidates.gathers())? };
            candidates.merge_into(gpu, &mut values, &mut indices)
        })
    }
}

/// Each rank's best k of each row.
pub(super) struct Candidates<T> {
    pub best: Gathered<T>,
    pub places: Gathered<u32>,
    options: TopK,
}

impl<T: Element> Candidates<T> {
    /// Finds this rank's.
    pub fn offer(split: &Split, call: &mut Call, shard: &Shard<T>, options: TopK) -> Result<Self> {
        let (gpu, len) = (split.group.gpu(), split.rows * options.k);
        let (mut best, mut places) = (split.gathered::<T>(call, len)?, split.gathered::<u32>(call, len)?);
        let local = options.first_index(options.first_index + split.first_column());
        if options.k <= shard.columns {
            gpu.top_k_into(shard.cut(&shard.items), local, &mut best.own, &mut places.own)?;
        } else {
            // Only ragged rows may be shorter than k, and their results are padded.
            let (mut lengths, stride) = (split.scratch(call, split.rows)?, shard.stride.max(1));
            gpu.fill(&mut lengths, shard.columns as u64)?;
            // SAFETY: this may reach past the shard, but only with padding, which is never read.
            let padded = unsafe { split.view::<T>(shard.items.start(), split.rows * stride) };
            gpu.top_k_into(ragged_rows(&padded, stride, &lengths), local, &mut best.own, &mut places.own)?;
        }
        Ok(Self { best, places, options })
    }

    pub fn gathers(&self) -> [Gather; 2] {
        [self.best.gather(), self.places.gather()]
    }

    /// After the all-gather.
    pub fn merge_into(&self, gpu: &Gpu, values: &mut RawSlice<T>, indices: &mut RawSlice<u32>) -> Result<()> {
        gpu.merge_top_k_into(&self.best.all, &self.places.all, self.options.first_index(0), values, indices)
    }
}
