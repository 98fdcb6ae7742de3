// How a reduction or a scan along a middle axis divides the lines of a box (axis_box.cuh) among its threads.
//
// Each line is cut into `depth` shares. They are numbered [slab][turn][column], so neighbouring threads take
// neighbouring columns, and a line's next share is `width` further on.
#pragma once
#include <warpkit/device/common/axis_box.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct AxisArguments {
  MonoidArguments monoid;  // Without a plan.
  AxisGrid grid;
  Divisor depth;
  void* partials;   // If there are several parts, the total of each line in each: [stack][part][column].
  void* tickets;    // For a reduction in parts: a zero for each stack.
  u32 tile_rows;    // For a scan: the rows of a slab that are in shared memory at once.
  u32 totals_only;  // For a scan: whether to write the partials and nothing else.
};

struct AxisShare {
  u32 slab, turn, column;
  bool exists;

  WARPKIT_FN AxisShare(const AxisArguments& a, const AxisBox& box, u32 number) {
    const auto across = a.grid.width.divide(number), along = a.depth.divide(across.quotient);
    slab = along.quotient, turn = along.remainder, column = across.remainder;
    exists = slab < box.slabs && column < box.columns;
  }
};

// The total of one column in one part. A box that is a part has only one slab.
template <class Total>
WARPKIT_FN Total& axis_partial(const AxisArguments& a, const AxisBox& box, u32 part, u32 column) {
  return static_cast<Total*>(a.partials)[(u64(box.stack) * a.grid.parts + part) * a.grid.width.value + column];
}

}  // namespace warpkit::detail
