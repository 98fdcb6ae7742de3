//! Who holds each block, and which blocks can be found by their tokens.

use std::collections::HashMap;
use std::sync::Arc;

use lru_slab::LruSlab;
use slab::Slab;

/// What comes before a block's tokens.
#[derive(Clone, Copy)]
pub enum Parent<'a> {
    Salt(&'a [u8]),
    Block(u32),
}

impl Parent<'_> {
    /// Writes the key that identifies a block: its parent, and then its tokens.
    /// Keys are compared whole, so no hash collision can serve the wrong block.
    fn write_key(self, tokens: &[u32], key: &mut Vec<u32>) {
        key.clear();
        match self {
            Parent::Block(block) => key.push(block),
            // No block has this number, and blocks are all one length, so the salt's end is unambiguous.
            Parent::Salt(salt) => key.extend([u32::MAX].into_iter().chain(salt.iter().map(|&byte| u32::from(byte)))),
        }
        key.extend_from_slice(tokens);
    }
}

/// A block that is not free.
#[derive(Debug)]
struct Node {
    /// The number of sequences that hold it.
    holders: u32,
    /// Set once the block is published, which means that it can be found by its tokens.
    key: Option<Arc<[u32]>>,
    /// Its slot in the eviction queue, while it is published and nobody holds it.
    queued: Option<u32>,
}

/// Reference-counted blocks, of which the published ones form a tree of prefixes.
///
/// A key names its parent by number, so a parent must outlive its children. It does: whoever holds a block holds all
/// its ancestors and releases the last block first, which puts children ahead of their parents in the eviction queue.
#[derive(Debug)]
pub struct Tree {
    capacity: usize,
    /// By block number. A slab reuses vacant keys first, so the numbers stay below `capacity`.
    nodes: Slab<Node>,
    published: HashMap<Arc<[u32]>, u32>,
    /// The eviction queue: the published blocks that nobody holds.
    unused: LruSlab<u32>,
    evictions: u64,
}

impl Tree {
    pub fn new(capacity: usize) -> Self {
        let nodes = Slab::with_capacity(capacity);
        Self { capacity, nodes, published: HashMap::new(), unused: LruSlab::new(), evictions: 0 }
    }

    /// The number of published blocks that nobody holds.
    pub fn unused(&self) -> usize {
        self.unused.len() as usize
    }

    /// How many times [`Self::take`] can be called.
    pub fn available(&self) -> usize {
        self.capacity - self.nodes.len() + self.unused()
    }

    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    pub fn is_held(&self, block: u32) -> bool {
        self.nodes[block as usize].holders > 0
    }

    /// Whether a second sequence holds the block, or could come to. It must then be copied before it is written.
    pub fn is_shared(&self, block: u32) -> bool {
        let node = &self.nodes[block as usize];
        node.holders > 1 || node.key.is_some()
    }

    /// The published blocks along a path from the root, as far as they go.
    pub fn walk<'a>(&self, salt: &'a [u8], path: impl Iterator<Item = &'a [u32]>) -> impl Iterator<Item = u32> {
        let (mut parent, mut key) = (Parent::Salt(salt), Vec::new());
        path.map_while(move |tokens| {
            parent.write_key(tokens, &mut key);
            let block = *self.published.get(key.as_slice())?;
            parent = Parent::Block(block);
            Some(block)
        })
    }

    /// Holds a block of no particular content, evicting one if none is free.
    pub fn take(&mut self) -> u32 {
        let has_room = self.nodes.len() < self.capacity || self.evict_oldest();
        assert!(has_room, "the caller checked that a block is available");
        self.nodes.insert(Node { holders: 1, key: None, queued: None }) as u32
    }

    pub fn hold(&mut self, block: u32) {
        let node = &mut self.nodes[block as usize];
        node.holders += 1;
        if let Some(slot) = node.queued.take() {
            self.unused.remove(slot);
        }
    }

    /// Lets go of consecutive blocks of one sequence.
    pub fn release(&mut self, blocks: &[u32]) {
        for &block in blocks.iter().rev() {
            let node = &mut self.nodes[block as usize];
            node.holders -= 1;
            match node {
                Node { holders: 0, key: Some(_), queued } => *queued = Some(self.unused.insert(block)),
                Node { holders: 0, key: None, .. } => drop(self.nodes.remove(block as usize)),
                _ => {}
            }
        }
    }

    /// Makes a held block findable by its parent and tokens, and returns it. If an equal block is published already,
    /// this holds and returns that one instead, and releases `block`.
    pub fn publish(&mut self, block: u32, parent: Parent, tokens: &[u32]) -> u32 {
        let mut key = Vec::new();
        parent.write_key(tokens, &mut key);
        if let Some(&equal) = self.published.get(key.as_slice()) {
            self.hold(equal);
            self.release(&[block]);
            return equal;
        }
        let key = Arc::<[u32]>::from(key);
        self.nodes[block as usize].key = Some(key.clone());
        self.published.insert(key, block);
        block
    }

    /// Forgets the least recently used block that nobody holds, if there is one.
    pub fn evict_oldest(&mut self) -> bool {
        let Some(oldest) = self.unused.lru() else { return false };
        let block = self.unused.remove(oldest);
        let key = self.nodes.remove(block as usize).key.expect("only published blocks queue for eviction");
        self.published.remove(&key);
        self.evictions += 1;
        true
    }
}
