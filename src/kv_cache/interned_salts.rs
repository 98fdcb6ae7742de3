//! One copy of each list of salts that the tree's nodes have.
//!
//! Every prompt's first block has a salt, and most have one of a few. Shared, those few stay in the CPU's cache.

use std::collections::HashMap;
use std::sync::Arc;

use slab::Slab;

use super::prompt::Salt;

/// The number of the empty list, which nearly all nodes have.
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct InternedSalts {
    /// Each with the number of nodes that have it.
    lists: Slab<(Arc<[Salt]>, u32)>,
    numbers: HashMap<Arc<[Salt]>, u32>,
}

impl InternedSalts {
    /// The number of this list, which lasts until it is released.
    pub fn intern(&mut self, salts: &[Salt]) -> u32 {
        if salts.is_empty() {
            return NONE;
        }
        let insert = |list: &Arc<[Salt]>| self.lists.insert((list.clone(), 0)) as u32;
        let number = *self.numbers.entry(salts.into()).or_insert_with_key(insert);
        self.lists[number as usize].1 += 1;
        number
    }

    pub fn get(&self, number: u32) -> &[Salt] {
        self.lists.get(number as usize).map_or(&[], |(list, _)| list)
    }

    pub fn release(&mut self, number: u32) {
        let Some((_, users)) = self.lists.get_mut(number as usize) else { return };
        *users -= 1;
        if *users == 0 {
            self.numbers.remove(&self.lists.remove(number as usize).0);
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty() && self.numbers.is_empty()
    }
}
