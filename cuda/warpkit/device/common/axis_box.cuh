// How blocks share an array of [outer][length][inner] items, when the work runs along its middle axis.
//
// A slab is one matrix of `length` rows and `inner` columns, and each of its columns is a line along the axis. A block
// takes a box: some columns of some rows. If that is a whole slab, it may take several. So the items of a box lie in
// long runs of memory whichever of the three sizes are small, and its rows are evenly spaced, from slab to slab too.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

struct Division {
  u32 quotient, remainder;
};

// Divides by multiplying. It is exact while the dividend times the divisor is under 2^31.
WARPKIT_MIRROR struct Divisor {
  u32 value;
  u32 reciprocal;  // 2^31 / value, rounded up.

  WARPKIT_FN Division divide(u32 dividend) const {
    const u32 quotient = __umulhi(2 * dividend, reciprocal);
    return {quotient, dividend - quotient * value};
  }
};

WARPKIT_MIRROR struct AxisGrid {
  u64 outer;
  u64 length;
  u64 inner;
  u64 slabs;      // Of a full box.
  u64 rows;       // Of each of those.
  Divisor width;  // Its columns.
  u32 parts;      // Boxes along the axis.
  u32 strips;     // Boxes across it.
  u32 stacks;     // Boxes in each part.
};

// A box, which is cut short at the array's edges.
struct AxisBox {
  u32 part;
  u32 stack;  // A number for the boxes that share these lines.
  u64 first_slab, first_row, first_column;
  u32 slabs, rows, columns;
  u64 origin;  // The index of its first item.

  // Boxes are numbered [part][slabs][strip], so those of one part go through memory together.
  WARPKIT_FN AxisBox(const AxisGrid& grid, u32 number) {
    part = number / grid.stacks, stack = number - part * grid.stacks;
    const u32 group = stack / grid.strips, strip = stack - group * grid.strips;
    first_slab = group * grid.slabs, first_row = part * grid.rows, first_column = u64(strip) * grid.width.value;
    slabs = min(grid.outer - first_slab, grid.slabs);
    rows = min(grid.length - first_row, grid.rows);
    columns = min(grid.inner - first_column, u64(grid.width.value));
    origin = (first_slab * grid.length + first_row) * grid.inner + first_column;
  }
};

}  // namespace warpkit::detail
