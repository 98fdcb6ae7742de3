//! The freed blocks that one stream keeps for its next requests.

use std::collections::BTreeMap;

use crate::memory::block::Block;

/// The free blocks of one size.
#[derive(Debug, Default)]
struct Bin {
    addresses: Vec<u64>,
    last_put: u64,
}

/// Free blocks by size.
#[derive(Debug, Default)]
pub struct BlockCache {
    /// A bin that runs empty stays until the next eviction, so that a warm cycle never touches the heap.
    bins: BTreeMap<usize, Bin>,
    bytes: usize,
    clock: u64,
}

impl BlockCache {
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

    /// Removes the blocks that should go after a miss of `missed` bytes.
    ///
    /// First goes the next smaller block, if it has at least half that size, since a growing buffer has probably left
    /// it behind. Then the least recently used sizes go, until at most `limit` bytes remain.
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
    use crate::memory::block::ALIGNMENT;

    #[test]
    fn every_block_comes_out_once() {
        let mut rng = StdRng::seed_from_u64(3);
        let (mut cache, mut model) = (BlockCache::default(), Vec::<Block>::new());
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
