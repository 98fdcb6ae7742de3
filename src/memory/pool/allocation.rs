//! The block behind a buffer, and what must happen before it can be used again.
//!
//! A block that only its own stream has used goes straight back to that stream's cache. If other streams have used it,
//! its own stream first waits for them. If a graph may use it, the graph keeps it.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};

use super::capture::current_graph;
use super::deferred::drop_later;
use super::gpu_memory::GpuMemory;
use super::graph_memory::GraphMemory;
use super::handle::{PoolHandle, Ready};
use super::lock::lock;
use super::stream_state::StreamState;
use crate::Result;
use crate::memory::block::Block;
use crate::memory::driver::{RelaxedCapture, StreamId, defer_error, is_outside_capture, stream_id};

/// A block that returns to its pool when dropped, once no graph and no other stream can be using it.
pub(in crate::memory) struct Allocation {
    handle: Arc<PoolHandle>,
    block: Block,
    requested: usize,
    /// The graph that was being recorded when the block was allocated. It keeps the block if it outlives the buffer.
    graph: Option<Weak<GraphMemory>>,
    /// Absent until the block is used on another stream or through a cudarc view. Until then it needs no events.
    tracking: OnceLock<Box<Tracking>>,
    /// Whether the buffer is gone already, so that no new graph can come to use the block.
    is_orphan: bool,
}

/// The record of who has used a block.
struct Tracking {
    /// Carries cudarc's events, and makes its views. Dropping it would free the block through the driver.
    slice: ManuallyDrop<CudaSlice<u8>>,
    /// The pool's other streams that have used the block. cudarc remembers one reader at most.
    other_streams: Mutex<Vec<(StreamId, Weak<StreamState>)>>,
}

impl Allocation {
    pub fn new(memory: &GpuMemory, requested: usize) -> Result<Self> {
        let handle = memory.handle()?;
        let graph = current_graph(&handle)?;
        let block = handle.take(requested, if graph.is_some() { Ready::Idle } else { Ready::InStreamOrder })?;
        handle.pool.add_live(requested);
        let graph = graph.as_ref().map(Arc::downgrade);
        Ok(Self { handle, block, requested, graph, tracking: OnceLock::new(), is_orphan: false })
    }

    /// The stream that the block was allocated on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.handle.stream
    }

    /// Notes a use on `stream`. It returns the address if the block is not tracked. Otherwise the caller must get the
    /// address from [`Self::slice`], so that cudarc's events see the use.
    pub fn use_on(&self, stream: &CudaStream) -> Option<CUdeviceptr> {
        let (PoolHandle { pool, state, .. }, id) = (&*self.handle, stream_id(stream));
        if id == state.id && stream.context() == pool.context() {
            return self.tracking.get().is_none().then_some(self.block.address);
        }
        let mut other_streams = lock(&self.tracking().other_streams);
        if !other_streams.iter().any(|(known, state)| *known == id && state.strong_count() > 0)
            && let Some(state) = pool.find_stream(id)
        {
            // One entry stands for all the streams that have closed, or a long-lived buffer would collect them.
            let mut closed = 0;
            other_streams.retain(|(_, state)| {
                closed += usize::from(state.strong_count() == 0);
                state.strong_count() > 0 || closed == 1
            });
            other_streams.push((id, Arc::downgrade(&state)));
        }
        None
    }

    pub fn slice(&self) -> &CudaSlice<u8> {
        &self.tracking().slice
    }

    /// The caller must not let the slice be replaced.
    pub fn slice_mut(&mut self) -> &mut CudaSlice<u8> {
        self.tracking();
        &mut self.tracking.get_mut().expect("it was made just now").slice
    }

    fn tracking(&self) -> &Tracking {
        self.tracking.get_or_init(|| {
            let PoolHandle { state, stream, .. } = &*self.handle;
            // cudarc would panic here if a destructor had left an error for the next call, so set that error aside.
            let pending = stream.context().check_err();
            // SAFETY: the block is this long, and the slice is leaked before the block goes back.
            let mut slice = unsafe { stream.upgrade_device_ptr(self.block.address, self.requested) };
            // Other streams must wait for all of this stream's work so far, which includes that of the block's
            // previous user. Recording a write has cudarc see to that.
            drop(slice.device_ptr_mut(&state.ordered_stream()));
            stream.context().record_err(pending);
            Box::new(Tracking { slice: ManuallyDrop::new(slice), other_streams: Mutex::default() })
        })
    }

    /// The graphs that may yet use the block: its own, and any being recorded on a stream that has used it.
    fn dependent_graphs(&self) -> Vec<Arc<GraphMemory>> {
        let mut graphs = Vec::from_iter(self.graph.as_ref().and_then(Weak::upgrade));
        graphs.extend(current_graph(&self.handle).unwrap_or_default());
        if let Some(tracking) = self.tracking.get() {
            let streams = Vec::from_iter(lock(&tracking.other_streams).iter().filter_map(|(_, state)| state.upgrade()));
            graphs.extend(streams.iter().chain([&self.handle.state]).filter_map(|state| state.graph_being_recorded()));
        }
        graphs
    }

    /// Has the block's own stream wait for every other stream that used it. Returns false if that cannot be done now,
    /// because one of them is being captured or another thread holds the stream lock.
    fn wait_for_other_streams(&mut self) -> Result<bool> {
        let Some(tracking) = self.tracking.get() else { return Ok(true) };
        let PoolHandle { pool, state, stream } = &*self.handle;
        let _relaxed = RelaxedCapture::in_drop(stream.context());
        let (stream_lock, own) = (state.try_lock_stream(), state.ordered_stream());
        let (other_streams, on_another_thread) = (lock(&tracking.other_streams).clone(), own != *stream);
        let must_wait =
            on_another_thread || !other_streams.is_empty() || stream.context().is_managing_stream_synchronization();
        if must_wait && (stream_lock.is_none() || !is_outside_capture(&own)) {
            return Ok(false);
        }
        for (_, other) in other_streams {
            match other.upgrade() {
                Some(other) if !other.order_before(&own)? => return Ok(false),
                Some(_) => {}
                // That stream has been closed, and the side stream waited for it then.
                None => own.join(pool.side_stream())?,
            }
        }
        // Leaking the slice waits for cudarc's events, and leaves the memory alone.
        self.tracking.take().map(|tracking| ManuallyDrop::into_inner(tracking.slice).leak());
        if on_another_thread {
            // This thread's default stream may have used a view. Any work on the legacy stream orders it too.
            own.record_event(None)?;
        }
        Ok(true)
    }

    /// Moves the block to a new allocation that outlives this one's drop.
    fn orphan(&mut self) -> Self {
        let tracking = std::mem::take(&mut self.tracking);
        Self { handle: self.handle.clone(), graph: None, tracking, is_orphan: true, ..*self }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let graphs = if self.is_orphan { Vec::new() } else { self.dependent_graphs() };
        if !graphs.is_empty() {
            let allocation = Arc::new(self.orphan());
            return graphs.iter().for_each(|graph| graph.held().allocations.push(allocation.clone()));
        }
        match self.wait_for_other_streams() {
            Ok(true) => {
                self.handle.pool.remove_live(self.requested);
                self.handle.put(self.block);
            }
            Ok(false) => drop_later(self.orphan()),
            // Another stream may still be using the block, so it is never reused.
            Err(error) => defer_error(self.handle.stream.context(), Err(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gpu;

    #[test]
    fn a_block_does_not_collect_the_streams_that_have_closed() {
        warpkit_sim::install_if_no_gpu();
        let gpu = Gpu::new(0).unwrap();
        let allocation = Allocation::new(&gpu.memory, 4).unwrap();
        let others = Vec::from_iter((0..50).map(|_| gpu.stream().context().new_stream().unwrap()));
        for stream in others {
            allocation.use_on(Gpu::on(stream).unwrap().stream());
        }
        assert_eq!(lock(&allocation.tracking().other_streams).len(), 2);
    }
}
