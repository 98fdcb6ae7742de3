//! The memory that one call of an algorithm works in.

use std::marker::PhantomData;
use std::sync::Arc;

use super::capture::current_graph;
use super::gpu_memory::GpuMemory;
use super::graph_memory::GraphMemory;
use super::handle::{PoolHandle, Ready};
use super::workspace::Workspace;
use crate::runtime::Kernels;
use crate::runtime::abi::Address;
use crate::{Error, Result};

/// One call's hold on the stream lock, and on the stream's workspace or, under capture, the graph's.
///
/// Other threads' calls on the stream wait until it is dropped. This thread's calls may nest inside it.
pub(crate) struct ScratchScope<'a> {
    handle: Arc<PoolHandle>,
    graph: Option<Arc<GraphMemory>>,
    /// The number of scratch blocks that this call has taken.
    lent: usize,
    hits: u64,
    /// This call's share of the pool's live bytes.
    live: usize,
    /// Keeps the scope on the thread that holds the stream lock.
    memory: PhantomData<(&'a GpuMemory, *const ())>,
}

impl<'a> ScratchScope<'a> {
    /// Waits for the stream lock. Under capture, the graph keeps `kernels` loaded.
    pub fn open(memory: &'a GpuMemory, kernels: &Arc<Kernels>) -> Result<Self> {
        let handle = memory.handle()?;
        handle.state.acquire_stream_lock().calls += 1;
        let mut scope = Self { handle, graph: None, lent: 0, hits: 0, live: 0, memory: PhantomData };
        scope.graph = current_graph(&scope.handle)?;
        if let Some(graph) = &scope.graph {
            if scope.handle.stream.context().is_managing_stream_synchronization() {
                return Err(Error::EventTracking);
            }
            graph.kernels.get_or_init(|| kernels.clone());
        }
        Ok(scope)
    }

    /// Refuses work that a graph cannot replay.
    pub fn check_not_capturing(&self, what: &'static str) -> Result<()> {
        if self.graph.is_some() { Err(Error::Capturing { what }) } else { Ok(()) }
    }

    /// Uninitialised memory, aligned to 256 bytes, for this call alone.
    pub fn scratch(&mut self, bytes: usize) -> Result<Address> {
        let block = match self.workspace(|workspace| workspace.lend_spare(bytes)) {
            Some(block) => {
                self.hits += 1;
                block
            }
            None => {
                // The new block replaces the largest spare one, except in a graph, whose earlier nodes still use that.
                if self.graph.is_none()
                    && let Some(outgrown) = self.workspace(Workspace::take_largest_spare)
                {
                    self.handle.free(vec![outgrown]);
                }
                let block = self.handle.take_for_workspace(bytes, self.ready())?;
                self.count_for_graph(bytes);
                self.workspace(|workspace| workspace.lend(block));
                block
            }
        };
        self.lent += 1;
        if self.graph.is_none() {
            self.live += bytes;
            self.handle.pool.add_live(bytes);
        }
        Ok(block.address)
    }

    /// GpuMemory that lasts from call to call, and is zero whenever it is new. Between calls the pool may take back all of
    /// a stream's states together.
    pub fn state(&mut self, name: &'static str, bytes: usize) -> Result<Address> {
        if let Some(block) = self.workspace(|workspace| workspace.state(name, bytes)) {
            return Ok(block.address);
        }
        let block = self.handle.take_for_workspace(bytes, self.ready())?;
        self.handle.zero(block, self.ready()).inspect_err(|_| self.handle.put(block))?;
        self.count_for_graph(bytes);
        match (self.workspace(|workspace| workspace.set_state(name, block)), &self.graph) {
            (Some(outgrown), Some(graph)) => graph.held().outgrown.push(outgrown),
            (Some(outgrown), None) => self.handle.free(vec![outgrown]),
            (None, _) => {}
        }
        Ok(block.address)
    }

    fn ready(&self) -> Ready {
        if self.graph.is_some() { Ready::Idle } else { Ready::InStreamOrder }
    }

    /// A graph's memory stays live until the graph is dropped.
    fn count_for_graph(&self, bytes: usize) {
        if let Some(graph) = &self.graph {
            graph.held().live += bytes;
            self.handle.pool.add_live(bytes);
        }
    }

    fn workspace<R>(&self, with: impl FnOnce(&mut Workspace) -> R) -> R {
        match &self.graph {
            Some(graph) => with(&mut graph.held().workspace),
            None => with(&mut self.handle.state.cache().workspace),
        }
    }
}

impl Drop for ScratchScope<'_> {
    fn drop(&mut self) {
        if self.lent > 0 {
            self.workspace(|workspace| workspace.end_call(self.lent));
            self.handle.pool.remove_live(self.live);
        }
        let mut cache = self.handle.state.release_stream_lock();
        cache.calls -= 1;
        cache.hits += self.hits;
    }
}
