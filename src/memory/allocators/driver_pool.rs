//! The driver's own stream-ordered pool.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result, sys};

use super::allocator::{Allocator, Budget, Caching, Footprint};
use crate::Result;
use crate::memory::driver::{Access, Location, PINNED, RelaxedCapture, unless_out_of_memory};

/// The driver's stream-ordered pool under a budget, with no cache in front: every request is a driver call.
///
/// On a card that has no such pools it falls back on plain allocations, and then each free waits for its stream.
#[derive(Debug)]
pub struct DriverPool {
    context: Arc<CudaContext>,
    pool: Option<sys::CUmemoryPool>,
    budget: usize,
    reserved: usize,
}

// SAFETY: the driver's pool handles may be used from any thread.
unsafe impl Send for DriverPool {}

/// `CUmemPoolProps`, whose fields cudarc names differently for each CUDA version.
#[repr(C)]
struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    reserved: [u64; 9],
}

const _: () = assert!(size_of::<PoolProperties>() == size_of::<sys::CUmemPoolProps>());

impl DriverPool {
    /// Creates a pool of its own on the context's card. It takes no memory yet.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a fraction outside 0 to 1, or
    /// [`Error::Driver`](crate::Error::Driver).
    pub fn new(context: &Arc<CudaContext>, budget: Budget) -> Result<Self> {
        let _relaxed = RelaxedCapture::enter(context)?;
        let mut this = Self { context: context.clone(), pool: None, budget: budget.bytes(context)?, reserved: 0 };
        if context.has_async_alloc() {
            let properties = PoolProperties {
                allocation_type: PINNED,
                handle_types: 0,
                location: Location::of(context),
                reserved: [0; 9],
            };
            let mut pool = std::ptr::null_mut();
            // SAFETY: `properties` has the layout of the driver's struct.
            unsafe { sys::cuMemPoolCreate(&mut pool, (&raw const properties).cast()) }.result()?;
            this.pool = Some(pool);
            // By default the driver unmaps free memory at every synchronisation, and maps it again at great cost.
            let (threshold, mut bytes) =
                (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, this.budget as u64);
            // SAFETY: the pool is live, and this attribute is a u64.
            unsafe { sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()) }.result()?;
        }
        Ok(this)
    }
}

// SAFETY: the driver gives these guarantees for its own allocations.
unsafe impl Allocator for DriverPool {
    fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    fn caching(&self) -> Caching {
        Caching::Off
    }

    fn allocate(&mut self, bytes: usize, stream: &CudaStream) -> Result<Option<u64>> {
        if bytes > self.budget - self.reserved {
            return Ok(None);
        }
        let mut address = 0;
        // SAFETY: the pool and the stream are live.
        let status = unsafe {
            match self.pool {
                Some(pool) => sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.cu_stream()),
                None => sys::cuMemAlloc_v2(&mut address, bytes),
            }
        };
        Ok(unless_out_of_memory(status.result())?.map(|()| {
            self.reserved += bytes;
            address
        }))
    }

    unsafe fn free(&mut self, address: u64, bytes: usize, stream: &CudaStream) -> Result<()> {
        self.reserved -= bytes;
        // SAFETY: the caller vouches for the block, and either way it outlives the stream's work.
        Ok(unsafe {
            match self.pool {
                Some(_) => result::free_async(address, stream.cu_stream()),
                None => stream.synchronize().and_then(|()| result::free_sync(address)),
            }
        }?)
    }

    fn trim(&mut self) -> Result<()> {
        // SAFETY: the pool is live, and trimming leaves its allocations alone.
        Ok(self.pool.map_or(Ok(()), |pool| unsafe { sys::cuMemPoolTrimTo(pool, 0) }.result())?)
    }

    fn grant_access(&mut self, peer: &CudaContext) -> Result<()> {
        let access = Access::by(peer);
        // SAFETY: the pool is live, and the struct has the driver's layout.
        let grant = |pool| unsafe { sys::cuMemPoolSetAccess(pool, (&raw const access).cast(), 1) }.result();
        Ok(self.pool.map_or(Ok(()), grant)?)
    }

    fn footprint(&self) -> Footprint {
        Footprint { budget: self.budget, reserved: self.reserved, largest_free: self.budget - self.reserved }
    }
}

impl Drop for DriverPool {
    fn drop(&mut self) {
        let Some(pool) = self.pool else { return };
        let _relaxed = RelaxedCapture::in_drop(&self.context);
        // SAFETY: the pool is ours, and the driver keeps it until its last block is freed.
        self.context.record_err(unsafe { sys::cuMemPoolDestroy(pool) }.result());
    }
}
