// Scans each column of some small matrices in shared memory, in a fixed order.
//
// It is the up-sweep of a Brent-Kung scan, with a radix of 8. At each level, a thread rakes down eight totals of one
// column and leaves their running totals. The last of those is one of the next level's eight.
//
//   with a radix of 2     a  b   c  d     e
//   after level 0         a  ab  c  cd    e
//   after level 1         a  ab  c  abcd  e
//   after level 2         a  ab  c  abcd  abcde
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

template <class Total>
struct ColumnScan {
  static constexpr u32 RADIX_BITS = 3, RADIX = 1 << RADIX_BITS;

  Total* totals;
  u32 matrices, rows, columns;

  // The whole block calls it. It starts and ends with a barrier.
  template <class Op>
  WARPKIT_FN void run(const Op& op) const {
    __syncthreads();
#pragma unroll 1
    for (u32 shift = 0; rows > 1 << shift; shift += RADIX_BITS) {
      const u32 groups = ((rows - 1) >> shift >> RADIX_BITS) + 1;
#pragma unroll 1
      for (u32 rake = threadIdx.x; rake < matrices * groups * columns; rake += blockDim.x) {
        const u32 band = rake / columns, matrix = band / groups;
        rake_down(&at(matrix, 0, rake - band * columns), (band - matrix * groups) * RADIX, shift, op);
      }
      __syncthreads();
    }
  }

  // After `run`, the total of a column.
  WARPKIT_FN Total total(u32 matrix, u32 column) const { return at(matrix, rows - 1, column); }

  // After `run`, the total of a column's rows before `row`.
  template <class Op>
  WARPKIT_FN Total before(u32 matrix, u32 row, u32 column, const Op& op, Total identity) const {
    Total total = identity;
#pragma unroll 1
    for (u32 shift = 0; row >> shift; shift += RADIX_BITS) {
      if ((row >> shift) % RADIX) total = op(at(matrix, (row >> shift << shift) - 1, column), total);
    }
    return total;
  }

 private:
  WARPKIT_FN Total& at(u32 matrix, u32 row, u32 column) const {
    return totals[(matrix * rows + row) * columns + column];
  }

  // Total i of a level covers 2^shift rows, and lies in the last of them.
  template <class Op>
  WARPKIT_FN void rake_down(Total* column, u32 first, u32 shift, const Op& op) const {
    const u32 end = min((first + RADIX) << shift, rows);
    u32 covered = min((first + 1) << shift, end);
    Total total = column[(covered - 1) * columns];
#pragma unroll 1
    while (covered < end) {
      covered = min(covered + (1 << shift), end);
      Total& next = column[(covered - 1) * columns];
      next = total = op(total, next);
    }
  }
};

}  // namespace warpkit::detail
