//! A pool's figures. They are here, below `memory` and `error`, because an out-of-memory error carries them.

use std::fmt;

/// A pool's figures. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The most that the pool will reserve.
    pub budget: usize,
    /// What buffers, graphs and the calls in progress have asked for.
    pub live: usize,
    /// What the pool has taken from the driver: `live`, its rounding, and all that is cached.
    pub reserved: usize,
    /// The highest that `live` has been.
    pub peak: usize,
    /// The largest block that is cached or that the allocator has room for.
    pub largest_free: usize,
    /// Requests that a stream served from what it had kept.
    pub hits: u64,
    /// Requests that went to the allocator.
    pub misses: u64,
}

impl Stats {
    /// The share of requests that were hits, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { budget, live, reserved, peak, largest_free, .. } = self;
        write!(f, "budget {budget}, live {live}, reserved {reserved}, peak {peak}, largest free block {largest_free}")?;
        write!(f, ", hit rate {:.1}%", 100.0 * self.hit_rate())
    }
}
