// Reduces each column of some small matrices in shared memory by a commutative operator, in a tree with a radix of 8.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Leaves each matrix's totals in its first row. The matrices are `pitch` apart. The whole block calls it, and it starts
// and ends with a barrier.
template <class Total, class Op>
WARPKIT_FN void reduce_columns(Total* totals, u32 matrices, u32 pitch, u32 rows, u32 columns, const Op& op) {
  constexpr u32 RADIX = sizeof(Total) <= 16 ? 8 : 2;  // Large totals take too many registers.
  __syncthreads();
#pragma unroll 1
  for (; rows > 1; rows = div_ceil(rows, RADIX)) {
    const u32 kept = div_ceil(rows, RADIX) * columns;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < matrices * kept; i += blockDim.x) {
      // Often there is one matrix, and then no division.
      u32 number = 0;
      if (i >= kept) number = i / kept;
      Total* const matrix = totals + number * pitch;
      const u32 at = i - number * kept;
      Total total = matrix[at];
#pragma unroll
      for (u32 j = 1; j < RADIX; j++) {
        if (at + j * kept < rows * columns) total = op(total, matrix[at + j * kept]);
      }
      matrix[at] = total;
    }
    __syncthreads();
  }
}

}  // namespace warpkit::detail
