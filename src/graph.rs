//! CUDA graphs.

use cudarc::driver::CudaGraph;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};

use crate::{Error, Gpu, Result};

/// Recorded work that can be launched again and again.
pub struct Graph {
    graph: Option<CudaGraph>,
    _kernels: Gpu,
}

impl Graph {
    /// Queues the recorded work.
    pub fn launch(&self) -> Result<()> {
        Ok(self.graph.as_ref().map_or(Ok(()), CudaGraph::launch)?)
    }
}

impl Gpu {
    /// Records the work that `record` queues, without running it.
    ///
    /// # Safety
    ///
    /// Every buffer that the work uses must outlive the graph's last launch.
    pub unsafe fn capture(&self, record: impl FnOnce(&Gpu) -> Result<()>) -> Result<Graph> {
        if self.stream.context().is_managing_stream_synchronization() {
            return Err(Error::EventTracking);
        }
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let recorded = record(self);
        let graph = self.stream.end_capture(CUgraphInstantiate_flags(0));
        recorded?;
        Ok(Graph { graph: graph?, _kernels: self.clone() })
    }
}
