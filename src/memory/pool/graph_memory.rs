//! The memory that a CUDA graph keeps to itself.

use std::mem::take;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::lock::lock;
use super::workspace::Workspace;
use crate::memory::block::Block;
use crate::runtime::Kernels;

/// Returns a destroyed graph's blocks to their pool, given the blocks and how many live bytes they counted for.
///
/// It is unwind safe so that `Buffer` and `Graph`, which can reach it, are too.
type Release = Box<dyn Fn(Vec<Block>, usize) + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// All that one stream's part of a graph needs for as long as the graph can be launched.
pub(super) struct GraphMemory {
    release: Release,
    /// Keeps the graph's kernels loaded.
    pub kernels: OnceLock<Arc<Kernels>>,
    held: Mutex<Held>,
}

#[derive(Default)]
pub(super) struct Held {
    /// The scratch and state of the calls in the graph.
    pub workspace: Workspace,
    /// State blocks that a later call replaced by larger ones. The graph's earlier nodes still use them.
    pub outgrown: Vec<Block>,
    /// The allocations of buffers that the graph may use, and that their owners have dropped.
    pub allocations: Vec<Arc<dyn Send + Sync>>,
    /// The workspace's share of the pool's live bytes.
    pub live: usize,
}

impl GraphMemory {
    pub fn new(release: Release) -> Self {
        Self { release, kernels: OnceLock::new(), held: Mutex::default() }
    }

    pub fn held(&self) -> MutexGuard<'_, Held> {
        lock(&self.held)
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let Held { mut workspace, outgrown, live, allocations } = take(&mut *self.held());
        (self.release)([workspace.drain(false), outgrown].concat(), live);
        drop(allocations);
    }
}
