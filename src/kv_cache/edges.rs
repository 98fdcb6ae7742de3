//! The hash table in which the tree finds a node by its hash: open addressing with linear probing.
//!
//! It is here because the standard table and hashbrown's cannot prefetch. In a cache of a million blocks, their misses
//! cost more than all the rest of a lookup.

use super::prefetch::prefetch;
use crate::{Error, Result};

/// A node's number. No edge leads to node 0, the root, so that marks an empty slot.
pub type NodeId = u32;

/// The low bits of a node's hash, and the node.
type Slot = [u32; 2];

const EMPTY: Slot = [0; 2];

pub struct Edges {
    /// A power of two of them, at most half full.
    slots: Vec<Slot>,
    len: usize,
}

impl Edges {
    /// A table that holds `capacity` edges before it grows, if the host has the memory.
    pub fn new(capacity: usize) -> Result<Self> {
        let slots = (2 * capacity).next_power_of_two();
        let slots = bytemuck::try_zeroed_vec(slots).map_err(|()| Error::no_host_memory_for::<Slot>(slots))?;
        Ok(Self { slots, len: 0 })
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.len == 0 && self.slots.iter().all(|&slot| slot == EMPTY)
    }

    /// Starts to load the slots that a search for this hash is likely to read.
    pub fn prefetch(&self, hash: u64) {
        let first = self.wrap(hash as usize);
        prefetch(self.slots[first..self.slots.len().min(first + 3)].as_flattened());
    }

    /// The nodes that may have this hash. There is nearly never more than one.
    pub fn candidates(&self, hash: u64) -> impl Iterator<Item = NodeId> {
        let run = self.probe(hash as u32).map(|index| self.slots[index]).take_while(|&slot| slot != EMPTY);
        run.filter_map(move |[bits, node]| (bits == hash as u32).then_some(node))
    }

    pub fn insert(&mut self, hash: u64, node: NodeId) {
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            let larger = vec![EMPTY; 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter().filter(|&slot| slot != EMPTY).for_each(|slot| self.place(slot));
        }
        self.place([hash as u32, node]);
    }

    /// Removes an edge that is there, and closes the gap: each later slot of its run moves back if it may.
    pub fn remove(&mut self, hash: u64, node: NodeId) {
        self.len -= 1;
        let mut gap = self.probe(hash as u32).find(|&index| self.slots[index][1] == node).expect("the edge is there");
        let mut index = self.wrap(gap + 1);
        while self.slots[index] != EMPTY {
            let distance_from = |start: usize| self.wrap(index.wrapping_sub(start));
            if distance_from(self.slots[index][0] as usize) >= distance_from(gap) {
                self.slots[gap] = self.slots[index];
                gap = index;
            }
            index = self.wrap(index + 1);
        }
        self.slots[gap] = EMPTY;
    }

    fn place(&mut self, slot: Slot) {
        let index = self.probe(slot[0]).find(|&index| self.slots[index] == EMPTY).expect("half the slots are empty");
        self.slots[index] = slot;
    }

    fn probe(&self, bits: u32) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).map(move |step| self.wrap(bits as usize + step))
    }

    fn wrap(&self, index: usize) -> usize {
        index & (self.slots.len() - 1)
    }
}
