//! The bins of a histogram.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use crate::types::buffer::Read;
use crate::{Error, Readable, Result};

const MAX_BINS: u64 = i32::MAX as u64;

/// The bins of a [`Gpu::histogram`](crate::Gpu::histogram) of `T`. Each holds its lower edge, and only the last holds
/// its upper one too.
#[derive(Clone, Copy)]
pub struct Bins<'a, T> {
    count: usize,
    pub(super) edges: Edges<'a>,
    item: PhantomData<T>,
}

#[derive(Clone, Copy)]
pub(super) enum Edges<'a> {
    Integers,
    Even { low: f64, high: f64 },
    Given(&'a dyn Read),
}

impl<'a, T> Bins<'a, T> {
    /// For integers: bin `i` counts the items that equal `i`.
    pub fn integers(count: usize) -> Self {
        Self::new(count, Edges::Integers)
    }

    /// Cuts a finite range evenly. As in numpy, items are compared as `f64` with the edges `low + i * width`.
    pub fn even(count: usize, range: RangeInclusive<f64>) -> Self {
        Self::new(count, Edges::Even { low: *range.start(), high: *range.end() })
    }

    /// A bin between each two neighbours. If the edges ever decrease, the counts are unspecified.
    pub fn edges(edges: &'a impl Readable<T>) -> Self {
        Self::new(edges.items().saturating_sub(1), Edges::Given(edges))
    }

    fn new(count: usize, edges: Edges<'a>) -> Self {
        Self { count, edges, item: PhantomData }
    }

    pub(super) fn checked_count(&self) -> Result<usize> {
        Error::check(self.count > 0, "the number of bins", "at least one")?;
        Error::check_limit("the number of bins", self.count as u64, MAX_BINS).map(|()| self.count)
    }
}

impl<T> fmt::Debug for Bins<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bins").field("count", &self.count).finish_non_exhaustive()
    }
}
