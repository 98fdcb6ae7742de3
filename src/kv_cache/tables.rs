//! The block tables on the device, which follow the manager's by the entries that changed.

use cudarc::driver::{CudaView, result};

use super::copy::BlockShape;
use super::layout::{NO_BLOCK, PrefixLayout};
use super::sequence::Rows;
use crate::runtime::abi::BlockArray;
use crate::{Buffer, Gpu, Result};

/// The block tables on the device, as of the last [`update_tables`](super::PrefixCache::update_tables). Their addresses
/// never change.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tables<'a> {
    /// `[max_sequences][table_width]`: each sequence's blocks in order, with [`NO_BLOCK`] after them and behind a
    /// sliding window.
    pub blocks: CudaView<'a, u32>,
    /// `[max_sequences]`: each sequence's reserved positions, committed or not, and 0 for a free row.
    pub lengths: CudaView<'a, u32>,
}

pub struct DeviceTables {
    gpu: Gpu,
    layout: PrefixLayout,
    /// The block tables, followed by the lengths.
    entries: Buffer<u32>,
}

impl DeviceTables {
    /// Tables in which every row is free. They can be far larger than the host's memory, so the device fills them.
    pub fn new(gpu: &Gpu, layout: PrefixLayout) -> Result<Self> {
        let blocks = layout.max_sequences * layout.table_width();
        let mut entries = gpu.zeros(blocks + layout.max_sequences)?;
        let mut call = gpu.call()?;
        let (address, bytes) = (call.write(&mut entries)?, blocks * size_of::<u32>());
        // SAFETY: the buffer is longer than this.
        unsafe { result::memset_d8_async(address, NO_BLOCK as u8, bytes, gpu.stream().cu_stream())? };
        drop(call);
        Ok(Self { gpu: gpu.clone(), layout, entries })
    }

    pub fn view(&self) -> Tables<'_> {
        let (blocks, lengths) = self.entries.as_view().split_at(self.entries.len() - self.layout.max_sequences);
        Tables { blocks, lengths }
    }

    /// Queues the changes, which stay pending if that fails.
    pub fn update(&mut self, rows: &mut Rows) -> Result<()> {
        let (positions, values): (Vec<u32>, Vec<u32>) = changes(rows, self.layout).unzip();
        if positions.is_empty() {
            return Ok(());
        }
        let (changes, entries) = (self.gpu.upload(&[&positions[..], &values].concat())?, self.entries.len());
        let mut call = self.gpu.call()?;
        let (entry, ids) = (BlockShape { planes: 1, piece_bytes: 4 }, call.read(&changes)?);
        let from = entry.packed(ids + size_of_val(&positions[..]) as u64, values.len());
        let to = BlockArray { ids, ..entry.packed(call.write(&mut self.entries)?, entries) };
        // SAFETY: `changes` holds a position and a value for each copy.
        unsafe { entry.copy(&call, from, to, values.len())? };
        rows.stale.clear();
        Ok(())
    }
}

/// The position and the new value of each stale entry, in an array of the block tables followed by the lengths.
pub fn changes(rows: &Rows, layout: PrefixLayout) -> impl Iterator<Item = (u32, u32)> {
    let width = layout.table_width();
    rows.stale.iter().flat_map(move |(&number, stale)| {
        let (blocks, length) = rows.by_number(number).map_or((&[][..], 0), |row| (&row.blocks, row.reserved));
        let block = move |index| ((number * width + index) as u32, blocks.get(index).copied().unwrap_or(NO_BLOCK));
        stale.clone().map(block).chain([((layout.max_sequences * width + number) as u32, length as u32)])
    })
}
