//! One stream's way into a pool.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use cudarc::driver::{CudaStream, result};

use super::deferred::drop_deferred;
use super::driver::{Relaxed, defer_error, is_per_thread, is_quiet, stream_id};
use super::lane::Lane;
use super::ledger::Block;
use super::pool::Shared;
use super::thread_exit::watch_thread;
use super::{Caching, Pool, lock};
use crate::{Error, Result};

/// The driver announces a graph's end a little late, so a request that would fail waits up to this many milliseconds.
const GRAPH_PATIENCE: u32 = 20;

/// A `Gpu`'s memory: a pool, and a home in it for each stream that the `Gpu`'s handle stands for.
pub(crate) struct Memory {
    pub pool: Pool,
    homes: Homes,
}

enum Homes {
    One(Arc<Home>),
    /// With each home, a token that dies with its thread.
    PerThread(Arc<CudaStream>, Mutex<Vec<(Weak<()>, Arc<Home>)>>),
}

impl Memory {
    /// Without a pool, it takes the context's default.
    pub fn new(stream: &Arc<CudaStream>, pool: Option<&Pool>) -> Result<Self> {
        drop_deferred();
        let pool = pool.cloned().map_or_else(|| Pool::default_for(stream.context()), Ok)?;
        Error::check(pool.0.context() == stream.context(), "the pool", "of the same context as the stream")?;
        let homes = if is_per_thread(stream) {
            Homes::PerThread(stream.clone(), Mutex::default())
        } else {
            Homes::One(Home::new(&pool, stream)?)
        };
        Ok(Self { pool, homes })
    }

    pub(super) fn home(&self) -> Result<Arc<Home>> {
        let (stream, homes) = match &self.homes {
            Homes::One(home) => return Ok(home.clone()),
            Homes::PerThread(stream, homes) => (stream, homes),
        };
        let id = stream_id(stream);
        let mut homes = lock(homes);
        if let Some((_, home)) = homes.iter().find(|(_, home)| home.lane.id == id) {
            return Ok(home.clone());
        }
        homes.retain(|(thread, _)| thread.strong_count() > 0);
        Ok(homes.push_mut((watch_thread(stream), Home::new(&self.pool, stream)?)).1.clone())
    }
}

/// Keeps a pool and one of its lanes open, for as long as a `Gpu`, a buffer or a graph may return blocks there.
pub(super) struct Home {
    pub pool: Arc<Shared>,
    pub lane: Arc<Lane>,
    pub stream: Arc<CudaStream>,
}

/// What a block must be ready for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ready {
    /// The next work on the home stream.
    InStreamOrder,
    /// Anything. This is for a stream under capture, which cannot wait for work outside its graph, so the host does.
    Idle,
}

impl Home {
    fn new(pool: &Pool, stream: &Arc<CudaStream>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { pool: pool.0.clone(), lane: pool.0.join_lane(stream)?, stream: stream.clone() }))
    }

    /// A block from the cache, or else from the allocator.
    pub fn take(&self, requested: usize, ready: Ready) -> Result<Block> {
        let cached = || self.pool.caching.round(requested).and_then(|bytes| self.lane.shelf().take(bytes));
        cached().map_or_else(|| self.miss(requested, ready, cached), Ok)
    }

    /// A block for an algorithm's own use. A graph's never comes from the cache, so that it is idle from the start.
    pub fn take_for_work(&self, requested: usize, ready: Ready) -> Result<Block> {
        match ready {
            Ready::InStreamOrder => self.take(requested, ready),
            Ready::Idle => self.miss(requested, ready, || None),
        }
    }

    #[cold]
    fn miss(&self, requested: usize, ready: Ready, cached: impl Fn() -> Option<Block>) -> Result<Block> {
        self.pool.count_miss();
        // Another thread's capture must not begin now, and record the allocator's work.
        let _turn = self.lane.turn();
        for _ in 0..GRAPH_PATIENCE {
            drop_deferred();
            let _relaxed = Relaxed::enter(self.stream.context())?;
            if let Some(block) = cached().map_or_else(|| self.allocate(requested, ready), |block| Ok(Some(block)))? {
                return Ok(block);
            }
            if self.pool.tied_graphs.load(Ordering::Relaxed) == 0 {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        Err(Error::OutOfMemory { requested, stats: self.pool.stats() })
    }

    fn allocate(&self, requested: usize, ready: Ready) -> Result<Option<Block>> {
        let Some(bytes) = self.pool.caching.round(requested) else { return Ok(None) };
        if ready == Ready::Idle {
            let block = self.pool.allocate(bytes, self.pool.side(), &self.lane)?;
            self.pool.side().synchronize()?;
            return Ok(block);
        }
        let limit = self.pool.caching.limit(self.pool.budget, self.pool.peak());
        self.pool.free(&self.stream, || Ok(self.lane.shelf().cache.evict(bytes, limit)))?;
        self.pool.allocate(bytes, &self.stream, &self.lane)
    }

    /// Clears a block that was taken as `ready`, and leaves it as ready as it was.
    pub fn zero(&self, block: Block, ready: Ready) -> Result<()> {
        let _relaxed = Relaxed::enter(self.stream.context())?;
        let stream = if ready == Ready::Idle { self.pool.side() } else { &self.stream };
        // SAFETY: the caller holds the block.
        unsafe { result::memset_d8_async(block.address, 0, block.bytes, stream.cu_stream()) }?;
        if ready == Ready::Idle {
            stream.synchronize()?;
        }
        Ok(())
    }

    /// Takes back a block that only work now queued on the home stream may still use.
    pub fn put(&self, block: Block) {
        match self.pool.caching {
            Caching::Off => self.free(vec![block]),
            _ => self.lane.shelf().cache.put(block),
        }
    }

    /// As [`Self::put`], but past the cache if the stream can be told.
    pub fn free(&self, blocks: Vec<Block>) {
        let _relaxed = Relaxed::in_drop(self.stream.context());
        let turn = self.lane.try_turn();
        match self.lane.stream_if_here().filter(|stream| turn.is_some() && is_quiet(stream)) {
            Some(stream) => defer_error(stream.context(), self.pool.free(stream, || Ok(blocks))),
            None => blocks.into_iter().for_each(|block| self.lane.shelf().cache.put(block)),
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _relaxed = Relaxed::in_drop(self.stream.context());
        defer_error(self.stream.context(), self.pool.leave_lane(self.lane.id));
    }
}
