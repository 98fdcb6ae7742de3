// Reduction across a warp.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {

// Combines the values of each aligned group of `lanes` lanes, a power of two, in lane order. Every lane gets its
// group's result. All 32 lanes call it.
template <class T, class Op>
WARPKIT_FN T warp_reduce(T value, Op op, u32 lanes = WARP_SIZE) {
#if __CUDA_ARCH__ >= 800
  if (lanes == WARP_SIZE) {
    if constexpr (is_same<T, u32> && is_same<Op, Sum>) return __reduce_add_sync(ALL_LANES, value);
    if constexpr (is_same<T, u32> && is_same<Op, Min>) return __reduce_min_sync(ALL_LANES, value);
    if constexpr (is_same<T, u32> && is_same<Op, Max>) return __reduce_max_sync(ALL_LANES, value);
    if constexpr (is_same<T, u64> && is_same<Op, Max>) {
      const u32 high = __reduce_max_sync(ALL_LANES, u32(value >> 32));
      return u64(high) << 32 | __reduce_max_sync(ALL_LANES, value >> 32 == high ? u32(value) : 0);
    }
  }
#endif
  for (u32 distance = 1; distance < lanes; distance *= 2) {
    const T other = shuffle_xor(value, distance);
    value = lane_index() & distance ? op(other, value) : op(value, other);
  }
  return value;
}

}  // namespace warpkit
