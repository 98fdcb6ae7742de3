//! Plans for kernels that give each block a box of an array, as `device/common/axis_box.cuh` does.

use crate::runtime::Launch;
use crate::runtime::abi::{AXIS_THREADS, AxisGrid, Divisor};
use crate::types::shape::Axis;

/// The most rows in a box, which kernels count in 32 bits.
pub(crate) const MAX_BOX_ROWS: u64 = 1 << 30;

/// Rows of up to this many columns are never cut, so that a box's items lie in long runs of memory.
pub(crate) const COALESCED_COLUMNS: u64 = 64;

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
    pub(crate) fn grid(self, BoxSize { slabs, rows, width }: BoxSize) -> (Launch, AxisGrid) {
        let [outer, length, inner] = self.sizes();
        let (parts, strips) = (length.div_ceil(rows).max(1), inner.div_ceil(width));
        let launch = Launch { pdl: true, ..Launch::new(outer.div_ceil(slabs) * parts * strips, AXIS_THREADS) };
        // If either number does not fit, the launch is refused for its blocks.
        let (parts, strips) = (parts as u32, strips as u32);
        (launch, AxisGrid { outer, length, inner, slabs, rows, width: divisor(width), parts, strips })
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
