//! The tree of prefixes, in which a node is one block's worth of tokens and the path to it is all that came before.
//!
//! One hash table holds the edges. A node's hash covers its parent's hash and its own content, so a prompt's hashes can
//! be worked out without visiting the tree. Following the edges would wait for one cache miss after another. A walk is
//! instead a software pipeline, which hides them behind the hashing:
//!
//! 1. Hash a block, and prefetch its slot of the table.
//! 2. Some blocks later, read that slot, and prefetch the node that it names.
//! 3. Some blocks later again, compare. A node matches if its parent and its whole content do, whatever its hash.
//!
//! What a walk reads of a node lies together in one array, as a record of 32-bit words:
//!
//! ```text
//! | parent | block | its salts' number | tokens: block_tokens |
//! ```

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::iter;
use std::ops::Range;

use slab::Slab;

use super::edges::{Edges, NodeId};
use super::interned_salts::InternedSalts;
use super::layout::NO_BLOCK;
use super::prefetch::prefetch;
use super::prompt::{Content, Prompt};
use crate::{Error, Result};

/// The empty prefix. It has no record.
pub const ROOT: NodeId = 0;

/// The blocks between two stages of a walk. Hashing so many takes longer than a load from memory.
const LAG: usize = 12;

// The words of a record.
const PARENT: usize = 0;
const BLOCK: usize = 1;
const SALTS: usize = 2;
const TOKENS: usize = 3;

/// What a walk does not need of a node.
struct Node {
    hash: u64,
    /// What keeps it in the tree: one for its block, for each child, and for each sequence that is committed up to it.
    /// Under a sliding window a node can thus outlive its block, as the way to its children.
    references: u32,
}

/// The default hasher has a secret key, so that users cannot choose prompts that crowd one part of the table.
pub struct Tree<S = RandomState> {
    block_tokens: usize,
    nodes: Slab<Node>,
    records: Vec<u32>,
    edges: Edges,
    salts: InternedSalts,
    hasher: S,
}

impl<S: BuildHasher + Default> Tree<S> {
    /// A tree with room for the records and edges of `blocks` blocks, if the host has it.
    pub fn new(blocks: usize, block_tokens: usize) -> Result<Self> {
        let (mut nodes, mut records) = (Slab::new(), Vec::new());
        let words = blocks.saturating_mul(TOKENS + block_tokens);
        records.try_reserve_exact(words).map_err(|_| Error::no_host_memory_for::<u32>(words))?;
        nodes.insert(Node { hash: 0, references: 1 });
        let edges = Edges::new(blocks)?;
        Ok(Self { block_tokens, nodes, records, edges, salts: InternedSalts::default(), hasher: S::default() })
    }

    pub fn parent(&self, node: NodeId) -> NodeId {
        self.record(node)[PARENT]
    }

    /// The node's block, or [`NO_BLOCK`].
    pub fn block(&self, node: NodeId) -> u32 {
        self.record(node)[BLOCK]
    }

    /// The prefix that ends with `node`.
    pub fn prefix(&self, node: NodeId) -> Prompt {
        let path = iter::successors(Some(node), |&node| Some(self.parent(node)).filter(|&parent| parent != ROOT));
        let mut prefix = Prompt { tokens: Vec::new(), salts: Vec::new() };
        for node in Vec::from_iter(path).into_iter().rev() {
            let Content { tokens, salts } = self.content(node);
            prefix.tokens.extend_from_slice(tokens);
            prefix.salts.extend_from_slice(salts);
        }
        prefix
    }

    /// The nodes of the prompt's blocks `indices`, as far as the tree has them, and the block of each. `node` is the
    /// one before the first.
    pub fn walk(&self, mut node: NodeId, prompt: Content, indices: Range<usize>) -> (Vec<NodeId>, Vec<u32>) {
        let content = |step| prompt.block(indices.start + step, self.block_tokens);
        let mut path = (Vec::with_capacity(indices.len()), Vec::with_capacity(indices.len()));
        let (mut hashes, mut hash) = (Vec::with_capacity(indices.len()), self.nodes[node as usize].hash);
        for step in 0..indices.len() + 2 * LAG {
            if step < indices.len() {
                hash = self.hash(hash, content(step));
                self.edges.prefetch(hash);
                hashes.push(hash);
            }
            let hash_before = |steps| hashes.get(step.checked_sub(steps)?).copied();
            if let Some(likely) = hash_before(LAG).and_then(|hash| self.edges.candidates(hash).next()) {
                prefetch(self.record(likely));
            }
            if let Some(hash) = hash_before(2 * LAG) {
                let Some(child) = self.find(hash, node, content(step - 2 * LAG)) else { break };
                path.0.push(child);
                path.1.push(self.block(child));
                node = child;
            }
        }
        path
    }

    /// Finds or adds a child of `parent`, and gives the caller a reference to it.
    pub fn reference_child(&mut self, parent: NodeId, content: Content) -> NodeId {
        let hash = self.hash(self.nodes[parent as usize].hash, content);
        let child = self.find(hash, parent, content).unwrap_or_else(|| self.insert(hash, parent, content));
        self.reference(child);
        child
    }

    pub fn reference(&mut self, node: NodeId) {
        self.nodes[node as usize].references += 1;
    }

    /// Gives up a reference. A node that has none left is removed, and gives up the one to its parent.
    pub fn release(&mut self, mut node: NodeId) {
        loop {
            let references = &mut self.nodes[node as usize].references;
            *references -= 1;
            if *references > 0 {
                return;
            }
            self.edges.remove(self.nodes.remove(node as usize).hash, node);
            self.salts.release(self.record(node)[SALTS]);
            node = self.parent(node);
        }
    }

    /// Gives a block to a node that has none.
    pub fn set_block(&mut self, node: NodeId, block: u32) {
        self.record_mut(node)[BLOCK] = block;
        self.reference(node);
    }

    pub fn clear_block(&mut self, node: NodeId) {
        self.record_mut(node)[BLOCK] = NO_BLOCK;
        self.release(node);
    }

    /// Whether the root is all that is left.
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == 1 && self.edges.is_empty() && self.salts.is_empty()
    }

    fn find(&self, hash: u64, parent: NodeId, content: Content) -> Option<NodeId> {
        self.edges.candidates(hash).find(|&node| self.parent(node) == parent && self.content(node) == content)
    }

    fn insert(&mut self, hash: u64, parent: NodeId, Content { tokens, salts }: Content) -> NodeId {
        self.reference(parent);
        let node = self.nodes.insert(Node { hash, references: 0 });
        let node = NodeId::try_from(node).expect("a tree has fewer than 2^32 nodes");
        self.records.resize(self.records.len().max(self.record_range(node).end), 0);
        let (salts, record) = (self.salts.intern(salts), self.record_mut(node));
        (record[PARENT], record[BLOCK], record[SALTS]) = (parent, NO_BLOCK, salts);
        record[TOKENS..].copy_from_slice(tokens);
        self.edges.insert(hash, node);
        node
    }

    fn hash(&self, parent_hash: u64, content: Content) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write_u64(parent_hash);
        Hash::hash_slice(content.tokens, &mut hasher);
        Hash::hash_slice(content.salts, &mut hasher);
        hasher.finish()
    }

    fn content(&self, node: NodeId) -> Content<'_> {
        let record = self.record(node);
        Content { tokens: &record[TOKENS..], salts: self.salts.get(record[SALTS]) }
    }

    fn record(&self, node: NodeId) -> &[u32] {
        &self.records[self.record_range(node)]
    }

    fn record_mut(&mut self, node: NodeId) -> &mut [u32] {
        let words = self.record_range(node);
        &mut self.records[words]
    }

    fn record_range(&self, node: NodeId) -> Range<usize> {
        let words = TOKENS + self.block_tokens;
        (node as usize - 1) * words..node as usize * words
    }
}
