// Scans the totals of each line's shares (common/axis_shares.cuh), which are a column in shared memory, in a fixed
// order.
//
// It is the up-sweep of a Brent-Kung scan, with a radix of 8. At each level, a thread rakes down eight totals of one
// column and leaves their running totals. The last of those is one of the next level's eight.
//
//   with a radix of 2     a  b   c  d     e
//   after level 0         a  ab  c  cd    e
//   after level 1         a  ab  c  abcd  e
//   after level 2         a  ab  c  abcd  abcde
#pragma once
#include <warpkit/device/common/axis_shares.cuh>

namespace warpkit::detail {

template <class Total>
class ColumnScan {
  static constexpr u32 RADIX_BITS = 3, RADIX = 1 << RADIX_BITS;

 public:
  // The whole block scans, with a share and its total for each thread, and waits until that is done. A share that does
  // not exist gets no useful answers.
  template <class Monoid>
  WARPKIT_FN ColumnScan(Total* totals, const AxisShare& share, u32 width, u32 depth, Total total, const Monoid& monoid)
      : column_(totals + (share.exists ? share.slab : 0) * depth * width + share.column), pitch_(width), rows_(depth) {
    totals[threadIdx.x] = total;
    __syncthreads();
#pragma unroll 1
    for (u32 shift = 0; rows_ > 1 << shift; shift += RADIX_BITS) {
      if (share.exists && share.turn * RADIX << shift < rows_) rake_down(share.turn * RADIX, shift, monoid);
      __syncthreads();
    }
  }

  WARPKIT_FN Total total() const { return at(rows_ - 1); }

  // The total of the rows before `row`.
  template <class Monoid>
  WARPKIT_FN Total before(u32 row, const Monoid& monoid) const {
    Total total = monoid.identity();
#pragma unroll 1
    for (u32 shift = 0; row >> shift; shift += RADIX_BITS) {
      if ((row >> shift) % RADIX) total = monoid(at((row >> shift << shift) - 1), total);
    }
    return total;
  }

 private:
  WARPKIT_FN Total& at(u32 row) const { return column_[row * pitch_]; }

  // Total i of a level covers 2^shift rows, and lies in the last of them. A batch's loads overlap.
  template <class Monoid>
  WARPKIT_FN void rake_down(u32 first, u32 shift, const Monoid& monoid) const {
    constexpr u32 BATCH = sizeof(Total) <= 4 ? 4 : 1;  // More would spill a thread's items.
    const auto place = [&](u32 i) -> Total& { return at(min((i + 1) << shift, rows_) - 1); };
    Total total = monoid.identity();
#pragma unroll 1
    for (u32 next = first; next < first + RADIX && next << shift < rows_; next += BATCH) {
      Array<Total, BATCH> loaded;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) loaded[i] = place(next + i);
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        total = monoid(total, loaded[i]);
        if ((next + i) << shift < rows_) place(next + i) = total;
      }
    }
  }

  Total* column_;
  u32 pitch_, rows_;
};

}  // namespace warpkit::detail
