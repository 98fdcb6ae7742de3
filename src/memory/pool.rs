//! One allocator, shared between streams and threads.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed as Unordered;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaContext, CudaStream};

use super::deferred::drop_deferred;
use super::driver::{Relaxed, SideStream, StreamId, defer_error, stream_id};
use super::lane::Lane;
use super::ledger::{ALIGNMENT, Block};
use super::{Allocator, Budget, Caching, CachingPool, lock};
use crate::{Error, Result};

/// Device memory under one budget, for any number of streams and threads. Clones are the same pool.
///
/// Each stream keeps the blocks that it frees. When memory runs short, those go back to the [`Allocator`] first, with
/// events and not the host doing the waiting.
#[derive(Clone)]
pub struct Pool(pub(super) Arc<Shared>);

/// A pool's figures. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The most that the pool will reserve.
    pub budget: usize,
    /// What buffers, graphs and the calls in progress have asked for.
    pub live: usize,
    /// What the pool has taken from the driver: `live`, its rounding, and all that is cached.
    pub reserved: usize,
    /// The highest that `live` has been.
    pub peak: usize,
    /// The largest block that is cached or that the allocator has room for.
    pub largest_free: usize,
    /// Requests that a stream served from what it had kept.
    pub hits: u64,
    /// Requests that went to the allocator.
    pub misses: u64,
}

impl Stats {
    /// The share of requests that were hits, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { budget, live, reserved, peak, largest_free, .. } = self;
        write!(f, "budget {budget}, live {live}, reserved {reserved}, peak {peak}, largest free block {largest_free}")?;
        write!(f, ", hit rate {:.1}%", 100.0 * self.hit_rate())
    }
}

impl Pool {
    /// Puts an allocator to work. [`Gpu::with_pool`](crate::Gpu::with_pool) puts the pool to work.
    pub fn new(allocator: impl Allocator) -> Result<Self> {
        let caching = allocator.caching();
        let aligned = caching.round(1).is_some_and(|bytes| bytes.is_multiple_of(ALIGNMENT));
        Error::check(aligned, "an allocator's rounding", "a positive multiple of 256 bytes")?;
        Ok(Self(Arc::new(Shared {
            caching,
            budget: allocator.footprint().budget,
            side: SideStream::new(allocator.context())?,
            allocator: Mutex::new(Box::new(allocator)),
            lanes: Mutex::default(),
            live: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            closed_lanes_hits: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            tied_graphs: AtomicUsize::new(0),
        })))
    }

    /// The pool that the context's `Gpu`s share unless they are given another.
    pub(super) fn default_for(context: &Arc<CudaContext>) -> Result<Self> {
        static DEFAULTS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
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
    pub fn trim(&self) -> Result<()> {
        drop_deferred();
        let (pool, side) = (&self.0, self.0.side());
        let _relaxed = Relaxed::enter(pool.context())?;
        for lane in pool.lanes() {
            pool.reclaim(&lane, side)?;
        }
        side.synchronize()?;
        lock(&pool.allocator).trim()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.0.stats()).finish()
    }
}

pub(super) struct Shared {
    pub caching: Caching,
    pub budget: usize,
    /// Held throughout a miss, so that nobody else takes the room that it makes.
    allocator: Mutex<Box<dyn Allocator>>,
    /// Stands in for a stream that is being captured or is gone.
    side: SideStream,
    /// Each lane, and how many have joined it.
    lanes: Mutex<Vec<(Arc<Lane>, usize)>>,
    live: AtomicUsize,
    peak: AtomicUsize,
    closed_lanes_hits: AtomicU64,
    misses: AtomicU64,
    /// Graphs whose end only the driver can announce.
    pub tied_graphs: AtomicUsize,
}

impl Shared {
    pub fn context(&self) -> &Arc<CudaContext> {
        self.side().context()
    }

    pub fn side(&self) -> &CudaStream {
        &self.side.0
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
        let lanes = self.lanes();
        let cached = lanes.iter().map(|lane| lane.shelf().cache.largest());
        Stats {
            budget: footprint.budget,
            live: self.live.load(Unordered),
            reserved: footprint.reserved,
            peak: self.peak(),
            largest_free: cached.fold(footprint.largest_free, usize::max),
            hits: lanes.iter().fold(self.closed_lanes_hits.load(Unordered), |hits, lane| hits + lane.shelf().hits),
            misses: self.misses.load(Unordered),
        }
    }

    /// A block that is ready on `stream`. To make room it empties `first`, then the other lanes, and then trims.
    pub fn allocate(&self, bytes: usize, stream: &CudaStream, first: &Lane) -> Result<Option<Block>> {
        let mut allocator = lock(&self.allocator);
        let mut lanes = self.lanes();
        lanes.sort_by_key(|lane| lane.id == first.id);
        let mut address = allocator.allocate(bytes, stream)?;
        while address.is_none()
            && let Some(lane) = lanes.pop()
        {
            free_all(&mut **allocator, lane.surrender(stream)?.unwrap_or_default(), stream)?;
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

    fn reclaim(&self, lane: &Lane, stream: &CudaStream) -> Result<()> {
        self.free(stream, || Ok(lane.surrender(stream)?.unwrap_or_default()))
    }

    fn lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.lanes).iter().map(|(lane, _)| lane.clone()).collect()
    }

    pub fn find_lane(&self, id: StreamId) -> Option<Arc<Lane>> {
        lock(&self.lanes).iter().find(|(lane, _)| lane.id == id).map(|(lane, _)| lane.clone())
    }

    pub fn join_lane(&self, stream: &Arc<CudaStream>) -> Result<Arc<Lane>> {
        let mut lanes = lock(&self.lanes);
        let (lane, members) = match lanes.iter().position(|(lane, _)| lane.id == stream_id(stream)) {
            Some(at) => &mut lanes[at],
            None => lanes.push_mut((Arc::new(Lane::new(stream)?), 0)),
        };
        *members += 1;
        Ok(lane.clone())
    }

    /// Closes every lane that nobody is left in, and has the side stream wait for it. One that is being captured has to
    /// stay until the next time.
    pub fn leave_lane(&self, id: StreamId) -> Result<()> {
        let mut allocator = lock(&self.allocator);
        let mut lanes = lock(&self.lanes);
        lanes.iter_mut().filter(|(lane, _)| lane.id == id).for_each(|(_, members)| *members -= 1);
        for at in (0..lanes.len()).rev() {
            if let (lane, 0) = &lanes[at]
                && lane.precede(self.side())?
                && let Some(blocks) = lane.surrender(self.side())?
            {
                self.closed_lanes_hits.fetch_add(lanes.swap_remove(at).0.shelf().hits, Unordered);
                free_all(&mut **allocator, blocks, self.side())?;
            }
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _relaxed = Relaxed::in_drop(self.context());
        defer_error(self.context(), self.lanes().iter().try_for_each(|lane| self.reclaim(lane, self.side())));
    }
}

fn free_all(allocator: &mut dyn Allocator, blocks: Vec<Block>, stream: &CudaStream) -> Result<()> {
    // SAFETY: a block has one owner within the pool, which has given it up and ordered `stream` after its last use.
    blocks.into_iter().try_for_each(|block| unsafe { allocator.free(block.address, block.bytes, stream) })
}
