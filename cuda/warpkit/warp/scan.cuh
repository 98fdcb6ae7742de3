// Prefix scans across a warp.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {

// Combines the values of the lanes up to and including this one, in lane order. All 32 lanes call it.
template <class T, class Op>
WARPKIT_FN T warp_inclusive_scan(T value, Op op) {
#pragma unroll
  for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
    const T before = shuffle_up(value, distance);
    if (lane_index() >= distance) value = op(before, value);
  }
  return value;
}

}  // namespace warpkit
