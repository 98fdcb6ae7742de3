//! Who holds each block, and which to evict next.
//!
//! ```text
//!          take            the last release, if published
//!   free ────────▶ held ──────────────────────────────────▶ cached
//!    ▲ ▲            │ ▲                 hold                  │ │
//!    │ └────────────┘ └───────────────────────────────────────┘ │
//!    │  the last release, if not                                │
//!    └─────────────────────────── evict ────────────────────────┘
//! ```
//!
//! A block is *published* once it is full and committed: it then belongs to a node of the tree, and can be found.

use lru_slab::LruSlab;

use super::edges::NodeId;
use super::layout::NO_BLOCK;
use super::prompt::Prompt;
use super::tree::{ROOT, Tree};
use crate::{Error, Result};

/// Cached blocks that are next to be evicted, and that follow one another in one prompt.
///
/// [`BlockManager::next_evictions`](super::BlockManager::next_evictions) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eviction {
    /// The prompt, from its start to the end of the last of the blocks.
    pub prompt: Prompt,
    /// The blocks that hold the prompt's last `blocks.len() * block_tokens` tokens, in the order of those tokens.
    pub blocks: Vec<u32>,
}

#[derive(Default)]
struct State {
    /// The number of sequences that hold the block.
    holders: u32,
    /// Its node, or the root if it is not published.
    node: NodeId,
    /// Its slot in the eviction queue, while it is cached.
    queued: Option<u32>,
}

/// All blocks, and the tree in which the published ones are found.
pub struct Blocks {
    pub tree: Tree,
    capacity: usize,
    /// By block number, for those that have ever been taken.
    states: Vec<State>,
    /// The free blocks among those.
    freed: Vec<u32>,
    /// The eviction queue.
    cached: LruSlab<u32>,
    evictions: u64,
}

impl Blocks {
    /// `capacity` free blocks, if the host has the memory to keep track of them.
    pub fn new(capacity: usize, block_tokens: usize) -> Result<Self> {
        let (mut states, mut freed) = (Vec::new(), Vec::new());
        states.try_reserve_exact(capacity).map_err(|_| Error::no_host_memory_for::<State>(capacity))?;
        freed.try_reserve_exact(capacity).map_err(|_| Error::no_host_memory_for::<u32>(capacity))?;
        let tree = Tree::new(capacity, block_tokens)?;
        Ok(Self { tree, capacity, states, freed, cached: LruSlab::new(), evictions: 0 })
    }

    pub fn free(&self) -> usize {
        self.capacity - self.states.len() + self.freed.len()
    }

    pub fn cached(&self) -> usize {
        self.cached.len() as usize
    }

    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    pub fn is_held(&self, block: u32) -> bool {
        self.states[block as usize].holders > 0
    }

    /// Whether a second sequence holds the block, or could come to. It must then be copied before it is written.
    pub fn is_shared(&self, block: u32) -> bool {
        let state = &self.states[block as usize];
        state.holders > 1 || state.node != ROOT
    }

    /// Holds a block of no particular content, evicting one if none is free.
    pub fn take(&mut self) -> u32 {
        let has_room = self.free() > 0 || self.evict_oldest();
        assert!(has_room, "the caller checked that a block is available");
        let block = self.freed.pop().unwrap_or_else(|| {
            self.states.push(State::default());
            self.states.len() as u32 - 1
        });
        self.states[block as usize].holders = 1;
        block
    }

    pub fn hold(&mut self, blocks: &[u32]) {
        for &block in blocks {
            let state = &mut self.states[block as usize];
            state.holders += 1;
            if let Some(slot) = state.queued.take() {
                self.cached.remove(slot);
            }
        }
    }

    /// Lets go of consecutive blocks of one sequence, and skips [`NO_BLOCK`]. The last goes first, and so will be
    /// evicted first: a prefix is of use without its end, but not without its start.
    pub fn release(&mut self, blocks: &[u32]) {
        for &block in blocks.iter().rev().filter(|&&block| block != NO_BLOCK) {
            let state = &mut self.states[block as usize];
            state.holders -= 1;
            match state {
                State { holders: 0, node: ROOT, .. } => self.freed.push(block),
                State { holders: 0, queued, .. } => *queued = Some(self.cached.insert(block)),
                _ => {}
            }
        }
    }

    /// Makes a held block the node's, and returns it. If the node has a block already, this holds and returns that one
    /// instead, and releases `block`.
    pub fn publish(&mut self, block: u32, node: NodeId) -> u32 {
        match self.tree.block(node) {
            NO_BLOCK => {
                self.tree.set_block(node, block);
                self.states[block as usize].node = node;
                block
            }
            equal => {
                self.hold(&[equal]);
                self.release(&[block]);
                equal
            }
        }
    }

    /// Frees the least recently used of the cached blocks, if there is one.
    pub fn evict_oldest(&mut self) -> bool {
        let Some(oldest) = self.cached.lru() else { return false };
        let block = self.cached.remove(oldest);
        self.tree.clear_block(std::mem::take(&mut self.states[block as usize]).node);
        self.freed.push(block);
        self.evictions += 1;
        true
    }

    /// What `count` calls of [`Self::evict_oldest`] would free.
    pub fn next_evictions(&self, count: usize) -> Vec<Eviction> {
        let oldest = Vec::from_iter(self.cached.iter().rev().take(count).map(|(_, &block)| block));
        let node = |block: u32| self.states[block as usize].node;
        let runs = oldest.chunk_by(|&block, &next| self.tree.parent(node(block)) == node(next));
        Vec::from_iter(runs.map(|run| Eviction {
            prompt: self.tree.prefix(node(run[0])),
            blocks: run.iter().rev().copied().collect(),
        }))
    }
}
