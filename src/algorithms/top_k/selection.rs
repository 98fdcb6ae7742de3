//! A checked top-k or k-th value, as every strategy takes it.

use super::rank::Rank;
use crate::Order;
use crate::runtime::abi::{SHAPE_ROWS, SHAPE_SEGMENTS, Shape, TopKArguments};
use crate::tuning::Size;
use crate::types::element::{Kind, Type};

/// What each segment gives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted<'a> {
    /// The best k, sorted.
    BestFirst,
    /// The best k, in an order that only has to be the same on every run.
    AnyOrder,
    /// Only the indices of the best k, in rising order.
    IndexOrder,
    /// The items of these ranks, of which there are k.
    Ranks(&'a [Rank]),
}

/// Its arguments are always safe to launch: see [`Selection::new`].
#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub item: Type,
    pub smallest: bool,
    pub wanted: Wanted<'a>,
    pub arguments: TopKArguments,
}

impl<'a> Selection<'a> {
    /// Adds the order and the padding to `arguments`.
    ///
    /// # Safety
    ///
    /// The arguments' buffers must be held by the call that launches this. Their shape must fit the items and have a
    /// segment, the outputs must hold k for each segment, and k must be from 1 to `MAX_RANKED_ROW`. With ranks or a page
    /// table, no segment can be longer than that.
    pub unsafe fn new(item: Type, smallest: bool, wanted: Wanted<'a>, arguments: TopKArguments) -> Self {
        let arguments = TopKArguments { order: item.order(smallest), padding: worst_bits(item, smallest), ..arguments };
        Self { item, smallest, wanted, arguments }
    }

    pub fn shape(&self) -> &Shape {
        &self.arguments.shape
    }

    pub fn size(&self) -> Size {
        Size::of(self.shape(), self.item.bytes)
    }

    pub fn k(&self) -> u64 {
        self.arguments.k.into()
    }

    /// Empty unless ranks are wanted.
    pub fn ranks(&self) -> &'a [Rank] {
        if let Wanted::Ranks(ranks) = self.wanted { ranks } else { &[] }
    }

    /// Whether the segments come from offsets, so that any one of them may hold most of the buffer.
    pub fn has_offsets(&self) -> bool {
        self.shape().kind == SHAPE_SEGMENTS && self.shape().count > 1
    }

    /// Whether the kernels bin the items by value, as `HAS_LINEAR_BINS` in the headers.
    pub fn has_linear_bins(&self) -> bool {
        matches!(self.item.name, "f32" | "bf16")
    }

    /// The order of a sort that puts the best first.
    pub fn order(&self) -> Order {
        if self.smallest { Order::ASCENDING } else { Order::DESCENDING }
    }

    /// A row of `columns` items for each segment.
    pub fn rows_of(&self, columns: u64) -> Shape {
        Shape { kind: SHAPE_ROWS, count: self.shape().count, longest: columns, stride: columns, ..Default::default() }
    }

    pub fn index_bytes(&self) -> usize {
        4 << self.arguments.wide
    }

    /// The size of a `PackedKey`, which is an item's key and its position.
    pub fn packed_key_bytes(&self) -> u32 {
        if self.item.bytes == 8 { 16 } else { 8 }
    }
}

/// Whether so many segments, or ranks of them, keep the card busy, so that instructions matter more than latency.
pub(super) fn are_many(jobs: u64, multiprocessors: u64) -> bool {
    jobs > 2 * multiprocessors
}

/// The value that no other is worse than.
fn worst_bits(item: Type, smallest: bool) -> u64 {
    let order = item.order(true);
    match item.kind {
        Kind::Float { infinity } if !smallest => order.sign | infinity,
        _ => order.sign ^ if smallest { order.flip } else { 0 },
    }
}
