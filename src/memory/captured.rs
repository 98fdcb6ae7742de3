//! The memory that a graph keeps to itself.

use std::mem::take;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};

use super::deferred::drop_later;
use super::driver::{Relaxed, capture_info, defer_error, is_capturing, when_destroyed};
use super::home::Home;
use super::ledger::{Block, Workspace};
use super::loan::Loan;
use super::{Memory, lock};
use crate::runtime::Kernels;
use crate::{Error, Result};

/// All that one stream's part of a graph needs for as long as it can be launched.
pub(crate) struct GraphMemory {
    home: Arc<Home>,
    /// Whether the driver decides when this is dropped, which is after the last launch has finished.
    tied: bool,
    pub(super) kernels: OnceLock<Arc<Kernels>>,
    held: Mutex<Held>,
}

#[derive(Default)]
pub(super) struct Held {
    pub workspace: Workspace,
    /// States that were outgrown, which earlier nodes still use.
    pub outgrown: Vec<Block>,
    /// Buffers that the graph may use, and that their owners have dropped.
    pub loans: Vec<Arc<Loan>>,
    /// The workspace's share of the pool's live bytes.
    pub live: usize,
}

impl GraphMemory {
    /// The memory of the graph that the home stream is recording, if it is recording one.
    pub(super) fn current(home: &Arc<Home>) -> Result<Option<Arc<Self>>> {
        if is_capturing(&home.stream) { Self::of_capture(home).map(Some) } else { Ok(None) }
    }

    #[cold]
    fn of_capture(home: &Arc<Home>) -> Result<Arc<Self>> {
        let (id, graph) = capture_info(&home.stream)?;
        let known = home.lane.shelf().capture.clone().filter(|(known, _)| *known == id);
        if let Some(memory) = known.and_then(|(_, memory)| memory.upgrade()) {
            return Ok(memory);
        }
        // Someone else began this capture and will own the graph, so only the driver can tell when it is gone.
        let memory = Self::register(home, id, true);
        let tied = memory.clone();
        // SAFETY: a graph lives at least until its capture ends.
        unsafe { when_destroyed(graph, move || drop_later(tied)) }?;
        Ok(memory)
    }

    fn register(home: &Arc<Home>, capture: u64, tied: bool) -> Arc<Self> {
        home.pool.tied_graphs.fetch_add(tied.into(), Ordering::Relaxed);
        let memory = Arc::new(Self { home: home.clone(), tied, kernels: OnceLock::new(), held: Mutex::default() });
        home.lane.shelf().capture = Some((capture, Arc::downgrade(&memory)));
        memory
    }

    pub(super) fn held(&self) -> MutexGuard<'_, Held> {
        lock(&self.held)
    }

    /// Where to launch the graph, so that its memory can be freed in stream order.
    pub fn stream(&self) -> Arc<CudaStream> {
        self.home.lane.ordered_stream()
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let Held { mut workspace, outgrown, live, loans: _loans } = take(&mut *self.held());
        let (pool, blocks) = (&self.home.pool, [workspace.drain(false), outgrown].concat());
        pool.remove_live(live);
        if self.tied {
            let _relaxed = Relaxed::in_drop(pool.context());
            defer_error(pool.context(), pool.free(pool.side(), || Ok(blocks)));
            pool.tied_graphs.fetch_sub(1, Ordering::Relaxed);
        } else {
            self.home.free(blocks);
        }
    }
}

/// A capture that warpkit began. Dropping it ends the capture and throws the graph away.
pub(crate) struct Recording {
    home: Arc<Home>,
    memory: Option<Arc<GraphMemory>>,
    capturing: bool,
}

impl Recording {
    pub fn begin(memory: &Memory) -> Result<Self> {
        let home = memory.home()?;
        // Other threads' calls on this stream wait, or they would be recorded too.
        drop(home.lane.begin_turn());
        let mut this = Self { home: home.clone(), memory: None, capturing: false };
        Error::check(!is_capturing(&home.stream), "the stream", "outside a capture for one to begin")?;
        home.lane.begin_capture()?;
        this.capturing = true;
        // In this mode a first call may load its kernels, and other threads are free to do anything.
        home.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        this.memory = Some(GraphMemory::register(&home, capture_info(&home.stream)?.0, false));
        Ok(this)
    }

    pub fn finish(mut self) -> Result<(Option<CudaGraph>, Arc<GraphMemory>)> {
        Ok((self.end()?, self.memory.take().expect("`begin` returns only with memory")))
    }

    fn end(&mut self) -> Result<Option<CudaGraph>> {
        if !take(&mut self.capturing) {
            return Ok(None);
        }
        self.home.lane.end_capture();
        // cudarc would report an error left by some destructor, and leave the stream capturing.
        let pending = self.home.stream.context().check_err();
        let graph = self.home.stream.end_capture(CUgraphInstantiate_flags(0));
        Ok(pending.and(graph)?)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // Whatever cut the capture short is the error to report.
        let _ = self.end();
        drop(self.home.lane.end_turn());
    }
}
