//! The options of a top-k.

/// Which items [`Gpu::top_k`](crate::Gpu::top_k) picks. A plain `k` converts to [`TopK::largest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopK {
    /// How many items to take from each segment.
    pub k: usize,
    /// Whether the smallest items are the best.
    pub smallest: bool,
    /// Whether they must come out best first.
    pub sorted: bool,
    /// The index of each segment's first item.
    pub first_index: u64,
}

impl TopK {
    /// The `k` largest items, largest first.
    pub fn largest(k: usize) -> Self {
        Self { k, smallest: false, sorted: true, first_index: 0 }
    }

    /// The `k` smallest items, smallest first.
    pub fn smallest(k: usize) -> Self {
        Self { smallest: true, ..Self::largest(k) }
    }

    /// Allows any order, which saves a sort when k is in the thousands. The order is still the same on every run.
    #[must_use]
    pub fn unsorted(self) -> Self {
        Self { sorted: false, ..self }
    }

    /// Counts indices from `first_index`, as for a shard of a vocabulary that starts there.
    #[must_use]
    pub fn first_index(self, first_index: u64) -> Self {
        Self { first_index, ..self }
    }
}

impl From<usize> for TopK {
    fn from(k: usize) -> Self {
        Self::largest(k)
    }
}
