//! The allocators that reserve their whole budget at the start, and carve it up themselves.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result};
use slab::Slab;

use super::allocator::{Allocator, Budget, Caching, Footprint};
use super::buddy::Buddy;
use super::pending_frees::PendingFrees;
use crate::memory::block::ALIGNMENT;
use crate::memory::driver::{RelaxedCapture, unless_out_of_memory};
use crate::stats::Stats;
use crate::{Error, Result};

/// One driver allocation, counted in units.
#[derive(Debug)]
struct Arena {
    context: Arc<CudaContext>,
    base: u64,
    unit: usize,
    units: usize,
    blocks_out: usize,
    frees: PendingFrees,
}

impl Arena {
    fn new(context: &Arc<CudaContext>, budget: Budget, unit: usize) -> Result<Self> {
        let _relaxed = RelaxedCapture::enter(context)?;
        let budget = budget.bytes(context)?;
        let units = budget / unit;
        Error::check(units > 0, "the budget", "at least one block")?;
        // SAFETY: the memory is only ever handed out as uninitialised.
        let Some(base) = unless_out_of_memory(unsafe { result::malloc_sync(units * unit) })? else {
            let stats = Stats { budget, largest_free: context.mem_get_info()?.0, ..Stats::default() };
            return Err(Error::OutOfMemory { requested: units * unit, stats });
        };
        Ok(Self { context: context.clone(), base, unit, units, blocks_out: 0, frees: PendingFrees::default() })
    }

    /// The address of the block at unit `start`.
    fn lend(&mut self, start: usize, stream: &CudaStream) -> Result<u64> {
        self.frees.order_before(stream)?;
        self.blocks_out += 1;
        Ok(self.base + (start * self.unit) as u64)
    }

    /// The unit at which a returned block starts.
    fn take_back(&mut self, address: u64, stream: &CudaStream) -> Result<usize> {
        self.frees.record(stream)?;
        self.blocks_out -= 1;
        Ok((address - self.base) as usize / self.unit)
    }

    fn footprint(&self, largest_free_units: usize) -> Footprint {
        let bytes = self.units * self.unit;
        Footprint { budget: bytes, reserved: bytes, largest_free: largest_free_units * self.unit }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // A block that never came back may still be in use, and a leak is better than a fault.
        if self.blocks_out == 0 {
            let _relaxed = RelaxedCapture::in_drop(&self.context);
            let idle = self.frees.synchronize();
            // SAFETY: every block is back, and the work on it has finished.
            self.context.record_err(idle.and_then(|()| unsafe { result::free_sync(self.base) }));
        }
    }
}

/// A buddy allocator over one reservation. It gives back the unused tail of each block, so a request costs its size
/// rounded up to 256 bytes. A request of over 64 KiB may span neighbouring blocks, and takes the tightest such run.
#[derive(Debug)]
pub struct BuddyAllocator {
    arena: Arena,
    buddy: Buddy,
}

impl BuddyAllocator {
    /// Reserves the whole budget now, and keeps it until dropped.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if the card has no room for the budget, [`Error::InvalidArgument`] for a budget under
    /// 256 bytes or a fraction outside 0 to 1, or [`Error::Driver`].
    pub fn new(context: &Arc<CudaContext>, budget: Budget) -> Result<Self> {
        let arena = Arena::new(context, budget, ALIGNMENT)?;
        Ok(Self { buddy: Buddy::new(arena.units), arena })
    }
}

// SAFETY: the buddy system's ranges are disjoint and within the arena, which orders their reuse.
unsafe impl Allocator for BuddyAllocator {
    fn context(&self) -> &Arc<CudaContext> {
        &self.arena.context
    }

    fn caching(&self) -> Caching {
        Caching::Multiples(ALIGNMENT)
    }

    fn allocate(&mut self, bytes: usize, stream: &CudaStream) -> Result<Option<u64>> {
        let start = self.buddy.allocate(bytes.div_ceil(ALIGNMENT).max(1));
        start.map(|start| self.arena.lend(start, stream)).transpose()
    }

    unsafe fn free(&mut self, address: u64, bytes: usize, stream: &CudaStream) -> Result<()> {
        let start = self.arena.take_back(address, stream)?;
        self.buddy.free(start..start + bytes.div_ceil(ALIGNMENT).max(1));
        Ok(())
    }

    fn footprint(&self) -> Footprint {
        self.arena.footprint(self.buddy.largest_free())
    }
}

/// Blocks of one size from one reservation. It cannot fragment, and refuses any request larger than a block.
#[derive(Debug)]
pub struct BlockPool {
    arena: Arena,
    /// The keys are the numbers of the blocks in use.
    used: Slab<()>,
}

impl BlockPool {
    /// Reserves as many blocks as fit in the budget, each of `block_bytes` rounded up to 256.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if the card has no room for the budget, [`Error::InvalidArgument`] for an empty block, a
    /// budget under one block or a fraction outside 0 to 1, or [`Error::Driver`].
    pub fn new(context: &Arc<CudaContext>, budget: Budget, block_bytes: usize) -> Result<Self> {
        Error::check(block_bytes > 0, "a block", "at least one byte")?;
        let unit = block_bytes.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        let arena = Arena::new(context, budget, unit)?;
        Ok(Self { used: Slab::new(), arena })
    }

    fn has_room(&self) -> bool {
        self.used.len() < self.arena.units
    }
}

// SAFETY: each slot has one holder. A slab reuses vacant keys first, so the slot is within the arena, which orders
// its reuse.
unsafe impl Allocator for BlockPool {
    fn context(&self) -> &Arc<CudaContext> {
        &self.arena.context
    }

    fn caching(&self) -> Caching {
        Caching::Multiples(self.arena.unit)
    }

    fn allocate(&mut self, bytes: usize, stream: &CudaStream) -> Result<Option<u64>> {
        let slot = (bytes <= self.arena.unit && self.has_room()).then(|| self.used.insert(()));
        slot.map(|slot| self.arena.lend(slot, stream)).transpose()
    }

    unsafe fn free(&mut self, address: u64, _bytes: usize, stream: &CudaStream) -> Result<()> {
        self.used.remove(self.arena.take_back(address, stream)?);
        Ok(())
    }

    fn footprint(&self) -> Footprint {
        self.arena.footprint(self.has_room().into())
    }
}
