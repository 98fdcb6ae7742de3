//! The default allocator.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use super::allocator::{Allocator, Budget, Caching, Footprint};
use super::driver_pool::DriverPool;
use super::paged::Paged;
use crate::Result;

/// Smaller blocks are left to the driver: they are a small share of the bytes, and each would pin a whole page.
const SMALLEST_PAGED_BLOCK: usize = 256 << 10;
/// Under this, rounding to pages would cost more than it saves.
const SMALLEST_PAGED_BUDGET: usize = 64 << 20;
/// The virtual addresses that are reserved for each byte of the budget, so that holes between blocks do not use them up.
const ADDRESSES_PER_BYTE: usize = 4;

/// The default allocator: size classes, cached for each stream, over memory that grows as it is needed.
///
/// Large blocks are packed into one range of addresses whose pages are mapped one by one, so memory that is free in
/// scattered pieces can still serve a large request. Small ones come from a [`DriverPool`].
#[derive(Debug)]
pub struct CachingPool {
    driver: DriverPool,
    /// Absent under a small budget, and on a card that cannot map pages.
    paged: Option<Paged>,
}

impl CachingPool {
    /// Creates an empty pool on the context's card.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a fraction outside 0 to 1, or
    /// [`Error::Driver`](crate::Error::Driver).
    pub fn new(context: &Arc<CudaContext>, budget: Budget) -> Result<Self> {
        let driver = DriverPool::new(context, budget)?;
        let most = driver.footprint().budget.min(context.total_mem()?);
        let paged = (most >= SMALLEST_PAGED_BUDGET).then(|| Paged::new(context, ADDRESSES_PER_BYTE * most).ok());
        Ok(Self { driver, paged: paged.flatten() })
    }

    /// What the budget has left.
    fn room(&self) -> usize {
        self.driver.footprint().largest_free - self.paged.as_ref().map_or(0, Paged::mapped_bytes)
    }
}

// SAFETY: each block is the driver pool's or the paged range's, which orders its reuse, and goes back to the same.
unsafe impl Allocator for CachingPool {
    fn context(&self) -> &Arc<CudaContext> {
        self.driver.context()
    }

    fn caching(&self) -> Caching {
        Caching::SizeClasses
    }

    fn allocate(&mut self, bytes: usize, stream: &CudaStream) -> Result<Option<u64>> {
        let room = self.room();
        match &mut self.paged {
            Some(paged) if bytes >= SMALLEST_PAGED_BLOCK => paged.allocate(bytes, room, stream),
            _ if bytes <= room => self.driver.allocate(bytes, stream),
            _ => Ok(None),
        }
    }

    unsafe fn free(&mut self, address: u64, bytes: usize, stream: &CudaStream) -> Result<()> {
        match &mut self.paged {
            Some(paged) if paged.contains(address) => paged.free(address, bytes, stream),
            // SAFETY: the caller's promise is the same.
            _ => unsafe { self.driver.free(address, bytes, stream) },
        }
    }

    fn trim(&mut self) -> Result<()> {
        self.paged.as_mut().map_or(Ok(()), Paged::trim)?;
        self.driver.trim()
    }

    fn grant_access(&mut self, peer: &CudaContext) -> Result<()> {
        self.paged.as_mut().map_or(Ok(()), |paged| paged.grant_access(peer))?;
        self.driver.grant_access(peer)
    }

    fn footprint(&self) -> Footprint {
        let (budget, idle) = (self.driver.footprint().budget, self.paged.as_ref().map_or(0, Paged::idle_bytes));
        Footprint { budget, reserved: budget - self.room(), largest_free: self.room() + idle }
    }
}
