//! CUDA graphs that own their memory.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaGraph, result};

use crate::memory::pool::{Capture, CapturedMemory};
use crate::{Error, Gpu, Result};

/// Recorded work that can be launched again and again, from [`Gpu::capture`].
///
/// It owns the scratch of the calls in it, and keeps alive the buffers that were allocated or dropped while it was
/// recorded. Dropping it frees them in stream order, without waiting.
pub struct Graph {
    graph: Mutex<Option<CudaGraph>>,
    memory: CapturedMemory,
}

// SAFETY: the driver's graphs may be used from any thread, one at a time, which the mutex sees to.
unsafe impl Send for Graph {}
// SAFETY: as for `Send`.
unsafe impl Sync for Graph {}

impl Graph {
    /// Queues the recorded work on the stream that it was recorded on.
    ///
    /// # Errors
    ///
    /// [`Error::Driver`] if the driver refuses the launch.
    pub fn launch(&self) -> Result<()> {
        let Some(graph) = &*self.graph.lock().unwrap_or_else(PoisonError::into_inner) else { return Ok(()) };
        let stream = self.memory.stream();
        stream.context().bind_to_thread()?;
        // SAFETY: the graph and its memory are live, and the caller of `capture` vouched for the other buffers.
        Ok(unsafe { result::graph::launch(graph.cu_graph_exec(), stream.cu_stream()) }?)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").finish_non_exhaustive()
    }
}

impl Gpu {
    /// Records the work that `record` queues on this stream, without running it. No warm-up call is needed.
    ///
    /// If `record` fails or panics, the capture ends and the stream works as before. Other threads' warpkit calls on
    /// this stream wait until it has ended, so `record` must not wait for them.
    ///
    /// ```
    /// # warpkit_sim::install_if_no_gpu();
    /// let gpu = warpkit::Gpu::new(0)?;
    /// // SAFETY: this program uses one stream.
    /// unsafe { gpu.stream().context().disable_event_tracking() };
    /// let (from, mut to) = (gpu.upload(&[1u32, 2, 3])?, gpu.zeros::<u32>(3)?);
    ///
    /// // SAFETY: both buffers outlive the graph.
    /// let graph = unsafe { gpu.capture(|gpu| Ok(gpu.stream().memcpy_dtod(&from, &mut to)?)) }?;
    /// graph.launch()?;
    /// assert_eq!(gpu.download(&to)?, [1, 2, 3]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::EventTracking`] if cudarc is tracking events, which no capture survives;
    /// [`Error::InvalidArgument`] if the stream is already being captured; whatever `record` returns; or
    /// [`Error::Driver`] if something in `record` broke the capture.
    ///
    /// # Safety
    ///
    /// The graph borrows nothing. Each buffer that it uses, unless it is a [`Buffer`](crate::Buffer) that was allocated
    /// or dropped inside `record`, must still be alive at every launch.
    pub unsafe fn capture(&self, record: impl FnOnce(&Gpu) -> Result<()>) -> Result<Graph> {
        if self.stream.context().is_managing_stream_synchronization() {
            return Err(Error::EventTracking);
        }
        let capture = Capture::begin(&self.memory)?;
        record(self)?;
        let (graph, memory) = capture.finish()?;
        Ok(Graph { graph: Mutex::new(graph), memory })
    }
}
