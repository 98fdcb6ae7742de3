//! What a pool asks of an allocator.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use super::size_class::size_class;
use crate::memory::block::ALIGNMENT;
use crate::{Error, Result};

/// A source of device memory for a [`Pool`](crate::memory::Pool).
///
/// The pool does the locking, the caching for each stream and everything to do with graphs. It calls the allocator
/// with its context current, and never with a stream that is being captured.
///
/// # Safety
///
/// A block must be device memory of `context()`, aligned to 256 bytes, that overlaps no other until it is freed. Work
/// queued on the stream after `allocate` must not run before the work that was queued before the block's last `free`.
pub unsafe trait Allocator: Send + 'static {
    /// The context that owns the memory.
    fn context(&self) -> &Arc<CudaContext>;

    /// How the pool rounds requests and whether it keeps freed blocks. Asked once.
    fn caching(&self) -> Caching;

    /// The address of a block, ready for use on `stream`, or `None` if there is no room.
    ///
    /// # Errors
    ///
    /// Any failure other than a lack of room. The pool passes it on to its caller.
    fn allocate(&mut self, bytes: usize, stream: &CudaStream) -> Result<Option<u64>>;

    /// Takes a block back, once the work now queued on `stream` has finished.
    ///
    /// # Errors
    ///
    /// Any failure. If a destructor made the call, the context's next call reports an [`Error::Driver`], and other
    /// errors are lost.
    ///
    /// # Safety
    ///
    /// The block came from `allocate` with this size, is freed once, and no other work will touch it.
    unsafe fn free(&mut self, address: u64, bytes: usize, stream: &CudaStream) -> Result<()>;

    /// Returns to the system whatever can be returned. It may wait, and is the last resort before a request fails.
    ///
    /// # Errors
    ///
    /// Any failure. The pool passes it on to its caller.
    fn trim(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets the kernels of another context's card use every block, now and later. The pool has turned on that context's
    /// peer access, which is all that the memory of `cuMemAlloc` needs.
    ///
    /// # Errors
    ///
    /// Any failure. The pool passes it on to its caller.
    fn grant_access(&mut self, _peer: &CudaContext) -> Result<()> {
        Ok(())
    }

    /// How much memory the allocator has, and may have.
    fn footprint(&self) -> Footprint;
}

/// How a pool rounds requests before they reach its [`Allocator`], and whether streams keep the blocks that they free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caching {
    /// Round up by at most a sixteenth, so that similar sizes share blocks, and keep them.
    SizeClasses,
    /// Round up to a multiple of this many bytes, and keep blocks. After a miss, a stream keeps at most 1/256 of the
    /// budget.
    Multiples(usize),
    /// Round up to 256 bytes, and free at once.
    Off,
}

impl Caching {
    pub(crate) fn round(self, bytes: usize) -> Option<usize> {
        let bytes = bytes.max(1);
        match self {
            Self::SizeClasses => size_class(bytes),
            Self::Multiples(step) => bytes.checked_next_multiple_of(step),
            Self::Off => bytes.checked_next_multiple_of(ALIGNMENT),
        }
    }

    /// The most bytes that a stream's cache may keep after a miss.
    pub(crate) fn limit(self, budget: usize, peak: usize) -> usize {
        match self {
            Self::SizeClasses => (32 << 20) + 2 * peak,
            // Exact sizes recur less, and an arena packs badly around blocks that it does not know are free.
            Self::Multiples(_) => budget / 256,
            Self::Off => 0,
        }
    }
}

/// An [`Allocator`]'s own figures, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The most it will reserve.
    pub budget: usize,
    /// What it has taken from the driver.
    pub reserved: usize,
    /// The largest block that it has room for.
    pub largest_free: usize,
}

/// The most memory that an allocator may take.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Budget {
    /// This many bytes.
    Bytes(usize),
    /// This share of the card's total memory, from 0 to 1.
    Fraction(f64),
}

impl Budget {
    pub(super) fn bytes(self, context: &CudaContext) -> Result<usize> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Fraction(share) => {
                Error::check((0.0..=1.0).contains(&share), "a budget's fraction", "from 0 to 1")?;
                Ok((context.total_mem()? as f64 * share) as usize)
            }
        }
    }
}
