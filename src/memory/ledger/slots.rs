//! A pool of numbered, interchangeable slots.

/// Hands out the numbers below a capacity in constant time, the last one freed first.
#[derive(Debug)]
pub struct Slots {
    capacity: usize,
    /// Slots from here on were never used, so a huge pool costs nothing to create.
    untouched: usize,
    freed: Vec<usize>,
}

impl Slots {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, untouched: 0, freed: Vec::new() }
    }

    pub fn available(&self) -> usize {
        self.capacity - self.untouched + self.freed.len()
    }

    pub fn take(&mut self) -> Option<usize> {
        if self.freed.is_empty() && self.untouched < self.capacity {
            self.untouched += 1;
            return Some(self.untouched - 1);
        }
        self.freed.pop()
    }

    pub fn give_back(&mut self, slot: usize) {
        self.freed.push(slot);
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_slot_has_one_holder_and_none_is_lost() {
        let mut rng = StdRng::seed_from_u64(1);
        for capacity in [0, 1, 7, 40] {
            let (mut slots, mut held) = (Slots::new(capacity), Vec::new());
            for _ in 0..2000 {
                if !held.is_empty() && rng.random_bool(0.45) {
                    slots.give_back(held.swap_remove(rng.random_range(0..held.len())));
                } else if let Some(slot) = slots.take() {
                    assert!(slot < capacity && !held.contains(&slot));
                    held.push(slot);
                } else {
                    assert_eq!(held.len(), capacity);
                }
                assert_eq!(slots.available(), capacity - held.len());
            }
        }
    }
}
