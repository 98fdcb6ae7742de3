//! Stream capture: finds or makes the [`GraphMemory`] of the graph that a stream is recording.
//!
//! If warpkit began the capture, the `Graph` that it returns owns the memory. If the user began it through cudarc, it
//! makes a *foreign* graph, whose end only the driver knows. A CUDA user object on that graph then owns the memory.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};

use super::deferred::drop_later;
use super::gpu_memory::GpuMemory;
use super::graph_memory::GraphMemory;
use super::handle::PoolHandle;
use super::shared::SharedPool;
use crate::memory::block::Block;
use crate::memory::driver::{RelaxedCapture, capture_info, defer_error, is_capturing, when_destroyed};
use crate::{Error, Result};

/// The memory of the graph that the handle's stream is recording, if it is recording one.
pub(super) fn current_graph(handle: &Arc<PoolHandle>) -> Result<Option<Arc<GraphMemory>>> {
    if is_capturing(&handle.stream) { find_or_adopt(handle).map(Some) } else { Ok(None) }
}

/// The memory of the capture in progress. A capture that the pool has not met before is foreign.
#[cold]
fn find_or_adopt(handle: &Arc<PoolHandle>) -> Result<Arc<GraphMemory>> {
    let (id, graph) = capture_info(&handle.stream)?;
    let known = handle.state.cache().capture.clone().filter(|(known, _)| *known == id);
    if let Some(memory) = known.and_then(|(_, memory)| memory.upgrade()) {
        return Ok(memory);
    }
    handle.pool.foreign_graphs.fetch_add(1, Ordering::Relaxed);
    let memory = register(handle, id, |handle, blocks| free_foreign(&handle.pool, blocks));
    let drivers_share = memory.clone();
    // SAFETY: a graph lives at least until its capture ends.
    unsafe { when_destroyed(graph, move || drop_later(drivers_share)) }?;
    Ok(memory)
}

/// The driver reports a graph's end only after its last launch has finished, so no stream needs to wait for these blocks.
fn free_foreign(pool: &SharedPool, blocks: Vec<Block>) {
    let _relaxed = RelaxedCapture::in_drop(pool.context());
    defer_error(pool.context(), pool.free(pool.side_stream(), || Ok(blocks)));
    pool.foreign_graphs.fetch_sub(1, Ordering::Relaxed);
}

/// Makes the memory of the capture with this id. `free` gets its blocks when it is dropped.
fn register(handle: &Arc<PoolHandle>, id: u64, free: fn(&PoolHandle, Vec<Block>)) -> Arc<GraphMemory> {
    let owner = handle.clone();
    let memory = Arc::new(GraphMemory::new(Box::new(move |blocks, live| {
        owner.pool.remove_live(live);
        free(&owner, blocks);
    })));
    handle.state.cache().capture = Some((id, Arc::downgrade(&memory)));
    memory
}

/// A capture that warpkit began. Dropping it ends the capture and throws the graph away.
pub(crate) struct Capture {
    handle: Arc<PoolHandle>,
    memory: Option<Arc<GraphMemory>>,
    capturing: bool,
}

impl Capture {
    pub fn begin(memory: &GpuMemory) -> Result<Self> {
        let handle = memory.handle()?;
        // Other threads' calls on this stream must wait, or they would be recorded too.
        drop(handle.state.acquire_stream_lock());
        let mut this = Self { handle: handle.clone(), memory: None, capturing: false };
        Error::check(!is_capturing(&handle.stream), "the stream", "outside a capture for one to begin")?;
        handle.state.begin_capture()?;
        this.capturing = true;
        // In this mode a first call may load its kernels, and other threads are free to do anything.
        handle.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        this.memory = Some(register(&handle, capture_info(&handle.stream)?.0, PoolHandle::free));
        Ok(this)
    }

    pub fn finish(mut self) -> Result<(Option<CudaGraph>, CapturedMemory)> {
        let graph = self.end()?;
        let memory = self.memory.take().expect("`begin` returns only with memory");
        Ok((graph, CapturedMemory { _memory: memory, handle: self.handle.clone() }))
    }

    fn end(&mut self) -> Result<Option<CudaGraph>> {
        if !take(&mut self.capturing) {
            return Ok(None);
        }
        self.handle.state.end_capture();
        // If a destructor has left an error, cudarc would return it and leave the stream capturing. So take it first.
        let pending = self.handle.stream.context().check_err();
        let graph = self.handle.stream.end_capture(CUgraphInstantiate_flags(0));
        Ok(pending.and(graph)?)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // Whatever cut the capture short is the error to report.
        let _ = self.end();
        drop(self.handle.state.release_stream_lock());
    }
}

/// The memory of a finished [`Capture`]. Dropping it frees that memory in the order of [`Self::stream`].
pub(crate) struct CapturedMemory {
    _memory: Arc<GraphMemory>,
    handle: Arc<PoolHandle>,
}

impl CapturedMemory {
    /// The stream on which the graph must be launched.
    pub fn stream(&self) -> Arc<CudaStream> {
        self.handle.state.ordered_stream()
    }
}
