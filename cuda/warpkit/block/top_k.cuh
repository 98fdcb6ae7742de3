// The best few of a block's items, under any order. For more than 32, sort the tile.
#pragma once
#include <warpkit/warp/top_k.cuh>

namespace warpkit {

// A barrier must come between two uses.
template <class T, u32 THREADS>
struct TopKStorage : detail::Uninitialized<Indexed<T>, THREADS> {};

// Gives thread i < k <= 32 the i-th best of the first `count` items of a blocked tile, as `warp_top_k` does. The other
// threads get NO_INDEX.
template <u32 THREADS, class T, u32 N, class Before = Greater>
WARPKIT_FN Indexed<T> block_top_k(const Array<T, N>& items, u32 count, u32 k, TopKStorage<T, THREADS>& storage,
                                  Before before = {}) {
  static_assert(THREADS != DYNAMIC && THREADS % WARP_SIZE == 0, "a known number of whole warps");
  storage[detail::thread_rank()] =
      detail::take_best(detail::with_indices(items, detail::thread_rank() * N, count), k, before);
  __syncthreads();
  if (warp_index() > 0) return {items[0], NO_INDEX};

  // The first warp picks from each warp's best.
  Array<Indexed<T>, detail::MAX_WARPS<THREADS>> finalists;
#pragma unroll
  for (u32 warp = 0; warp < detail::MAX_WARPS<THREADS>; warp++)
    finalists[warp] = storage[warp * WARP_SIZE + lane_index()];
  return detail::take_best(finalists, k, before);
}

}  // namespace warpkit
