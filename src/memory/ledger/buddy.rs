//! A buddy system that keeps only the part of a block that was asked for.

use std::collections::BTreeSet;
use std::ops::Range;

/// Places ranges within `0..capacity`, in abstract units.
///
/// Free space is held as blocks of 2^order units, each aligned to its size. A request takes the front of the smallest
/// block that holds it and the tail goes straight back, so nothing is lost to rounding.
#[derive(Debug, PartialEq, Eq)]
pub struct Buddy {
    /// The starts of the free blocks, by order.
    free: Vec<BTreeSet<usize>>,
}

impl Buddy {
    pub fn new(capacity: usize) -> Self {
        let orders = capacity.checked_ilog2().map_or(0, |top| top as usize + 1);
        let mut buddy = Self { free: vec![BTreeSet::new(); orders] };
        buddy.free(0..capacity);
        buddy
    }

    /// The start of `units` free units, which must be at least one. Fails only if no free run is that long.
    pub fn allocate(&mut self, units: usize) -> Option<usize> {
        let span = self.take_block(units).or_else(|| self.take_run(units))?;
        self.free(span.start + units..span.end);
        Some(span.start)
    }

    pub fn free(&mut self, range: Range<usize>) {
        for (mut start, mut order) in aligned_blocks(range) {
            while self.free[order].remove(&(start ^ (1 << order))) {
                start &= !(1 << order);
                order += 1;
            }
            self.free[order].insert(start);
        }
    }

    /// The largest request that would succeed.
    pub fn largest_free(&self) -> usize {
        self.runs(0).iter().map(Range::len).max().unwrap_or(0)
    }

    fn take_block(&mut self, units: usize) -> Option<Range<usize>> {
        let smallest = units.checked_next_power_of_two()?.ilog2() as usize;
        let mut orders = self.free.iter_mut().enumerate().skip(smallest);
        orders.find_map(|(order, starts)| starts.pop_first().map(|start| start..start + (1 << order)))
    }

    /// Takes the tightest run of neighbours that are not buddies, where a textbook buddy system would give up.
    fn take_run(&mut self, units: usize) -> Option<Range<usize>> {
        // Any run of `units` holds an aligned block of over a quarter of that, so smaller ones need no visit.
        let runs = self.runs(units.ilog2().saturating_sub(1) as usize);
        let run = runs.into_iter().filter(|run| run.len() >= units).min_by_key(Range::len)?;
        for (start, order) in aligned_blocks(run.clone()) {
            self.free[order].remove(&start);
        }
        Some(run)
    }

    /// The maximal free run around each block of at least `min_order`.
    fn runs(&self, min_order: usize) -> Vec<Range<usize>> {
        let orders = self.free.iter().enumerate().skip(min_order);
        orders.flat_map(|(_, starts)| starts).map(|&start| self.run_around(start)).collect()
    }

    fn run_around(&self, at: usize) -> Range<usize> {
        // Only blocks no larger than an address's alignment can start or end there.
        let orders = |edge: usize| 0..self.free.len().min(edge.trailing_zeros() as usize + 1);
        let ending_at = |end| orders(end).find(|&order| end > 0 && self.free[order].contains(&(end - (1 << order))));
        let starting_at = |start| orders(start).find(|&order| self.free[order].contains(&start));
        let mut run = at..at;
        while let Some(order) = ending_at(run.start) {
            run.start -= 1 << order;
        }
        while let Some(order) = starting_at(run.end) {
            run.end += 1 << order;
        }
        run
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
        for seed in 0..40 {
            let mut rng = StdRng::seed_from_u64(seed);
            let capacity = [0, 1, 256, rng.random_range(2..700)][seed.min(3) as usize];
            let mut buddy = Buddy::new(capacity);
            let mut used = vec![false; capacity];
            let mut held: Vec<Range<usize>> = Vec::new();
            for _ in 0..300 {
                let longest = used.split(|&unit| unit).map(<[bool]>::len).max().unwrap();
                assert_eq!(buddy.largest_free(), longest);
                let scale = rng.random_range(0..8);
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
