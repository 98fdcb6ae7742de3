//! The bins of a histogram.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use crate::types::buffer::Read;
use crate::{Element, Error, Readable, Result};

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
    EvenIntegers { low: i128, high: i128 },
    Given(&'a dyn Read),
}

impl<'a, T> Bins<'a, T> {
    /// For integers: bin `i` counts the items that equal `i`.
    pub fn integers(count: usize) -> Self {
        Self::new(count, Edges::Integers)
    }

    /// Cuts a finite range evenly, at the edges `low + i * width`.
    ///
    /// As in numpy, the edges are computed in `f64`. For floats they are then rounded to the items' type, and integers
    /// are compared with them as `f64`. Infinities are always outside.
    pub fn even(count: usize, range: RangeInclusive<f64>) -> Self {
        Self::new(count, Edges::Even { low: *range.start(), high: *range.end() })
    }

    /// For integers: cuts a range evenly with no rounding, however large its bounds are. Item `x` is in bin
    /// `(x - low) * count / (high - low)`, and `high` is in the last.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Bins, Gpu};
    ///
    /// let (gpu, start) = (Gpu::new(0)?, 1_700_000_000_000_000_000i64);
    /// let nanoseconds = gpu.upload(&[start, start + 4, start + 5])?;
    /// let counts = gpu.histogram(&nanoseconds, Bins::even_integers(2, start..=start + 10))?;
    /// assert_eq!(gpu.download(&counts)?, [2, 1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn even_integers(count: usize, range: RangeInclusive<T>) -> Self
    where
        T: Element + Into<i128>,
    {
        Self::new(count, Edges::EvenIntegers { low: (*range.start()).into(), high: (*range.end()).into() })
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
