// Prefix scans across a block.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit {

template <class T>
struct Prefix {
  T before;  // Over the threads before this one.
  T total;   // Over all of them.
};

// The exclusive sum of an integer from each thread. The block is whole warps.
template <u32 THREADS, class T>
WARPKIT_FN Prefix<T> block_exclusive_sum(T value, BlockStorage<T, THREADS>& storage) {
  const T through = warp_inclusive_scan(value, Sum{});
  if (lane_index() == WARP_SIZE - 1) storage[warp_index()] = through;
  __syncthreads();
  const T total = lane_index() < block_threads<THREADS>() / WARP_SIZE ? storage[lane_index()] : T(0);
  const T earlier_warps = warp_reduce(lane_index() < warp_index() ? total : T(0), Sum{});
  return {earlier_warps + through - value, warp_reduce(total, Sum{})};
}

}  // namespace warpkit
