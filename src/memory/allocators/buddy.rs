//! A buddy system that keeps only the part of a block that was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The most units that are placed by the buddy rule alone.
const SMALL: usize = 256;

/// Places ranges within `0..capacity`, in abstract units.
///
/// Free space is held as blocks of 2^order units, each aligned to its size. A small request takes the front of the
/// smallest block that holds it and the tail goes straight back, so nothing is lost to rounding. A large request could
/// seldom use such tails if it had to be aligned too, so it takes the best fit among the runs of neighbouring free
/// blocks.
#[derive(Debug, PartialEq, Eq)]
pub struct Buddy {
    /// The starts of the free blocks, by order.
    blocks: Vec<BTreeSet<usize>>,
    /// The same space as maximal runs: each start with its end, and each `(length, start)`.
    runs: BTreeMap<usize, usize>,
    runs_by_length: BTreeSet<(usize, usize)>,
}

impl Buddy {
    pub fn new(capacity: usize) -> Self {
        let blocks = vec![BTreeSet::new(); usize::BITS as usize];
        let mut buddy = Self { blocks, runs: BTreeMap::new(), runs_by_length: BTreeSet::new() };
        buddy.free(0..capacity);
        buddy
    }

    /// The start of `units` free units, which must be at least one. Fails only if no free run is that long.
    pub fn allocate(&mut self, units: usize) -> Option<usize> {
        let tightest_run = || self.runs_by_length.range((units, 0)..).next().map(|&(_, start)| start);
        let start = self.smallest_block(units).or_else(tightest_run)?;
        let run = self.take_run_before(start + 1).expect("all free space is in a run");
        self.add_run(run.start..start);
        self.add_run(start + units..run.end);
        Some(start)
    }

    /// Merges the range with its free neighbours, and so each of its blocks with its buddy.
    pub fn free(&mut self, range: Range<usize>) {
        let end = self.take_run_before(range.end + 1).map_or(range.end, |after| after.end);
        let start = self.take_run_before(range.start).map_or(range.start, |before| before.start);
        self.add_run(start..end);
    }

    /// The largest request that would succeed.
    pub fn largest_free(&self) -> usize {
        self.runs_by_length.last().map_or(0, |&(length, _)| length)
    }

    fn smallest_block(&self, units: usize) -> Option<usize> {
        let order = (units <= SMALL).then(|| units.next_power_of_two().ilog2())?;
        self.blocks[order as usize..].iter().find_map(|starts| starts.first().copied())
    }

    fn add_run(&mut self, run: Range<usize>) {
        if !run.is_empty() {
            self.runs.insert(run.start, run.end);
            self.runs_by_length.insert((run.len(), run.start));
            aligned_blocks(run).for_each(|(start, order)| _ = self.blocks[order].insert(start));
        }
    }

    /// Removes the run that holds the unit just before `edge`, if that unit is free.
    fn take_run_before(&mut self, edge: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.runs.range(..edge).next_back().filter(|&(_, &end)| end >= edge)?;
        self.runs.remove(&start);
        self.runs_by_length.remove(&(end - start, start));
        aligned_blocks(start..end).for_each(|(start, order)| _ = self.blocks[order].remove(&start));
        Some(start..end)
    }
}

/// Cuts a range into the fewest aligned blocks, as `(start, order)`.
fn aligned_blocks(mut range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let start = range.start;
        let order = range.len().checked_ilog2()?.min(start.trailing_zeros()) as usize;
        range.start += 1 << order;
        Some((start, order))
    })
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_a_bitmap_and_merges_back() {
        for seed in 0..20 {
            let mut rng = StdRng::seed_from_u64(seed);
            let capacity = [0, 1, 2048, rng.random_range(2..3000)][seed.min(3) as usize];
            let mut buddy = Buddy::new(capacity);
            let mut used = vec![false; capacity];
            let mut held: Vec<Range<usize>> = Vec::new();
            for _ in 0..300 {
                let longest = used.split(|&unit| unit).map(<[bool]>::len).max().unwrap();
                assert_eq!(buddy.largest_free(), longest);
                let scale = rng.random_range(0..11);
                let units = rng.random_range(1..=1 << scale);
                if !held.is_empty() && rng.random_bool(0.4) {
                    let range = held.swap_remove(rng.random_range(0..held.len()));
                    used[range.clone()].fill(false);
                    buddy.free(range);
                } else if let Some(start) = buddy.allocate(units) {
                    assert!(!used[start..start + units].contains(&true), "seed {seed}: overlap");
                    used[start..start + units].fill(true);
                    held.push(start..start + units);
                } else {
                    assert!(units > longest, "seed {seed}: refused {units} with {longest} free");
                }
            }
            held.into_iter().for_each(|range| buddy.free(range));
            assert_eq!(buddy, Buddy::new(capacity));
        }
    }

    #[test]
    fn the_tail_of_a_block_is_usable() {
        let mut buddy = Buddy::new(16);
        assert_eq!([9, 7, 1].map(|units| buddy.allocate(units)), [Some(0), Some(9), None]);
        assert_eq!(buddy.allocate(usize::MAX), None);
    }
}
