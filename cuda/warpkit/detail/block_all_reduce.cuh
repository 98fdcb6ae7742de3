// Block reduction by a commutative monoid that brings its own reduction of a warp (device/common/monoid.cuh).
//
// Unlike `block_reduce`, it can use that for the warps' totals too, because it has an identity to pad them with.
#pragma once
#include <warpkit/block/reduce.cuh>

namespace warpkit::detail {

// The second half of `block_all_reduce`, from each warp's total.
template <class Total, class Monoid>
WARPKIT_FN Total across_warps(Total total, const Monoid& monoid, BlockStorage<Total, DYNAMIC>& storage) {
  if (lane_index() == 0) storage[warp_index()] = total;
  __syncthreads();
  total = monoid.identity();
  if (lane_index() < blockDim.x / WARP_SIZE) total = storage[lane_index()];
  return monoid.across_lanes(total, WARP_SIZE);
}

// Gives every thread the block's total, for one barrier. The block is whole warps.
template <class Total, class Monoid>
WARPKIT_FN Total block_all_reduce(Total total, const Monoid& monoid, BlockStorage<Total, DYNAMIC>& storage) {
  return across_warps(monoid.across_lanes(total, WARP_SIZE), monoid, storage);
}

// The least and the greatest of some unsigned keys.
template <class K>
struct MinMax {
  K least, greatest;

  WARPKIT_FN static MinMax identity() { return {~K(0), 0}; }

  // The least is the complement of the greatest complement, and the hardware has that reduction for every width.
  WARPKIT_FN static MinMax across_lanes(MinMax own, u32 lanes) {
    return {~warp_reduce(K(~own.least), Max{}, lanes), warp_reduce(own.greatest, Max{}, lanes)};
  }
};

template <class K>
using MinMaxStorage = BlockStorage<MinMax<K>, DYNAMIC>;

// Widens each thread's `least` and `greatest` to the block's.
template <class K>
WARPKIT_FN void block_min_max(K& least, K& greatest, MinMaxStorage<K>& storage) {
  const MinMax<K> own = {least, greatest}, all = block_all_reduce(own, own, storage);
  least = all.least, greatest = all.greatest;
}

}  // namespace warpkit::detail
