// A histogram of a block's items, in shared memory.
//
// An item is an integer, and is the number of its bin. One that is negative, or `bins` or more, is not counted. THREADS
// is the size of the block, which saves a few instructions if it is given.
#pragma once
#include <warpkit/detail/live_items.cuh>

namespace warpkit {

// Adds the first `count` items of a blocked tile to `counts`. It has no barrier: one must come after the counts are
// set, and one before they are read, but none between two tiles.
template <u32 THREADS = DYNAMIC, class T, u32 N>
WARPKIT_FN void block_histogram_add(const Array<T, N>& items, u32 count, u32* counts, u32 bins) {
  static_assert(T(1) / T(2) == 0, "items are integers");
  const u32 mine = detail::live_items<THREADS, N>(count);
  bool all_count = mine >= N;
#pragma unroll
  for (u32 i = 0; i < N; i++) all_count &= u64(items[i]) < bins;
  // From sm_80 on, the lanes that add 1 to the same bin share one atomic, so crowded bins are the quickest. A test for
  // each item would be a branch for each, and double the time.
  if (all_count) {
#pragma unroll
    for (u32 i = 0; i < N; i++) atomicAdd(counts + items[i], 1);
  } else {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < mine && u64(items[i]) < bins) atomicAdd(counts + items[i], 1);
    }
  }
}

// Sets `counts` to the histogram of those items. The whole block can read them on return.
template <u32 THREADS = DYNAMIC, class T, u32 N>
WARPKIT_FN void block_histogram(const Array<T, N>& items, u32 count, u32* counts, u32 bins) {
  // Most blocks have a thread for each bin, and skip the loop together.
  const u32 rank = detail::thread_rank(), threads = detail::block_threads<THREADS>();
  if (rank < bins) counts[rank] = 0;
  if (bins > threads) {
#pragma unroll 1
    for (u32 bin = rank + threads; bin < bins; bin += threads) counts[bin] = 0;
  }
  __syncthreads();
  block_histogram_add<THREADS>(items, count, counts, bins);
  __syncthreads();
}

}  // namespace warpkit
