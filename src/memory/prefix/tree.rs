//! Who holds each block, and which blocks can be found by their tokens.

use std::collections::HashMap;
use std::sync::Arc;

use super::lru::Lru;
use crate::memory::ledger::Slots;

/// What comes before a block's tokens.
#[derive(Clone, Copy)]
pub enum Parent<'a> {
    Salt(&'a [u8]),
    Block(u32),
}

impl Parent<'_> {
    /// Spells out a block's identity. Keys are compared whole, so no hash collision can serve the wrong block.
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

#[derive(Clone, Debug, Default)]
struct Node {
    holders: u32,
    /// Set while the block is published.
    key: Option<Arc<[u32]>>,
}

/// Reference-counted blocks, of which the published ones form a tree of prefixes.
///
/// A key names its parent by number, so a parent must outlive its children. It does: whoever holds a block holds all
/// its ancestors and lets go tail first, which puts children ahead of their parents in the eviction queue.
#[derive(Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    published: HashMap<Arc<[u32]>, u32>,
    free: Slots,
    unused: Lru,
    evictions: u64,
}

impl Tree {
    pub fn new(blocks: u32) -> Self {
        Self {
            nodes: vec![Node::default(); blocks as usize],
            published: HashMap::new(),
            free: Slots::new(blocks as usize),
            unused: Lru::new(blocks),
            evictions: 0,
        }
    }

    /// Published blocks that nobody holds.
    pub fn unused(&self) -> usize {
        self.unused.len()
    }

    /// How many times [`Self::take`] can be called.
    pub fn available(&self) -> usize {
        self.free.available() + self.unused()
    }

    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    pub fn is_held(&self, block: u32) -> bool {
        self.nodes[block as usize].holders > 0
    }

    /// Whether anyone but one holder may read the block, now or later.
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
        if self.free.available() == 0 {
            self.evict_oldest();
        }
        let block = self.free.take().expect("the caller checked that a block is available");
        self.nodes[block].holders = 1;
        block as u32
    }

    pub fn hold(&mut self, block: u32) {
        if !self.is_held(block) {
            self.unused.remove(block);
        }
        self.nodes[block as usize].holders += 1;
    }

    /// Lets go of consecutive blocks of one sequence.
    pub fn release(&mut self, blocks: &[u32]) {
        for &block in blocks.iter().rev() {
            let node = &mut self.nodes[block as usize];
            node.holders -= 1;
            match node {
                Node { holders: 0, key: Some(_) } => self.unused.push_newest(block),
                Node { holders: 0, key: None } => self.free.give_back(block as usize),
                _ => {}
            }
        }
    }

    /// Makes a held block findable, and returns it; or, if its twin got there first, trades it for the twin.
    pub fn publish(&mut self, block: u32, parent: Parent, tokens: &[u32]) -> u32 {
        let mut key = Vec::new();
        parent.write_key(tokens, &mut key);
        if let Some(&twin) = self.published.get(key.as_slice()) {
            self.hold(twin);
            self.release(&[block]);
            return twin;
        }
        let key = Arc::<[u32]>::from(key);
        self.nodes[block as usize].key = Some(key.clone());
        self.published.insert(key, block);
        block
    }

    /// Forgets the least recently used block that nobody holds, if there is one.
    pub fn evict_oldest(&mut self) -> bool {
        let Some(block) = self.unused.pop_oldest() else { return false };
        let key = self.nodes[block as usize].key.take().expect("only published blocks queue for eviction");
        self.published.remove(&key);
        self.free.give_back(block as usize);
        self.evictions += 1;
        true
    }
}
