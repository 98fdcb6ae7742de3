// Segmented scans and reduction across a warp.
//
// A segment runs from a lane that says `is_head` to just before the next such lane. Lane 0 always starts one. The
// operator never sees values of two segments together. All 32 lanes make each call.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {

// Combines the values from this lane's head up to and including its own, in lane order.
template <class T, class Op>
WARPKIT_FN T warp_segmented_inclusive_scan(T value, Op op, bool is_head) {
  // With this lane's bit shifted to the top, the leading zeros count the lanes back to its head.
  const u32 since_head = __clz((__ballot_sync(ALL_LANES, is_head) | 1) << (WARP_SIZE - 1 - lane_index()));
#pragma unroll
  for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
    const T before = shuffle_up(value, distance);
    if (since_head >= distance) value = op(before, value);
  }
  return value;
}

// Combines `initial` with the values from this lane's head to just before its own.
template <class T, class Op>
WARPKIT_FN T warp_segmented_exclusive_scan(T value, Op op, T initial, bool is_head) {
  const T before = shuffle_up(warp_segmented_inclusive_scan(value, op, is_head), 1);
  return is_head || lane_index() == 0 ? initial : op(initial, before);
}

// Combines the values of each segment, in lane order. Every lane gets its segment's result.
template <class T, class Op>
WARPKIT_FN T warp_segmented_reduce(T value, Op op, bool is_head) {
  const u32 tails = __ballot_sync(ALL_LANES, is_head) >> 1 | 1u << (WARP_SIZE - 1);
  return shuffle(warp_segmented_inclusive_scan(value, op, is_head), __ffs(tails & ~detail::lanes_before()) - 1);
}

}  // namespace warpkit
