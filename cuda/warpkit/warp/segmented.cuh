// Segmented scans and reduction across a warp.
//
// A segment runs from a lane that says `is_head` to just before the next such lane. Lane 0 always starts one. The
// operator never sees values of two segments together. All 32 lanes make each call.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {
namespace detail {

// A mask of the lanes up to and including this one.
WARPKIT_FN u32 lanes_through() {
  u32 mask;
  asm("mov.u32 %0, %%lanemask_le;" : "=r"(mask));
  return mask;
}

// As `shuffle_up`, but it also says whether that lane is `lowest` or after it, which the instruction tests for free.
template <class T>
WARPKIT_FN T shuffle_up_to(T value, u32 distance, u32 lowest, u32& is_in_range) {
  return shuffle_words(value, [&](u32 word) {
    asm volatile("{ .reg .pred p; shfl.sync.up.b32 %0|p, %0, %2, %3, 0xffffffff; selp.u32 %1, 1, 0, p; }"
                 : "+r"(word), "=r"(is_in_range)
                 : "r"(distance), "r"(lowest));
    return word;
  });
}

}  // namespace detail

// Combines the values from this lane's head up to and including its own, in lane order.
template <class T, class Op>
WARPKIT_FN T warp_segmented_inclusive_scan(T value, Op op, bool is_head) {
  u32 head;
  asm("bfind.u32 %0, %1;" : "=r"(head) : "r"((__ballot_sync(ALL_LANES, is_head) & detail::lanes_through()) | 1));
#pragma unroll
  for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
    u32 is_in_segment;
    const T before = detail::shuffle_up_to(value, distance, head, is_in_segment);
    if constexpr (detail::is_same<Op, Sum> && detail::is_integer<T> && sizeof(T) == 4) {
      detail::add_if(is_in_segment, reinterpret_cast<u32&>(value), before);
    } else if (is_in_segment) {
      value = op(before, value);
    }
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
  // The segment's last lane is just before the next head.
  const u32 later_heads = __ballot_sync(ALL_LANES, is_head) & ~detail::lanes_through();
  return shuffle(warp_segmented_inclusive_scan(value, op, is_head), __popc((later_heads - 1) & ~later_heads) - 1);
}

}  // namespace warpkit
