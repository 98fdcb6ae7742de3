//! One allocator, shared between streams and threads.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed as Unordered;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaContext, CudaStream};

use super::deferred::drop_deferred;
use super::lock::lock;
use super::stream_state::StreamState;
use crate::memory::allocators::{Allocator, Budget, Caching, CachingPool};
use crate::memory::block::{ALIGNMENT, Block};
use crate::memory::driver::{RelaxedCapture, SideStream, StreamId, defer_error, enable_peer_access, stream_id};
use crate::stats::Stats;
use crate::{Error, Result};

/// Device memory under one budget, for any number of streams and threads. Clones are the same pool.
///
/// Each stream keeps the blocks that it frees. When memory runs short, those go back to the [`Allocator`] first. The
/// streams then wait for each other through events, so the host does not have to.
#[derive(Clone)]
pub struct Pool(pub(super) Arc<SharedPool>);

impl Pool {
    /// A pool over `allocator`. Give it to a `Gpu` with [`Gpu::with_pool`](crate::Gpu::with_pool).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the allocator's [`Caching`] does not round to multiples of 256 bytes, or
    /// [`Error::Driver`].
    pub fn new(allocator: impl Allocator) -> Result<Self> {
        let caching = allocator.caching();
        let aligned = caching.round(1).is_some_and(|bytes| bytes.is_multiple_of(ALIGNMENT));
        Error::check(aligned, "an allocator's rounding", "a positive multiple of 256 bytes")?;
        Ok(Self(Arc::new(SharedPool {
            caching,
            budget: allocator.footprint().budget,
            side_stream: SideStream::new(allocator.context())?,
            allocator: Mutex::new(Box::new(allocator)),
            streams: Mutex::default(),
            live: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            closed_streams_hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            foreign_graphs: AtomicUsize::new(0),
        })))
    }

    /// The pool that the context's `Gpu`s share unless they are given another.
    pub(super) fn default_for(context: &Arc<CudaContext>) -> Result<Self> {
        static DEFAULTS: Mutex<Vec<Weak<SharedPool>>> = Mutex::new(Vec::new());
        let mut defaults = lock(&DEFAULTS);
        defaults.retain(|pool| pool.strong_count() > 0);
        if let Some(pool) = defaults.iter().filter_map(Weak::upgrade).find(|pool| Arc::ptr_eq(pool.context(), context))
        {
            return Ok(Self(pool));
        }
        let pool = Self::new(CachingPool::new(context, Budget::Fraction(1.0))?)?;
        defaults.push(Arc::downgrade(&pool.0));
        Ok(pool)
    }

    /// The figures as they stand. Other threads may be changing them.
    pub fn stats(&self) -> Stats {
        drop_deferred();
        self.0.stats()
    }

    /// Gives back all that is cached, on every stream, and waits for the work that was using it.
    ///
    /// A stream that is being captured through cudarc keeps its cache.
    ///
    /// # Errors
    ///
    /// [`Error::Driver`], also for a fault in the work that it waits for, or what [`Allocator::trim`] returns.
    pub fn trim(&self) -> Result<()> {
        drop_deferred();
        let (pool, side_stream) = (&self.0, self.0.side_stream());
        let _relaxed = RelaxedCapture::enter(pool.context())?;
        for state in pool.streams() {
            pool.reclaim(&state, side_stream)?;
        }
        side_stream.synchronize()?;
        lock(&pool.allocator).trim()
    }

    /// Lets kernels on the card of `peer` read and write this pool's buffers, now and later.
    ///
    /// NCCL needs that between ranks of one process. Copies, such as [`Gpu::copy_to`](crate::Gpu::copy_to), do not. The
    /// pool cannot see a peer's work, so keep each buffer until that has finished.
    ///
    /// # Errors
    ///
    /// [`Error::Driver`] if the two cards cannot reach each other, or what [`Allocator::grant_access`] returns.
    pub fn grant_access(&self, peer: &CudaContext) -> Result<()> {
        if peer != &**self.0.context() {
            enable_peer_access(peer, self.0.context())?;
        }
        let _relaxed = RelaxedCapture::enter(self.0.context())?;
        lock(&self.0.allocator).grant_access(peer)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.0.stats()).finish()
    }
}

/// What the clones of a [`Pool`] share.
pub(super) struct SharedPool {
    pub caching: Caching,
    pub budget: usize,
    /// Held throughout a miss, so that nobody else takes the room that it makes.
    allocator: Mutex<Box<dyn Allocator>>,
    /// The pool's own stream, which allocates and frees on behalf of a stream that is being captured or is gone.
    side_stream: SideStream,
    /// The state of each stream, and the number of handles that are attached to it.
    streams: Mutex<Vec<(Arc<StreamState>, usize)>>,
    live: AtomicUsize,
    peak: AtomicUsize,
    closed_streams_hits: AtomicU64,
    misses: AtomicU64,
    /// The graphs that were captured through cudarc, and whose memory has not come back yet.
    pub foreign_graphs: AtomicUsize,
}

impl SharedPool {
    pub fn context(&self) -> &Arc<CudaContext> {
        self.side_stream().context()
    }

    pub fn side_stream(&self) -> &CudaStream {
        &self.side_stream.0
    }

    pub fn count_miss(&self) {
        self.misses.fetch_add(1, Unordered);
    }

    pub fn add_live(&self, bytes: usize) {
        let live = self.live.fetch_add(bytes, Unordered) + bytes;
        if live > self.peak() {
            self.peak.fetch_max(live, Unordered);
        }
    }

    pub fn remove_live(&self, bytes: usize) {
        self.live.fetch_sub(bytes, Unordered);
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Unordered)
    }

    pub fn stats(&self) -> Stats {
        let footprint = lock(&self.allocator).footprint();
        let streams = self.streams();
        let cached = streams.iter().map(|state| state.cache().blocks.largest());
        Stats {
            budget: footprint.budget,
            live: self.live.load(Unordered),
            reserved: footprint.reserved,
            peak: self.peak(),
            largest_free: cached.fold(footprint.largest_free, usize::max),
            hits: streams
                .iter()
                .fold(self.closed_streams_hits.load(Unordered), |hits, state| hits + state.cache().hits),
            misses: self.misses.load(Unordered),
        }
    }

    /// A new block that is ready for use on `stream`. To make room it drains the cache of `first`, then those of the
    /// other streams, and at last trims the allocator.
    pub fn allocate(&self, bytes: usize, stream: &CudaStream, first: &StreamState) -> Result<Option<Block>> {
        let mut allocator = lock(&self.allocator);
        let mut streams = self.streams();
        streams.sort_by_key(|state| state.id == first.id);
        let mut address = allocator.allocate(bytes, stream)?;
        while address.is_none()
            && let Some(state) = streams.pop()
        {
            free_all(&mut **allocator, state.drain_idle(stream)?.unwrap_or_default(), stream)?;
            address = allocator.allocate(bytes, stream)?;
        }
        if address.is_none() {
            allocator.trim()?;
            address = allocator.allocate(bytes, stream)?;
        }
        Ok(address.map(|address| Block { address, bytes }))
    }

    /// Frees the blocks that `take` gives up, which only work now queued on `stream` may still use. Taking them under
    /// the lock means that another thread's miss finds them either where they were or free.
    pub fn free(&self, stream: &CudaStream, take: impl FnOnce() -> Result<Vec<Block>>) -> Result<()> {
        let mut allocator = lock(&self.allocator);
        free_all(&mut **allocator, take()?, stream)
    }

    /// Frees the idle blocks of `state`, in the order of `stream`.
    fn reclaim(&self, state: &StreamState, stream: &CudaStream) -> Result<()> {
        self.free(stream, || Ok(state.drain_idle(stream)?.unwrap_or_default()))
    }

    fn streams(&self) -> Vec<Arc<StreamState>> {
        lock(&self.streams).iter().map(|(state, _)| state.clone()).collect()
    }

    pub fn find_stream(&self, id: StreamId) -> Option<Arc<StreamState>> {
        lock(&self.streams).iter().find(|(state, _)| state.id == id).map(|(state, _)| state.clone())
    }

    /// Counts one more handle on `stream`, and makes its state if this is the first.
    pub fn attach_stream(&self, stream: &Arc<CudaStream>) -> Result<Arc<StreamState>> {
        let mut streams = lock(&self.streams);
        let (state, handles) = match streams.iter().position(|(state, _)| state.id == stream_id(stream)) {
            Some(at) => &mut streams[at],
            None => streams.push_mut((Arc::new(StreamState::new(stream)?), 0)),
        };
        *handles += 1;
        Ok(state.clone())
    }

    /// Counts one handle less. Each stream that has none left is closed: the side stream waits for it, and frees its
    /// blocks. A stream that is being captured cannot be waited for, so it stays until a later call.
    pub fn detach_stream(&self, id: StreamId) -> Result<()> {
        let mut allocator = lock(&self.allocator);
        let mut streams = lock(&self.streams);
        streams.iter_mut().filter(|(state, _)| state.id == id).for_each(|(_, handles)| *handles -= 1);
        for at in (0..streams.len()).rev() {
            if let (state, 0) = &streams[at]
                && state.order_before(self.side_stream())?
                && let Some(blocks) = state.drain_idle(self.side_stream())?
            {
                self.closed_streams_hits.fetch_add(streams.swap_remove(at).0.cache().hits, Unordered);
                free_all(&mut **allocator, blocks, self.side_stream())?;
            }
        }
        Ok(())
    }
}

impl Drop for SharedPool {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::in_drop(self.context());
        defer_error(
            self.context(),
            self.streams().iter().try_for_each(|state| self.reclaim(state, self.side_stream())),
        );
    }
}

fn free_all(allocator: &mut dyn Allocator, blocks: Vec<Block>, stream: &CudaStream) -> Result<()> {
    // SAFETY: a block has one owner within the pool, which has given it up and ordered `stream` after its last use.
    blocks.into_iter().try_for_each(|block| unsafe { allocator.free(block.address, block.bytes, stream) })
}
