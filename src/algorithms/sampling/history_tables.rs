//! The histories of a batch's slots, on the device.

use super::records::RecordIndex;
use crate::call::Call;
use crate::runtime::abi::{HistorySummary, HistoryTables, MAX_PROCESSED_ROW, STRIP, TokenRecord};
use crate::{Buffer, Error, Gpu, Result};

/// The memory behind `HistoryTables`. Kernels index by what it holds, so it starts as empty histories and stays
/// consistent whichever launches are skipped.
#[derive(Debug)]
pub(super) struct Histories {
    pub vocabulary: usize,
    /// The most distinct tokens in a slot.
    pub capacity: usize,
    pub index: RecordIndex,
    summaries: Buffer<[u8; size_of::<HistorySummary>()]>,
    records: Buffer<TokenRecord>,
    marks: Buffer<u32>,
    places: Buffer<u32>,
}

impl Histories {
    pub fn new(gpu: &Gpu, slots: usize, vocabulary: usize, capacity: usize) -> Result<Self> {
        Error::check(vocabulary > 0, "the vocabulary", "at least 1")?;
        Error::check_limit("the vocabulary", vocabulary as u64, MAX_PROCESSED_ROW)?;
        Error::check(capacity > 0, "a history's capacity", "at least 1")?;
        let capacity = capacity.min(vocabulary);
        let places = slots.saturating_mul(buckets(vocabulary, capacity));
        Ok(Self {
            vocabulary,
            capacity,
            summaries: gpu.zeros(slots)?,
            records: gpu.uninit(slots.saturating_mul(capacity))?,
            marks: gpu.zeros(slots.saturating_mul(mark_words(vocabulary)))?,
            // A hash table must start empty. A token's own place is written before it is read.
            places: if capacity < vocabulary { gpu.zeros(places)? } else { gpu.uninit(places)? },
            index: RecordIndex::new(vocabulary)?,
        })
    }

    pub fn tables<'a>(&'a mut self, call: &mut Call<'a>) -> Result<HistoryTables> {
        Ok(HistoryTables {
            summaries: call.write(&mut self.summaries)?,
            records: call.write(&mut self.records)?,
            marks: call.write(&mut self.marks)?,
            places: call.write(&mut self.places)?,
            vocabulary: self.vocabulary as u32,
            words: mark_words(self.vocabulary) as u32,
            capacity: self.capacity as u32,
            buckets: buckets(self.vocabulary, self.capacity) as u32,
        })
    }
}

/// A bit for each token, and one for each quad.
fn mark_words(vocabulary: usize) -> usize {
    vocabulary.div_ceil(32) + vocabulary.div_ceil(STRIP as usize)
}

/// A place for each token, or a hash table that stays half empty.
fn buckets(vocabulary: usize, capacity: usize) -> usize {
    if capacity < vocabulary { 2 * capacity } else { vocabulary }
}

/// Null tables for slots without histories.
pub(super) fn tables_of<'a>(histories: Option<&'a mut Histories>, call: &mut Call<'a>) -> Result<HistoryTables> {
    histories.map_or(Ok(HistoryTables::default()), |histories| histories.tables(call))
}
