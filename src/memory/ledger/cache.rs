//! Size classes, and the freed blocks that one stream keeps for its next requests.

use std::collections::BTreeMap;

use super::{ALIGNMENT, Block};

/// Bounds the waste of rounding to a sixteenth.
const CLASSES_PER_DOUBLING: usize = 16;
/// The card's page. Weights and caches are large and allocated once, so coarser classes would only waste memory.
const LARGEST_STEP: usize = 2 << 20;

/// The smallest class that holds `bytes`, unless that overflows.
pub fn size_class(bytes: usize) -> Option<usize> {
    let step = (1 << bytes.max(1).ilog2()) / CLASSES_PER_DOUBLING;
    let below_step = step.clamp(ALIGNMENT, LARGEST_STEP) - 1;
    Some(bytes.checked_add(below_step)? & !below_step)
}

#[derive(Debug, Default)]
struct Bin {
    addresses: Vec<u64>,
    last_put: u64,
}

/// Free blocks by size.
#[derive(Debug, Default)]
pub struct Cache {
    /// A bin that runs empty stays until the next eviction, so that a warm cycle never touches the heap.
    bins: BTreeMap<usize, Bin>,
    bytes: usize,
    clock: u64,
}

impl Cache {
    pub fn take(&mut self, bytes: usize) -> Option<Block> {
        let address = self.bins.get_mut(&bytes)?.addresses.pop()?;
        self.bytes -= bytes;
        Some(Block { address, bytes })
    }

    pub fn put(&mut self, block: Block) {
        self.clock += 1;
        self.bytes += block.bytes;
        let bin = self.bins.entry(block.bytes).or_default();
        bin.addresses.push(block.address);
        bin.last_put = self.clock;
    }

    pub fn largest(&self) -> usize {
        self.bins.iter().rev().find(|(_, bin)| !bin.addresses.is_empty()).map_or(0, |(&bytes, _)| bytes)
    }

    /// Removes what a miss of `missed` bytes shows to be stale: the next smaller block, which a growing request has
    /// probably left behind, and then the least recently used sizes until at most `limit` bytes remain.
    pub fn evict(&mut self, missed: usize, limit: usize) -> Vec<Block> {
        self.bins.retain(|_, bin| !bin.addresses.is_empty());
        let outgrown = self.bins.range(missed / 2..missed).next_back().map(|(&bytes, _)| bytes);
        let mut evicted = Vec::from_iter(outgrown.and_then(|bytes| self.take(bytes)));
        if self.bytes > limit {
            let mut by_age = Vec::from_iter(self.bins.iter().map(|(&bytes, bin)| (bin.last_put, bytes)));
            by_age.sort_unstable();
            for (_, bytes) in by_age {
                while self.bytes > limit
                    && let Some(block) = self.take(bytes)
                {
                    evicted.push(block);
                }
            }
        }
        evicted
    }

    pub fn drain(&mut self) -> Vec<Block> {
        self.evict(0, 0)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn classes_are_aligned_tight_and_stable() {
        let mut rng = StdRng::seed_from_u64(2);
        for _ in 0..20_000 {
            let scale = rng.random_range(0..44);
            let bytes = rng.random_range(1..=1usize << scale);
            let class = size_class(bytes).unwrap();
            assert!(class >= bytes && class.is_multiple_of(ALIGNMENT));
            assert!(class - bytes < (bytes / 16).clamp(ALIGNMENT, LARGEST_STEP));
            assert_eq!(size_class(class), Some(class));
        }
        assert_eq!(size_class(usize::MAX), None);
    }

    #[test]
    fn every_block_comes_out_once() {
        let mut rng = StdRng::seed_from_u64(3);
        let (mut cache, mut model) = (Cache::default(), Vec::<Block>::new());
        for address in 0..5000 {
            let bytes = ALIGNMENT * rng.random_range(1..12);
            let out = match rng.random_range(0..20) {
                0 => {
                    let evicted = cache.evict(bytes, 4 * bytes);
                    assert!(cache.bytes <= 4 * bytes);
                    evicted
                }
                1..8 => {
                    let taken = cache.take(bytes);
                    assert_eq!(taken.is_some(), model.iter().any(|block| block.bytes == bytes));
                    Vec::from_iter(taken)
                }
                _ => {
                    cache.put(Block { address, bytes });
                    model.push(Block { address, bytes });
                    Vec::new()
                }
            };
            for block in out {
                model.swap_remove(model.iter().position(|&held| held == block).expect("a block that was put"));
            }
            assert_eq!(cache.bytes, model.iter().map(|block| block.bytes).sum());
            assert_eq!(cache.largest(), model.iter().map(|block| block.bytes).max().unwrap_or(0));
        }
        assert_eq!(cache.drain().len(), model.len());
    }
}
