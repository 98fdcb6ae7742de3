// Batcher's bitonic sorting network, on numbers in the registers of a group of lanes.
//
// The arrangement is blocked: lane r of the group has the N items from number r * N on.
#pragma once
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

// Leaves the greater of two numbers first.
template <class T>
WARPKIT_FN void compare_exchange(T& first, T& second) {
  const T a = first, b = second;
  first = a < b ? b : a, second = a < b ? a : b;
}

// Compares each item with the one whose place in the same lane differs in the bits of `mask`.
template <class T, u32 N>
WARPKIT_FN void bitonic_step(Array<T, N>& items, u32 mask) {
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (i < (i ^ mask)) compare_exchange(items[i], items[i ^ mask]);
  }
}

// The same with the lane whose index differs in the bits of `lane_mask`.
template <class T, u32 N>
WARPKIT_FN void bitonic_step(Array<T, N>& items, u32 mask, u32 lane_mask) {
  const bool is_first = lane_index() < (lane_index() ^ lane_mask);
  const Array<T, N> theirs = shuffle_xor(items, lane_mask);
#pragma unroll
  for (u32 i = 0; i < N; i++) items[i] = items[i] < theirs[i ^ mask] == is_first ? theirs[i ^ mask] : items[i];
}

// Sorts the items of each aligned group of `lanes` lanes, greatest first. N and `lanes` are powers of two. All 32 lanes
// call it.
template <class T, u32 N>
WARPKIT_FN void bitonic_sort(Array<T, N>& items, u32 lanes = WARP_SIZE) {
  // Two sorted runs are merged by comparing one with the mirror image of the other, and then at halving distances.
#pragma unroll
  for (u32 run = 2; run <= N; run *= 2) {
    bitonic_step(items, run - 1);
#pragma unroll
    for (u32 distance = N / 4; distance > 0; distance /= 2) {
      if (distance <= run / 4) bitonic_step(items, distance);
    }
  }
#pragma unroll
  for (u32 run = 2; run <= WARP_SIZE; run *= 2) {
    if (run > lanes) break;
    bitonic_step(items, N - 1, run - 1);
#pragma unroll
    for (u32 distance = WARP_SIZE / 4; distance > 0; distance /= 2) {
      if (distance <= run / 4) bitonic_step(items, 0, distance);
    }
#pragma unroll
    for (u32 distance = N / 2; distance > 0; distance /= 2) bitonic_step(items, distance);
  }
}

}  // namespace warpkit::detail
