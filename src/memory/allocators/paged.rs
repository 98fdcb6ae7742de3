//! A range of virtual addresses that has memory behind it only where it is needed, by CUDA's virtual memory API.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, sys};

use super::buddy::Buddy;
use super::pending_frees::PendingFrees;
use crate::Result;
use crate::memory::block::ALIGNMENT;
use crate::memory::driver::{Access, Location, PINNED, RelaxedCapture, unless_out_of_memory};

/// `CUmemAllocationProp`, whose fields cudarc names differently for each CUDA version.
#[derive(Debug)]
#[repr(C)]
struct PageProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    reserved: [u64; 2],
}

const _: () = assert!(size_of::<PageProperties>() == size_of::<sys::CUmemAllocationProp>());

#[derive(Clone, Copy, Debug, Default)]
struct Page {
    mapped: bool,
    /// The number of blocks that lie on it.
    blocks: u32,
}

/// Packs blocks tightly into more addresses than it has memory for. A hole between blocks costs only addresses, once
/// [`Self::trim`] has given its pages back.
#[derive(Debug)]
pub struct Paged {
    context: Arc<CudaContext>,
    properties: PageProperties,
    /// For the context's own card, and then for its peers.
    access: Vec<Access>,
    base: u64,
    page_bytes: usize,
    pages: Vec<Page>,
    mapped: usize,
    buddy: Buddy,
    frees: PendingFrees,
}

impl Paged {
    /// Reserves at least `addresses` bytes of addresses. It fails on a card that cannot map pages.
    pub fn new(context: &Arc<CudaContext>, addresses: usize) -> Result<Self, DriverError> {
        let properties = PageProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location: Location::of(context),
            reserved: [0; 2],
        };
        let smallest = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        let (mut page_bytes, mut base) = (0, 0);
        // SAFETY: `properties` has the layout of the driver's struct.
        unsafe { sys::cuMemGetAllocationGranularity(&mut page_bytes, (&raw const properties).cast(), smallest) }
            .result()?;
        let pages = vec![Page::default(); addresses.div_ceil(page_bytes)];
        // SAFETY: reserving addresses touches no memory.
        unsafe { sys::cuMemAddressReserve(&mut base, pages.len() * page_bytes, 0, 0, 0) }.result()?;
        let (buddy, frees) = (Buddy::new(pages.len() * page_bytes / ALIGNMENT), PendingFrees::default());
        let access = vec![Access::by(context)];
        Ok(Self { context: context.clone(), properties, access, base, page_bytes, pages, mapped: 0, buddy, frees })
    }

    pub fn mapped_bytes(&self) -> usize {
        self.mapped * self.page_bytes
    }

    /// What [`Self::trim`] would give back.
    pub fn idle_bytes(&self) -> usize {
        self.idle_pages().len() * self.page_bytes
    }

    pub fn contains(&self, address: u64) -> bool {
        (self.base..self.page_address(self.pages.len())).contains(&address)
    }

    /// A block, if it needs no more than `room` bytes of new pages.
    pub fn allocate(&mut self, bytes: usize, room: usize, stream: &CudaStream) -> Result<Option<u64>> {
        self.frees.order_before(stream)?;
        let Some(start) = self.buddy.allocate(bytes.div_ceil(ALIGNMENT)) else { return Ok(None) };
        let (address, pages) = (self.base + (start * ALIGNMENT) as u64, self.pages_under(start, bytes));
        let mapped = self.map_missing(pages.clone(), room);
        match mapped {
            Ok(true) => self.pages[pages].iter_mut().for_each(|page| page.blocks += 1),
            _ => self.buddy.free(start..start + bytes.div_ceil(ALIGNMENT)),
        }
        Ok(mapped?.then_some(address))
    }

    /// Frees a block. Its pages stay mapped, for later blocks.
    pub fn free(&mut self, address: u64, bytes: usize, stream: &CudaStream) -> Result<()> {
        self.frees.record(stream)?;
        let start = (address - self.base) as usize / ALIGNMENT;
        self.buddy.free(start..start + bytes.div_ceil(ALIGNMENT));
        self.pages_under(start, bytes).for_each(|page| self.pages[page].blocks -= 1);
        Ok(())
    }

    /// Gives back the pages that no block lies on, after waiting for the work that was using them.
    pub fn trim(&mut self) -> Result<(), DriverError> {
        let idle = self.idle_pages();
        if !idle.is_empty() {
            self.frees.synchronize()?;
        }
        for page in idle {
            // SAFETY: nothing uses the page.
            unsafe { sys::cuMemUnmap(self.page_address(page), self.page_bytes) }.result()?;
            self.pages[page].mapped = false;
            self.mapped -= 1;
        }
        Ok(())
    }

    pub fn grant_access(&mut self, peer: &CudaContext) -> Result<(), DriverError> {
        let access = Access::by(peer);
        for page in (0..self.pages.len()).filter(|&page| self.pages[page].mapped) {
            // SAFETY: the page is mapped, and the struct has the driver's layout.
            unsafe { sys::cuMemSetAccess(self.page_address(page), self.page_bytes, (&raw const access).cast(), 1) }
                .result()?;
        }
        if !self.access.contains(&access) {
            self.access.push(access);
        }
        Ok(())
    }

    /// Maps those of the pages that are not mapped, if `room` and the card allow.
    fn map_missing(&mut self, pages: Range<usize>, room: usize) -> Result<bool> {
        let missing = Vec::from_iter(pages.filter(|&page| !self.pages[page].mapped));
        let bytes = missing.len() * self.page_bytes;
        // Asking first saves filling the card for a request that cannot succeed.
        if bytes > 0 && (bytes > room || bytes > self.context.mem_get_info()?.0) {
            return Ok(false);
        }
        Ok(unless_out_of_memory(missing.into_iter().try_for_each(|page| self.map(page)))?.is_some())
    }

    fn map(&mut self, page: usize) -> Result<(), DriverError> {
        let (address, bytes, mut memory) = (self.page_address(page), self.page_bytes, 0);
        // SAFETY: the page is reserved and not mapped, and both structs have the driver's layouts. The mapping keeps
        // the memory alive without its handle.
        unsafe {
            sys::cuMemCreate(&mut memory, bytes, (&raw const self.properties).cast(), 0).result()?;
            let mapped = sys::cuMemMap(address, bytes, 0, memory, 0).result();
            sys::cuMemRelease(memory).result().and(mapped)?;
            let opened = sys::cuMemSetAccess(address, bytes, self.access.as_ptr().cast(), self.access.len()).result();
            opened.inspect_err(|_| _ = sys::cuMemUnmap(address, bytes))?;
        }
        self.pages[page].mapped = true;
        self.mapped += 1;
        Ok(())
    }

    fn idle_pages(&self) -> Vec<usize> {
        (0..self.pages.len()).filter(|&page| matches!(self.pages[page], Page { mapped: true, blocks: 0 })).collect()
    }

    fn pages_under(&self, start: usize, bytes: usize) -> Range<usize> {
        start * ALIGNMENT / self.page_bytes..(start * ALIGNMENT + bytes).div_ceil(self.page_bytes)
    }

    fn page_address(&self, page: usize) -> u64 {
        self.base + (page * self.page_bytes) as u64
    }
}

impl Drop for Paged {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::in_drop(&self.context);
        let trimmed = self.trim();
        self.context.record_err(trimmed);
        // A block that never came back may still be in use, and a leak is better than a fault.
        if self.mapped == 0 {
            // SAFETY: the range is ours, and empty.
            self.context
                .record_err(unsafe { sys::cuMemAddressFree(self.base, self.pages.len() * self.page_bytes) }.result());
        }
    }
}
