//! The histories of a batch's slots, on the device.

use cudarc::driver::result::memset_d8_async;

use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    Address, FillHistoryArguments, HistorySummary, HistoryTables, MAX_PROCESSED_ROW, Penalties, TokenRecord,
};
use crate::{Buffer, Error, Gpu, Result, kernels};

// SAFETY: a record is three 32-bit numbers, so it has no padding and any bits are valid.
unsafe impl bytemuck::Pod for TokenRecord {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for TokenRecord {}

/// The memory behind `HistoryTables`. Kernels index by what it holds, so it starts as empty histories and stays
/// consistent whichever launches are skipped.
#[derive(Debug)]
pub(super) struct Histories {
    pub vocabulary: usize,
    summaries: Buffer<[u8; size_of::<HistorySummary>()]>,
    records: Buffer<[u8; size_of::<TokenRecord>()]>,
    /// A bit for each token that has a record.
    marks: Buffer<u32>,
    /// For each such token, which record that is.
    places: Buffer<u32>,
}

impl Histories {
    pub fn new(gpu: &Gpu, slots: usize, vocabulary: usize) -> Result<Self> {
        Error::check(vocabulary > 0, "the vocabulary", "at least 1")?;
        Error::check_limit("the vocabulary", vocabulary as u64, MAX_PROCESSED_ROW)?;
        Ok(Self {
            vocabulary,
            summaries: gpu.zeros(slots)?,
            records: gpu.uninit(slots.saturating_mul(vocabulary))?,
            marks: gpu.zeros(slots.saturating_mul(vocabulary.div_ceil(32)))?,
            places: gpu.uninit(slots.saturating_mul(vocabulary))?,
        })
    }

    pub fn tables<'a>(&'a mut self, call: &mut Call<'a>) -> Result<HistoryTables> {
        Ok(HistoryTables {
            summaries: call.write(&mut self.summaries)?,
            records: call.write(&mut self.records)?,
            marks: call.write(&mut self.marks)?,
            places: call.write(&mut self.places)?,
            vocabulary: self.vocabulary as u32,
            words: self.vocabulary.div_ceil(32) as u32,
        })
    }

    /// Leaves only `records`, which are in the vocabulary, in a slot's history.
    pub fn reset(
        &mut self,
        gpu: &Gpu,
        slot: usize,
        penalties: Option<Penalties>,
        records: &[TokenRecord],
    ) -> Result<()> {
        Error::check(slot < self.summaries.len(), "a slot's index", "less than the number of slots")?;
        // Clearing the slot's bits without the kernel, which resets its count, would let the records outgrow their
        // room.
        if gpu.diagnostics.skips_launches {
            return Ok(());
        }
        let uploaded = if records.is_empty() { None } else { Some(gpu.upload(records)?) };
        let mut call = gpu.call()?;
        let tables = self.tables(&mut call)?;
        let arguments = FillHistoryArguments {
            tables,
            records: uploaded.as_ref().map_or(Ok(0), |records| call.read(records))?,
            slot: slot as u64,
            count: records.len() as u32,
            sets_penalties: penalties.is_some().into(),
            penalties: penalties.unwrap_or_default(),
        };
        let kernel = call.kernel(kernels::fill_history())?;
        let bytes = tables.words as usize * size_of::<u32>();
        // SAFETY: each slot has this many bytes of marks.
        unsafe { memset_d8_async(tables.marks + (slot * bytes) as Address, 0, bytes, gpu.stream.cu_stream())? };
        // SAFETY: the slot and the records' tokens are within the tables.
        unsafe { call.launch(&kernel, Launch::new(records.len() as u64 / 256 + 1, 256), &arguments) }
    }
}
