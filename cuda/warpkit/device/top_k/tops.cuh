// A quick lower bound of a row's k-th largest item, for a small k: the k-th of a few maxima of maxima, the tops, which
// a block ranks by counting.
#pragma once
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

constexpr u32 TOPS = 128;

// Past this, the bound is too loose.
constexpr u32 MOST_K_FOR_TOPS = TOPS * 3 / 4;

// The neighbouring threads that rank one top, and the number of this thread's.
WARPKIT_FN u32 lanes_of_top() { return blockDim.x / TOPS; }
WARPKIT_FN u32 own_top() { return threadIdx.x >> (bit_width(lanes_of_top()) - 1); }

// Raises `bound` to the k-th greatest of the tops, of which `top` is this thread's. Both are in shared memory. This
// ends in a barrier.
template <class K>
WARPKIT_FN void raise_to_kth_top(K& bound, const K* tops, K top, u32 k) {
  const u32 lanes = lanes_of_top(), lane = threadIdx.x & (lanes - 1);
  u32 reaching = 0;
#pragma unroll 1
  for (u32 at = lane * 4; at < TOPS; at += 4 * lanes * 4) {
#pragma unroll
    for (u32 j = 0; j < 4; j++) {
      const Array<K, 4> theirs = load_aligned<4>(tops + at + j * lanes * 4);
#pragma unroll
      for (u32 i = 0; i < 4; i++) add_if_at_least(reaching, 1, theirs[i], top);
    }
  }
  const K greatest = warp_reduce(warp_reduce(reaching, Sum{}, lanes) >= k ? top : 0, Max{});
  if (lane_index() == 0) atomicMax(&bound, greatest);
  __syncthreads();
}

}  // namespace warpkit::detail
