//! Plans for kernels that give each block a box of an array, as `device/common/axis_box.cuh` does.

use super::monoid::Monoid;
use crate::runtime::Launch;
use crate::runtime::abi::{AxisGrid, Divisor, MonoidArguments};
use crate::types::shape::Axis;

/// The size of a full box. None of these is 0.
#[derive(Clone, Copy)]
pub(crate) struct BoxSize {
    pub slabs: u64,
    pub rows: u64,
    pub width: u64,
}

impl Axis {
    pub(crate) fn sizes(self) -> [u64; 3] {
        [self.outer, self.length, self.inner].map(|size| size as u64)
    }

    /// A block for each box. Lines of no items still get boxes.
    pub(crate) fn grid(self, BoxSize { slabs, rows, width }: BoxSize, threads: u32) -> (Launch, AxisGrid) {
        let [outer, length, inner] = self.sizes();
        let (parts, strips) = (length.div_ceil(rows).max(1), inner.div_ceil(width));
        let stacks = outer.div_ceil(slabs) * strips;
        let launch = Launch { pdl: true, ..Launch::new(stacks * parts, threads) };
        // If a number does not fit, the launch is refused for its blocks.
        let (parts, strips, stacks) = (parts as u32, strips as u32, stacks as u32);
        (launch, AxisGrid { outer, length, inner, slabs, rows, width: divisor(width), parts, strips, stacks })
    }
}

/// The size of the pieces, of at most `most` items, that cut `total` items about evenly. Several pieces start at
/// multiples of 16 items, so that they share few sectors of memory.
pub(crate) fn even_piece(total: u64, most: u64) -> u64 {
    if total <= most {
        return total;
    }
    let most = (most / 16 * 16).max(most.min(16));
    total.div_ceil(total.div_ceil(most)).next_multiple_of(16).min(most)
}

/// `value` is from 1 to a tile's size.
pub(crate) fn divisor(value: u64) -> Divisor {
    Divisor { value: value as u32, reciprocal: (1u64 << 31).div_ceil(value) as u32 }
}

/// A reduction or a scan whose items are several neighbours, as in `device/common/neighbours.cuh`.
pub(crate) struct Neighbours {
    pub axis: Axis,
    pub buffers: MonoidArguments,
    pub are_aligned: bool,
}

impl Neighbours {
    /// If the monoid is a sum or a product in `f32`, and the rows divide into so many.
    pub fn of(count: usize, axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Option<Self> {
        let MonoidArguments { items, results, initial, .. } = buffers;
        let result_bytes = count as u32 * buffers.result_bytes;
        (monoid.is_arithmetic_in_f32() && axis.inner.is_multiple_of(count)).then(|| Self {
            axis: Axis { inner: axis.inner / count, ..axis },
            // Only scans have an initial value, and they take pairs.
            buffers: MonoidArguments { initial: initial << 32 | initial, result_bytes, ..buffers },
            are_aligned: items.is_multiple_of((count * monoid.item.bytes) as u64)
                && results.is_multiple_of(result_bytes.into()),
        })
    }
}
