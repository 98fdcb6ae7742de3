//! The options of a top-k.

use super::page_table::PageTable;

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

    /// For [`Gpu::top_k_indices`](crate::Gpu::top_k_indices): maps each index through a page table.
    pub fn paged(self, page_table: PageTable<'_>) -> TopIndices<'_> {
        TopIndices { top_k: self, page_table: Some(page_table) }
    }
}

impl From<usize> for TopK {
    fn from(k: usize) -> Self {
        Self::largest(k)
    }
}

/// The options of [`Gpu::top_k_indices`](crate::Gpu::top_k_indices): a plain `k`, a [`TopK`], or a [`TopK::paged`].
#[derive(Clone, Copy)]
pub struct TopIndices<'a> {
    pub(super) top_k: TopK,
    pub(super) page_table: Option<PageTable<'a>>,
}

impl From<TopK> for TopIndices<'_> {
    fn from(top_k: TopK) -> Self {
        Self { top_k, page_table: None }
    }
}

impl From<usize> for TopIndices<'_> {
    fn from(k: usize) -> Self {
        TopK::from(k).into()
    }
}
