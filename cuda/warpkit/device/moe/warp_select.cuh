// The best few of a warp's packed keys: each lane sorts its own, and the warp pops the best of their heads k times.
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// Sorts a thread's items, greatest first, with Batcher's odd-even merge network. N is a power of two.
template <class S, u32 N>
WARPKIT_FN void sort_descending(Array<S, N>& items) {
#pragma unroll
  for (u32 run = 1; run < N; run *= 2) {
#pragma unroll
    for (u32 gap = N / 2; gap > 0; gap /= 2) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        const u32 j = i + gap;
        if (gap <= run && j < N && i / (2 * run) == j / (2 * run) && bool(i & gap) == (gap < run)) {
          const S a = items[i], b = items[j];
          items[i] = a < b ? b : a;
          items[j] = a < b ? a : b;
        }
      }
    }
  }
}

// Gives lane i < k <= 32 the warp's i-th greatest key.
template <class S, u32 N>
WARPKIT_FN S warp_select(Array<S, N> items, u32 k) {
  sort_descending(items);
  S mine = 0;
  for (u32 round = 0; round < k; round++) {
    const S best = warp_reduce(items[0], Max{});
    if (lane_index() == round) mine = best;
    if (items[0] == best) {
#pragma unroll
      for (u32 i = 0; i + 1 < N; i++) items[i] = items[i + 1];
      items[N - 1] = 0;
    }
  }
  return mine;
}

}  // namespace warpkit::detail
