//! Merges of sorted buffers, and the merge sort.

mod api;
mod comparator;
mod launch;
mod merge_sort;

pub use comparator::Comparator;
