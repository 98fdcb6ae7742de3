//! The open sequences, and which of their table entries have changed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use slab::Slab;

use super::edges::NodeId;
use super::prompt::Prompt;
use crate::error::PrefixError;

/// Names a sequence in a [`PrefixCache`](super::PrefixCache) or a [`BlockManager`](super::BlockManager), until it is
/// released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sequence {
    row: usize,
    /// Unique in the process, so that a released sequence, or another cache's, is not mistaken for the one in its row.
    serial: u64,
}

impl Sequence {
    /// The sequence's row in the block tables, which is below `max_sequences` and never changes.
    pub fn row(self) -> usize {
        self.row
    }
}

/// One sequence's state.
#[derive(Clone)]
pub struct Row {
    /// Its salts, and all the tokens that are known.
    pub prompt: Prompt,
    /// The positions that have a slot.
    pub reserved: usize,
    /// The positions that are written. This is at most `reserved`, and at most the number of tokens.
    pub committed: usize,
    /// The blocks of the reserved positions, with `NO_BLOCK` behind a sliding window. One that has uncommitted
    /// positions is never shared.
    pub blocks: Vec<u32>,
    /// The node of the last full, committed block, to which the row has a reference.
    pub node: NodeId,
    /// How many of the first tokens are counted in `PrefixStats::prompt_tokens`, and so may count as hits.
    pub counted: usize,
}

#[derive(Default)]
pub struct Rows {
    /// Each with its sequence's serial number. A slab reuses vacant keys first, so these stay below `max_sequences`.
    open: Slab<(u64, Row)>,
    /// The rows that have changed since the last upload, open or not, each with a range that covers the changed
    /// entries. The range may be empty if only the length is new.
    pub stale: BTreeMap<usize, Range<usize>>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn insert(&mut self, row: Row) -> Sequence {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (serial, entries) = (SERIALS.fetch_add(1, Ordering::Relaxed), 0..row.blocks.len());
        let sequence = Sequence { row: self.open.insert((serial, row)), serial };
        self.mark_stale(sequence, entries);
        sequence
    }

    pub fn remove(&mut self, sequence: Sequence) -> Result<Row, PrefixError> {
        let entries = 0..self.get(sequence)?.blocks.len();
        self.mark_stale(sequence, entries);
        Ok(self.open.remove(sequence.row).1)
    }

    pub fn get(&self, sequence: Sequence) -> Result<&Row, PrefixError> {
        match self.open.get(sequence.row) {
            Some((serial, row)) if *serial == sequence.serial => Ok(row),
            _ => Err(PrefixError::UnknownSequence),
        }
    }

    pub fn get_mut(&mut self, sequence: Sequence) -> Result<&mut Row, PrefixError> {
        self.get(sequence)?;
        Ok(&mut self.open[sequence.row].1)
    }

    /// Whichever sequence has this row now.
    pub fn by_number(&self, number: usize) -> Option<&Row> {
        self.open.get(number).map(|(_, row)| row)
    }

    pub fn mark_stale(&mut self, sequence: Sequence, entries: Range<usize>) {
        let stale = self.stale.entry(sequence.row).or_insert(entries.clone());
        *stale = stale.start.min(entries.start)..stale.end.max(entries.end);
    }
}
