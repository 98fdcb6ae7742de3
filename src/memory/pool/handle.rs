//! A pool as seen from one stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use cudarc::driver::{CudaStream, result};

use super::deferred::drop_deferred;
use super::shared::{Pool, SharedPool};
use super::stream_state::StreamState;
use crate::memory::allocators::Caching;
use crate::memory::block::Block;
use crate::memory::driver::{RelaxedCapture, defer_error, is_outside_capture};
use crate::{Error, Result};

/// The driver reports the end of a graph that was captured through cudarc a little late. While there is such a graph,
/// a request that finds no room tries again for this many milliseconds.
const FOREIGN_GRAPH_WAIT_MS: u32 = 20;

/// Takes blocks for one stream, and takes them back.
///
/// `Gpu`s, buffers and graphs hold one, which keeps the pool and the stream's state alive for their blocks to return to.
pub(super) struct PoolHandle {
    pub pool: Arc<SharedPool>,
    pub state: Arc<StreamState>,
    pub stream: Arc<CudaStream>,
}

/// What a block must be ready for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ready {
    /// The next work on the handle's stream.
    InStreamOrder,
    /// Work on any stream. A stream under capture cannot wait for work outside its graph, so the host waits for the
    /// block's earlier users instead.
    Idle,
}

impl PoolHandle {
    pub fn new(pool: &Pool, stream: &Arc<CudaStream>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { pool: pool.0.clone(), state: pool.0.attach_stream(stream)?, stream: stream.clone() }))
    }

    /// A block from the cache, or else from the allocator.
    pub fn take(&self, requested: usize, ready: Ready) -> Result<Block> {
        let cached = || self.pool.caching.round(requested).and_then(|bytes| self.state.cache().take(bytes));
        cached().map_or_else(|| self.miss(requested, ready, cached), Ok)
    }

    /// A block for an algorithm's scratch or state. One that must be idle bypasses the cache, whose blocks may still be
    /// in use by queued work.
    pub fn take_for_workspace(&self, requested: usize, ready: Ready) -> Result<Block> {
        match ready {
            Ready::InStreamOrder => self.take(requested, ready),
            Ready::Idle => self.miss(requested, ready, || None),
        }
    }

    /// Asks the allocator. It tries `cached` first each time, because deferred frees may have refilled the cache.
    #[cold]
    fn miss(&self, requested: usize, ready: Ready, cached: impl Fn() -> Option<Block>) -> Result<Block> {
        self.pool.count_miss();
        // Another thread's capture must not begin now, and record the allocator's work.
        let _stream_lock = self.state.lock_stream();
        for _ in 0..FOREIGN_GRAPH_WAIT_MS {
            drop_deferred();
            let _relaxed = RelaxedCapture::enter(self.stream.context())?;
            if let Some(block) = cached().map_or_else(|| self.allocate(requested, ready), |block| Ok(Some(block)))? {
                return Ok(block);
            }
            if self.pool.foreign_graphs.load(Ordering::Relaxed) == 0 {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        Err(Error::OutOfMemory { requested, stats: self.pool.stats() })
    }

    fn allocate(&self, requested: usize, ready: Ready) -> Result<Option<Block>> {
        let Some(bytes) = self.pool.caching.round(requested) else { return Ok(None) };
        if ready == Ready::Idle {
            let block = self.pool.allocate(bytes, self.pool.side_stream(), &self.state)?;
            self.pool.side_stream().synchronize()?;
            return Ok(block);
        }
        let limit = self.pool.caching.limit(self.pool.budget, self.pool.peak());
        self.pool.free(&self.stream, || Ok(self.state.cache().blocks.evict(bytes, limit)))?;
        self.pool.allocate(bytes, &self.stream, &self.state)
    }

    /// Clears a block that was taken as `ready`, and leaves it as ready as it was.
    pub fn zero(&self, block: Block, ready: Ready) -> Result<()> {
        let _relaxed = RelaxedCapture::enter(self.stream.context())?;
        let stream = if ready == Ready::Idle { self.pool.side_stream() } else { &self.stream };
        // SAFETY: the caller holds the block.
        unsafe { result::memset_d8_async(block.address, 0, block.bytes, stream.cu_stream()) }?;
        if ready == Ready::Idle {
            stream.synchronize()?;
        }
        Ok(())
    }

    /// Takes back a block that only work now queued on the handle's stream may still use.
    pub fn put(&self, block: Block) {
        match self.pool.caching {
            Caching::Off => self.free(vec![block]),
            _ => self.state.cache().blocks.put(block),
        }
    }

    /// As [`Self::put`], but straight to the allocator. That queues work on the stream, so if another thread holds the
    /// stream, or it is being captured, the blocks go to the cache after all.
    pub fn free(&self, blocks: Vec<Block>) {
        let _relaxed = RelaxedCapture::in_drop(self.stream.context());
        let stream_lock = self.state.try_lock_stream();
        match self.state.stream_if_nameable().filter(|stream| stream_lock.is_some() && is_outside_capture(stream)) {
            Some(stream) => defer_error(stream.context(), self.pool.free(stream, || Ok(blocks))),
            None => blocks.into_iter().for_each(|block| self.state.cache().blocks.put(block)),
        }
    }
}

impl Drop for PoolHandle {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::in_drop(self.stream.context());
        defer_error(self.stream.context(), self.pool.detach_stream(self.state.id));
    }
}
