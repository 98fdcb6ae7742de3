// The least and the greatest of a block's keys, for one barrier.
#pragma once
#include <warpkit/block/reduce.cuh>

namespace warpkit::detail {

template <class K>
struct MinMaxStorage {
  K least[WARP_SIZE], greatest[WARP_SIZE];
};

// Widens each thread's `least` and `greatest` to the block's. The block is a power of two of whole warps.
template <class K>
WARPKIT_FN void block_min_max(K& least, K& greatest, MinMaxStorage<K>& storage) {
  // The least is the complement of the greatest complement, and hardware has that reduction for every width.
  const K low = warp_reduce(K(~least), Max{}), high = warp_reduce(greatest, Max{});
  if (lane_index() == 0) storage.least[warp_index()] = low, storage.greatest[warp_index()] = high;
  __syncthreads();
  const u32 warp = lane_index() & (blockDim.x / WARP_SIZE - 1);
  least = ~warp_reduce(storage.least[warp], Max{});
  greatest = warp_reduce(storage.greatest[warp], Max{});
}

}  // namespace warpkit::detail
