//! Sequences of tokens, and the blocks that hold them. Nothing here calls the driver.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use slab::Slab;

use super::layout::{NO_BLOCK, PrefixLayout};
use super::tree::{Parent, Tree};
use crate::Result;
use crate::error::PrefixError;

/// Names a sequence in a [`PrefixCache`](super::PrefixCache), until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sequence {
    row: usize,
    /// Unique in the process, so that a released sequence, or another cache's, is not mistaken for the one in its row.
    serial: u64,
}

impl Sequence {
    /// The sequence's row in the block tables, which never changes.
    pub fn row(self) -> usize {
        self.row
    }
}

/// A prefix cache's figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrefixStats {
    /// Blocks that some sequence holds.
    pub held_blocks: usize,
    /// Blocks that no sequence holds, kept for a hit until their room is needed.
    pub cached_blocks: usize,
    /// Blocks that hold nothing.
    pub free_blocks: usize,
    /// Cached blocks that were forgotten.
    pub evictions: u64,
    /// The tokens of all prompts that were started.
    pub prompt_tokens: u64,
    /// Those of them that were cached.
    pub hit_tokens: u64,
}

impl PrefixStats {
    /// The share of prompt tokens that were cached, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hit_tokens as f64 / self.prompt_tokens.max(1) as f64
    }
}

/// One row of the block tables. Blocks that hold uncommitted tokens are never shared.
#[derive(Debug, Default)]
pub struct Row {
    pub tokens: Vec<u32>,
    pub committed: usize,
    pub blocks: Vec<u32>,
    salt: Vec<u8>,
    /// Set if the row has changed since the last upload. The range covers the changed entries, and may be empty if only
    /// the length is new.
    stale: Option<Range<usize>>,
}

impl Row {
    fn mark_stale(&mut self, entries: Range<usize>) {
        let before = self.stale.take().unwrap_or(entries.clone());
        self.stale = Some(before.start.min(entries.start)..before.end.max(entries.end));
    }
}

/// The prefix cache's bookkeeping. Each method changes nothing that a sequence can see if it fails.
#[derive(Debug)]
pub struct Index {
    layout: PrefixLayout,
    tree: Tree,
    rows: Vec<Row>,
    /// The serial number of each open sequence, by its row.
    open: Slab<u64>,
    prompt_tokens: u64,
    hit_tokens: u64,
}

impl Index {
    pub fn new(layout: PrefixLayout) -> Self {
        Self {
            layout,
            tree: Tree::new(layout.blocks),
            rows: (0..layout.max_sequences).map(|_| Row::default()).collect(),
            open: Slab::new(),
            prompt_tokens: 0,
            hit_tokens: 0,
        }
    }

    pub fn row(&self, sequence: Sequence) -> Result<&Row> {
        let row = self.rows.get(sequence.row).filter(|_| self.open.get(sequence.row) == Some(&sequence.serial));
        Ok(row.ok_or(PrefixError::UnknownSequence)?)
    }

    /// The cached blocks that begin `prompt`, short of its last token, whose logits the caller needs.
    pub fn cached<'a>(&'a self, salt: &'a [u8], prompt: &'a [u32]) -> impl Iterator<Item = u32> {
        self.tree.walk(salt, prompt[..prompt.len().saturating_sub(1)].chunks_exact(self.layout.block_tokens))
    }

    /// The blocks that `prompt` would share, if there is room for a sequence of `len` tokens that begins with it.
    pub fn admit(&self, salt: &[u8], prompt: &[u32], len: usize) -> Result<Vec<u32>> {
        self.check_row()?;
        let shared = Vec::from_iter(self.cached(salt, prompt));
        // A cached block that nobody holds counts as available, so sharing it uses one up. A held one costs nothing.
        let held = shared.iter().filter(|&&block| self.tree.is_held(block)).count();
        self.check_blocks(self.blocks_for(len)? - held)?;
        Ok(shared)
    }

    pub fn start(&mut self, salt: &[u8], prompt: &[u32]) -> Result<Sequence> {
        let shared = self.admit(salt, prompt, prompt.len())?;
        let (hit, rest) = prompt.split_at(shared.len() * self.layout.block_tokens);
        let sequence = self.open(salt.to_vec(), hit.to_vec(), shared);
        self.extend(sequence, rest, |_, _| unreachable!("a hit ends on a block's edge"))?;
        self.prompt_tokens += prompt.len() as u64;
        self.hit_tokens += hit.len() as u64;
        Ok(sequence)
    }

    /// Appends tokens. If the first lands in a shared block, `copy(from, to)` must duplicate that block.
    pub fn extend(
        &mut self,
        sequence: Sequence,
        tokens: &[u32],
        copy: impl FnOnce(u32, u32) -> Result<()>,
    ) -> Result<()> {
        let row = self.row(sequence)?;
        let first = row.tokens.len() / self.layout.block_tokens;
        let shared = row.blocks.get(first).copied().filter(|&block| !tokens.is_empty() && self.tree.is_shared(block));
        let blocks = self.blocks_for(row.tokens.len() + tokens.len())?;
        self.check_blocks(blocks - row.blocks.len() + usize::from(shared.is_some()))?;

        let row = &mut self.rows[sequence.row];
        if let Some(shared) = shared {
            let own = self.tree.take();
            copy(shared, own).inspect_err(|_| self.tree.release(&[own]))?;
            self.tree.release(&[shared]);
            row.blocks[first] = own;
        }
        row.blocks.resize_with(blocks, || self.tree.take());
        row.tokens.extend_from_slice(tokens);
        row.mark_stale(first..blocks);
        Ok(())
    }

    pub fn commit(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.check_position(sequence, tokens)?;
        let (row, size) = (&mut self.rows[sequence.row], self.layout.block_tokens);
        for at in row.committed / size..tokens / size {
            let parent = at.checked_sub(1).map_or(Parent::Salt(&row.salt), |before| Parent::Block(row.blocks[before]));
            let published = self.tree.publish(row.blocks[at], parent, &row.tokens[at * size..][..size]);
            if published != row.blocks[at] {
                row.blocks[at] = published;
                row.mark_stale(at..at + 1);
            }
        }
        row.committed = row.committed.max(tokens);
        Ok(())
    }

    pub fn truncate(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.check_position(sequence, tokens)?;
        let (row, blocks) = (&mut self.rows[sequence.row], tokens.div_ceil(self.layout.block_tokens));
        self.tree.release(&row.blocks[blocks..]);
        row.mark_stale(blocks..row.blocks.len());
        row.blocks.truncate(blocks);
        row.tokens.truncate(tokens);
        row.committed = row.committed.min(tokens);
        Ok(())
    }

    pub fn fork(&mut self, parent: Sequence, copy: impl FnOnce(u32, u32) -> Result<()>) -> Result<Sequence> {
        let row = self.row(parent)?;
        self.check_row()?;
        let mut committed = row.tokens.clone();
        let rest = committed.split_off(row.committed);
        let shared = row.blocks[..self.blocks_for(committed.len())?].to_vec();
        let child = self.open(row.salt.clone(), committed, shared);
        if let Err(error) = self.extend(child, &rest, copy) {
            self.release(child)?;
            return Err(error);
        }
        Ok(child)
    }

    pub fn release(&mut self, sequence: Sequence) -> Result<()> {
        self.truncate(sequence, 0)?;
        self.open.remove(sequence.row);
        Ok(())
    }

    pub fn evict(&mut self, blocks: usize) -> usize {
        (0..blocks).take_while(|_| self.tree.evict_oldest()).count()
    }

    pub fn stats(&self) -> PrefixStats {
        PrefixStats {
            held_blocks: self.layout.blocks - self.tree.available(),
            cached_blocks: self.tree.unused(),
            free_blocks: self.tree.available() - self.tree.unused(),
            evictions: self.tree.evictions(),
            prompt_tokens: self.prompt_tokens,
            hit_tokens: self.hit_tokens,
        }
    }

    /// Has `write(positions, values)` bring up to date an array of the block tables followed by the lengths.
    pub fn write_changes(&mut self, write: impl FnOnce(&[u32], &[u32]) -> Result<()>) -> Result<()> {
        let width = self.layout.table_width();
        let mut changes: (Vec<u32>, Vec<u32>) = Default::default();
        for (number, row) in self.rows.iter().enumerate() {
            let Some(stale) = row.stale.clone() else { continue };
            changes.extend(stale.map(|at| ((number * width + at) as u32, *row.blocks.get(at).unwrap_or(&NO_BLOCK))));
            changes.extend([((self.rows.len() * width + number) as u32, row.tokens.len() as u32)]);
        }
        if !changes.0.is_empty() {
            write(&changes.0, &changes.1)?;
            self.rows.iter_mut().for_each(|row| row.stale = None);
        }
        Ok(())
    }

    /// Opens a sequence of committed tokens in blocks that already exist. The caller has checked that a row is free.
    fn open(&mut self, salt: Vec<u8>, tokens: Vec<u32>, blocks: Vec<u32>) -> Sequence {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
        let number = self.open.insert(serial);
        blocks.iter().for_each(|&block| self.tree.hold(block));
        let row = &mut self.rows[number];
        row.mark_stale(0..blocks.len());
        *row = Row { committed: tokens.len(), tokens, blocks, salt, stale: row.stale.take() };
        Sequence { row: number, serial }
    }

    fn blocks_for(&self, tokens: usize) -> Result<usize, PrefixError> {
        let limit = self.layout.max_tokens;
        (tokens <= limit)
            .then(|| tokens.div_ceil(self.layout.block_tokens))
            .ok_or(PrefixError::TooLong { tokens, limit })
    }

    fn check_blocks(&self, needed: usize) -> Result<(), PrefixError> {
        let available = self.tree.available();
        (needed <= available).then_some(()).ok_or(PrefixError::OutOfBlocks { needed, available })
    }

    fn check_row(&self) -> Result<(), PrefixError> {
        (self.open.len() < self.rows.len())
            .then_some(())
            .ok_or(PrefixError::TooManySequences { limit: self.rows.len() })
    }

    fn check_position(&self, sequence: Sequence, tokens: usize) -> Result<()> {
        let len = self.row(sequence)?.tokens.len();
        Ok((tokens <= len).then_some(()).ok_or(PrefixError::PastEnd { tokens, len })?)
    }
}
