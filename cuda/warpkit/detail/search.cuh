// Binary search.
#pragma once
#include <warpkit/core/thread.cuh>

namespace warpkit::detail {

// The first of low..high for which `is_before` is false, or `high`. It must be true up to some point and false from
// there; if it is not, the result is still in low..=high.
template <class Index, class Predicate>
WARPKIT_FN Index partition_point(Index low, Index high, Predicate is_before) {
#pragma unroll 1
  while (low < high) {
    const Index middle = (low + high) / 2;
    is_before(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

// The same by a whole warp, which cuts the range in 32 at each step, and so makes a fifth of the trips to memory.
template <class Predicate>
WARPKIT_FN u64 warp_partition_point(u64 low, u64 high, Predicate is_before) {
  while (low < high) {
    const u64 step = div_ceil<u64>(high - low, WARP_SIZE), probe = low + lane_index() * step;
    const u32 passed = bit_width(__ballot_sync(ALL_LANES, probe < high && is_before(probe)));
    high = min(high, low + passed * step);
    if (passed > 0) low += (passed - 1) * step + 1;
  }
  return low;
}

}  // namespace warpkit::detail
