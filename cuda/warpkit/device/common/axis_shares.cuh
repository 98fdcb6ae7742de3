// How a reduction or a scan along a middle axis divides the lines of a box (axis_box.cuh) among its threads.
//
// Each line is cut into `depth` shares. They are numbered [slab][turn][column], so neighbouring threads take
// neighbouring columns, and a line's next share is `width` further on.
#pragma once
#include <warpkit/device/common/axis_box.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

struct AxisShare {
  u32 slab, turn, column;
  bool exists;

  WARPKIT_FN AxisShare(Divisor width, Divisor depth, const AxisBox& box, u32 number) {
    const auto across = width.divide(number), along = depth.divide(across.quotient);
    slab = along.quotient, turn = along.remainder, column = across.remainder;
    exists = slab < box.slabs && column < box.columns;
  }
};

}  // namespace warpkit::detail
