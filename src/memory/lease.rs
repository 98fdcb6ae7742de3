//! The memory that one call of an algorithm works in.

use std::marker::PhantomData;
use std::sync::Arc;

use super::home::{Home, Ready};
use super::ledger::Workspace;
use super::{GraphMemory, Memory};
use crate::runtime::Kernels;
use crate::runtime::abi::Address;
use crate::{Error, Result};

/// One call's turn on its stream, and its hold on the stream's workspace or, under capture, the graph's.
///
/// Other threads' calls on the stream wait for it. This thread's may nest inside it.
pub(crate) struct Lease<'a> {
    home: Arc<Home>,
    graph: Option<Arc<GraphMemory>>,
    lent: usize,
    hits: u64,
    live: usize,
    /// A turn belongs to one thread.
    memory: PhantomData<(&'a Memory, *const ())>,
}

impl Memory {
    pub fn lease(&self, kernels: &Arc<Kernels>) -> Result<Lease<'_>> {
        let home = self.home()?;
        home.lane.begin_turn().calls += 1;
        let mut lease = Lease { home, graph: None, lent: 0, hits: 0, live: 0, memory: PhantomData };
        lease.graph = GraphMemory::current(&lease.home)?;
        if let Some(graph) = &lease.graph {
            if lease.home.stream.context().is_managing_stream_synchronization() {
                return Err(Error::EventTracking);
            }
            graph.kernels.get_or_init(|| kernels.clone());
        }
        Ok(lease)
    }
}

impl Lease<'_> {
    /// Refuses work that a graph cannot replay.
    pub fn check_not_capturing(&self, what: &'static str) -> Result<()> {
        if self.graph.is_some() { Err(Error::Capturing { what }) } else { Ok(()) }
    }

    /// Garbage, aligned to 256 bytes, that is this call's own.
    pub fn scratch(&mut self, bytes: usize) -> Result<Address> {
        let block = match self.workspace(|workspace| workspace.lend_spare(bytes)) {
            Some(block) => {
                self.hits += 1;
                block
            }
            None => {
                // A graph's earlier nodes still use what this call has outgrown.
                if self.graph.is_none()
                    && let Some(outgrown) = self.workspace(Workspace::take_largest_spare)
                {
                    self.home.free(vec![outgrown]);
                }
                let block = self.home.take_for_work(bytes, self.ready())?;
                self.count_for_graph(bytes);
                self.workspace(|workspace| workspace.lend(block));
                block
            }
        };
        self.lent += 1;
        if self.graph.is_none() {
            self.live += bytes;
            self.home.pool.add_live(bytes);
        }
        Ok(block.address)
    }

    /// Memory that lasts from call to call, and is zero whenever it is new. Between calls the pool may take back all of
    /// a stream's states together.
    pub fn state(&mut self, name: &'static str, bytes: usize) -> Result<Address> {
        if let Some(block) = self.workspace(|workspace| workspace.state(name, bytes)) {
            return Ok(block.address);
        }
        let block = self.home.take_for_work(bytes, self.ready())?;
        self.home.zero(block, self.ready()).inspect_err(|_| self.home.put(block))?;
        self.count_for_graph(bytes);
        match (self.workspace(|workspace| workspace.set_state(name, block)), &self.graph) {
            (Some(outgrown), Some(graph)) => graph.held().outgrown.push(outgrown),
            (Some(outgrown), None) => self.home.free(vec![outgrown]),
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
            self.home.pool.add_live(bytes);
        }
    }

    fn workspace<R>(&self, with: impl FnOnce(&mut Workspace) -> R) -> R {
        match &self.graph {
            Some(graph) => with(&mut graph.held().workspace),
            None => with(&mut self.home.lane.shelf().workspace),
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.lent > 0 {
            self.workspace(|workspace| workspace.end_call(self.lent));
            self.home.pool.remove_live(self.live);
        }
        let mut shelf = self.home.lane.end_turn();
        shelf.calls -= 1;
        shelf.hits += self.hits;
    }
}

#[cfg(test)]
mod tests;
