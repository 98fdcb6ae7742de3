//! What a pool keeps for one stream, and how other streams are ordered after it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use cudarc::driver::{CudaEvent, CudaStream};

use super::block_cache::BlockCache;
use super::graph_memory::GraphMemory;
use super::lock::lock;
use super::workspace::Workspace;
use crate::Result;
use crate::memory::block::Block;
use crate::memory::driver::{StreamId, capture_info, is_outside_capture, stream_id};

/// The blocks that one stream may reuse at once, and other streams only after they have waited for it.
///
/// The stream lock's bookkeeping is here too, so that a call takes one mutex, not two, as it begins and as it ends.
#[derive(Debug, Default)]
pub(super) struct StreamCache {
    pub blocks: BlockCache,
    pub workspace: Workspace,
    /// The number of calls in progress. While there are any, the workspace's state blocks may be in use.
    pub calls: usize,
    /// This stream's cache hits. They are counted here because the mutex is held anyway.
    pub hits: u64,
    /// The id of the latest capture seen on the stream, and its graph's memory.
    pub capture: Option<(u64, Weak<GraphMemory>)>,
    /// Whether warpkit is capturing the stream. The fence was then recorded just before the capture began.
    fenced_before_capture: bool,
    /// The thread that holds the stream lock, and how many times it has taken it.
    lock_holder: Option<(ThreadId, usize)>,
    /// The number of threads that wait for the stream lock.
    waiting: usize,
}

impl StreamCache {
    pub fn take(&mut self, bytes: usize) -> Option<Block> {
        self.blocks.take(bytes).inspect(|_| self.hits += 1)
    }

    /// Takes the stream lock, unless another thread holds it.
    fn claim_stream_lock(&mut self) -> bool {
        let me = thread::current().id();
        let (holder, depth) = self.lock_holder.get_or_insert((me, 0));
        *depth += usize::from(*holder == me);
        *holder == me
    }
}

/// One stream's part of a pool.
///
/// A free records no event. Only when another stream wants the blocks is the `fence` event recorded, behind all the
/// work that is queued by then, for that stream to wait on.
#[derive(Debug)]
pub(super) struct StreamState {
    pub id: StreamId,
    stream: Arc<CudaStream>,
    fence: CudaEvent,
    cache: Mutex<StreamCache>,
    stream_unlocked: Condvar,
}

impl StreamState {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let fence = stream.context().new_event(None)?;
        Ok(Self {
            id: stream_id(stream),
            stream: stream.clone(),
            fence,
            cache: Mutex::default(),
            stream_unlocked: Condvar::new(),
        })
    }

    pub fn cache(&self) -> MutexGuard<'_, StreamCache> {
        lock(&self.cache)
    }

    /// The stream, unless it is another thread's default stream, for which this thread has no handle.
    pub fn stream_if_nameable(&self) -> Option<&Arc<CudaStream>> {
        (stream_id(&self.stream) == self.id).then_some(&self.stream)
    }

    /// The stream itself, or else the legacy default stream, which CUDA orders with every thread's default stream.
    pub fn ordered_stream(&self) -> Arc<CudaStream> {
        self.stream_if_nameable().cloned().unwrap_or_else(|| self.stream.context().default_stream())
    }

    /// Makes `follower` wait for all that is queued on this stream. Returns false if a foreign capture prevents that.
    pub fn order_before(&self, follower: &CudaStream) -> Result<bool> {
        self.order_before_locked(&self.cache(), follower)
    }

    /// Removes every block that is not in use, and makes `follower` wait for this stream, so that it can free them.
    /// Returns `None`, and keeps the blocks, if a foreign capture prevents the wait.
    pub fn drain_idle(&self, follower: &CudaStream) -> Result<Option<Vec<Block>>> {
        let mut cache = self.cache();
        let in_call = cache.calls > 0;
        // Waiting on a stream that has nothing to give would only slow the follower down.
        if cache.blocks.largest() == 0 && !cache.workspace.can_drain(in_call) {
            return Ok(Some(Vec::new()));
        }
        Ok(self
            .order_before_locked(&cache, follower)?
            .then(|| [cache.blocks.drain(), cache.workspace.drain(in_call)].concat()))
    }

    /// The graph that the stream is recording, if the pool has had a part in it. Any thread may ask.
    pub fn graph_being_recorded(&self) -> Option<Arc<GraphMemory>> {
        let (id, graph) = self.cache().capture.clone()?;
        let recording = match self.stream_if_nameable() {
            Some(stream) => capture_info(stream).is_ok_and(|(current, _)| current == id),
            None => !is_outside_capture(&self.ordered_stream()),
        };
        recording.then(|| graph.upgrade())?
    }

    /// Records the fence now, for other streams to wait on until [`Self::end_capture`]. An event that was recorded
    /// during the capture would be a node of the graph.
    pub fn begin_capture(&self) -> Result<()> {
        let mut cache = self.cache();
        self.fence.record(&self.stream)?;
        cache.fenced_before_capture = true;
        Ok(())
    }

    pub fn end_capture(&self) {
        self.cache().fenced_before_capture = false;
    }

    /// Takes the re-entrant stream lock, and so waits until no other thread is in a call, a capture or a miss on this
    /// stream. It returns the cache still locked, to save the caller from locking it again.
    pub fn acquire_stream_lock(&self) -> MutexGuard<'_, StreamCache> {
        let mut cache = self.cache();
        while !cache.claim_stream_lock() {
            cache.waiting += 1;
            cache = self.stream_unlocked.wait(cache).unwrap_or_else(PoisonError::into_inner);
            cache.waiting -= 1;
        }
        cache
    }

    /// Undoes one [`Self::acquire_stream_lock`] of this thread's.
    pub fn release_stream_lock(&self) -> MutexGuard<'_, StreamCache> {
        let mut cache = self.cache();
        cache.lock_holder = cache.lock_holder.and_then(|(holder, depth)| (depth > 1).then_some((holder, depth - 1)));
        // Notifying is a system call even if nobody waits.
        if cache.waiting > 0 {
            self.stream_unlocked.notify_one();
        }
        cache
    }

    pub fn lock_stream(&self) -> StreamLockGuard<'_> {
        drop(self.acquire_stream_lock());
        StreamLockGuard(self)
    }

    pub fn try_lock_stream(&self) -> Option<StreamLockGuard<'_>> {
        self.cache().claim_stream_lock().then(|| StreamLockGuard(self))
    }

    fn order_before_locked(&self, cache: &StreamCache, follower: &CudaStream) -> Result<bool> {
        if !cache.fenced_before_capture {
            let stream = self.ordered_stream();
            if !is_outside_capture(&stream) {
                return Ok(false);
            }
            self.fence.record(&stream)?;
            // The stream's owner may have begun a capture just now, and waiting would draw the follower into it.
            if !is_outside_capture(&stream) {
                return Ok(false);
            }
        }
        follower.wait(&self.fence)?;
        Ok(true)
    }
}

/// Releases the stream lock when dropped.
pub(super) struct StreamLockGuard<'a>(&'a StreamState);

impl Drop for StreamLockGuard<'_> {
    fn drop(&mut self) {
        drop(self.0.release_stream_lock());
    }
}
