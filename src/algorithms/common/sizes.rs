//! Sizes that plans are made from.

use crate::runtime::abi::{SHAPE_RAGGED_ROWS, SHAPE_SEGMENTS, Shape};

/// The lanes of a warp.
pub(crate) const WARP_SIZE: u32 = 32;

/// The widest load or store of a thread.
pub(crate) const VECTOR_BYTES: u64 = 16;

/// The bytes in a monoid's types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Widths {
    /// An item, or a scan's result if that is wider.
    pub item: usize,
    /// What the items are accumulated in.
    pub total: usize,
}

impl Widths {
    /// The `SegmentedPair` of a segmented scan: a total and a head flag, padded to the total's alignment.
    pub fn segmented_pair(self) -> usize {
        self.total + (1 << self.total.trailing_zeros()).max(4)
    }
}

/// The items of this size that a thread moves at once, as `ITEMS_AT_ONCE` in the headers.
pub(crate) fn items_at_once(bytes: usize) -> u64 {
    if VECTOR_BYTES.is_multiple_of(bytes as u64) { VECTOR_BYTES / bytes as u64 } else { 1 }
}

/// The bytes in the widest access that divides all these addresses and sizes. `most` is a power of two.
pub(crate) fn widest_word(addresses_and_sizes: &[u64], most: u64) -> u64 {
    1 << addresses_and_sizes.iter().fold(most, |all, bits| all | bits).trailing_zeros()
}

pub(crate) fn vectors_in_row(shape: &Shape, item_bytes: usize) -> u64 {
    shape.longest.div_ceil(items_at_once(item_bytes))
}

/// The most items that the segments can cover.
pub(crate) fn most_items(shape: &Shape) -> u64 {
    if shape.kind == SHAPE_SEGMENTS { shape.longest } else { shape.count * shape.longest }
}

/// How far into its buffer a shape can reach, gaps included. It must have a segment.
pub(crate) fn extent(shape: &Shape) -> u64 {
    (shape.count - 1) * shape.stride + shape.longest
}

/// Whether padding may lie between one segment and the next.
pub(crate) fn has_gaps(shape: &Shape) -> bool {
    shape.stride > shape.longest || shape.kind == SHAPE_RAGGED_ROWS
}
