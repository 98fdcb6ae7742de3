//! What a pool keeps for one stream, and how other streams get in line behind it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use cudarc::driver::{CudaEvent, CudaStream};

use super::captured::GraphMemory;
use super::driver::{StreamId, capture_info, is_quiet, stream_id};
use super::ledger::{Block, Cache, Workspace};
use super::lock;
use crate::Result;

/// Blocks that this stream may use at once, and others only after a fence.
#[derive(Debug, Default)]
pub(super) struct Shelf {
    pub cache: Cache,
    pub workspace: Workspace,
    /// Calls in progress, which may be using the workspace's states.
    pub calls: usize,
    /// Counted here, where the lock is held anyway.
    pub hits: u64,
    /// The latest capture seen on the stream, by its id.
    pub capture: Option<(u64, Weak<GraphMemory>)>,
    /// Set during a capture whose beginning we saw, and fenced.
    fenced_before_capture: bool,
    /// The thread whose turn it is, and how deeply it has nested them.
    turn: Option<(ThreadId, usize)>,
    waiting: usize,
}

impl Shelf {
    pub fn take(&mut self, bytes: usize) -> Option<Block> {
        self.cache.take(bytes).inspect(|_| self.hits += 1)
    }

    fn claim_turn(&mut self) -> bool {
        let me = thread::current().id();
        let (holder, depth) = self.turn.get_or_insert((me, 0));
        *depth += usize::from(*holder == me);
        *holder == me
    }
}

/// One stream's part of a pool.
///
/// A free costs no event. Only when another stream wants the blocks is a fence recorded, behind all that is queued.
#[derive(Debug)]
pub(super) struct Lane {
    pub id: StreamId,
    stream: Arc<CudaStream>,
    fence: CudaEvent,
    shelf: Mutex<Shelf>,
    turn_ended: Condvar,
}

impl Lane {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let fence = stream.context().new_event(None)?;
        Ok(Self {
            id: stream_id(stream),
            stream: stream.clone(),
            fence,
            shelf: Mutex::default(),
            turn_ended: Condvar::new(),
        })
    }

    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        lock(&self.shelf)
    }

    /// The lane's stream, unless it is another thread's default stream, which this thread cannot name.
    pub fn stream_if_here(&self) -> Option<&Arc<CudaStream>> {
        (stream_id(&self.stream) == self.id).then_some(&self.stream)
    }

    /// A stream whose work is ordered with the lane's. The legacy stream is so with every thread's default stream.
    pub fn ordered_stream(&self) -> Arc<CudaStream> {
        self.stream_if_here().cloned().unwrap_or_else(|| self.stream.context().default_stream())
    }

    /// Makes `follower` wait for all that is queued on the lane. A capture in the way makes that impossible.
    pub fn precede(&self, follower: &CudaStream) -> Result<bool> {
        self.precede_locked(&self.shelf(), follower)
    }

    /// Gives up every block that is not in use, for `follower` to free.
    pub fn surrender(&self, follower: &CudaStream) -> Result<Option<Vec<Block>>> {
        let mut shelf = self.shelf();
        let in_call = shelf.calls > 0;
        // Waiting on a stream that has nothing to give would only slow the follower down.
        if shelf.cache.largest() == 0 && !shelf.workspace.can_drain(in_call) {
            return Ok(Some(Vec::new()));
        }
        Ok(self
            .precede_locked(&shelf, follower)?
            .then(|| [shelf.cache.drain(), shelf.workspace.drain(in_call)].concat()))
    }

    /// The graph that the stream is recording, if the pool has had a part in it. Any thread may ask.
    pub fn graph_being_recorded(&self) -> Option<Arc<GraphMemory>> {
        let (id, graph) = self.shelf().capture.clone()?;
        let recording = match self.stream_if_here() {
            Some(stream) => capture_info(stream).is_ok_and(|(current, _)| current == id),
            None => !is_quiet(&self.ordered_stream()),
        };
        recording.then(|| graph.upgrade())?
    }

    /// Records the last fence that can be recorded until [`Self::end_capture`].
    pub fn begin_capture(&self) -> Result<()> {
        let mut shelf = self.shelf();
        self.fence.record(&self.stream)?;
        shelf.fenced_before_capture = true;
        Ok(())
    }

    pub fn end_capture(&self) {
        self.shelf().fenced_before_capture = false;
    }

    /// Waits until no other thread is in a call, a capture or a miss on this stream. A thread's turns may nest.
    pub fn begin_turn(&self) -> MutexGuard<'_, Shelf> {
        let mut shelf = self.shelf();
        while !shelf.claim_turn() {
            shelf.waiting += 1;
            shelf = self.turn_ended.wait(shelf).unwrap_or_else(PoisonError::into_inner);
            shelf.waiting -= 1;
        }
        shelf
    }

    pub fn end_turn(&self) -> MutexGuard<'_, Shelf> {
        let mut shelf = self.shelf();
        shelf.turn = shelf.turn.and_then(|(holder, depth)| (depth > 1).then_some((holder, depth - 1)));
        // Waking nobody is still a system call.
        if shelf.waiting > 0 {
            self.turn_ended.notify_one();
        }
        shelf
    }

    pub fn turn(&self) -> Turn<'_> {
        drop(self.begin_turn());
        Turn(self)
    }

    pub fn try_turn(&self) -> Option<Turn<'_>> {
        self.shelf().claim_turn().then(|| Turn(self))
    }

    fn precede_locked(&self, shelf: &Shelf, follower: &CudaStream) -> Result<bool> {
        if !shelf.fenced_before_capture {
            let stream = self.ordered_stream();
            if !is_quiet(&stream) {
                return Ok(false);
            }
            self.fence.record(&stream)?;
            // The stream's owner may have begun a capture just now, and waiting would draw the follower into it.
            if !is_quiet(&stream) {
                return Ok(false);
            }
        }
        follower.wait(&self.fence)?;
        Ok(true)
    }
}

/// Ends a turn when dropped.
pub(super) struct Turn<'a>(&'a Lane);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        drop(self.0.end_turn());
    }
}
