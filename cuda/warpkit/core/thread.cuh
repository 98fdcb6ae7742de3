// Where a thread stands in its warp and block. Blocks are one-dimensional.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {

WARPKIT_FN u32 lane_index() { return threadIdx.x % WARP_SIZE; }
WARPKIT_FN u32 warp_index() { return threadIdx.x / WARP_SIZE; }

namespace detail {

// A mask of the lanes before this one.
WARPKIT_FN u32 lanes_before() { return (1u << lane_index()) - 1; }

template <u32 THREADS>
WARPKIT_FN u32 block_threads() {
  return THREADS == DYNAMIC ? blockDim.x : THREADS;
}

// The most warps that a block of THREADS can have.
template <u32 THREADS>
constexpr u32 MAX_WARPS = THREADS == DYNAMIC ? 32 : (THREADS + WARP_SIZE - 1) / WARP_SIZE;

// The launch's dynamic shared memory, aligned to 16 bytes.
template <class T>
WARPKIT_FN T* dynamic_shared() {
  extern __shared__ uint4 warpkit_dynamic_shared[];
  return reinterpret_cast<T*>(warpkit_dynamic_shared);
}

}  // namespace detail
}  // namespace warpkit
