// Where a thread stands in its warp, block and grid. Threads count along x, then y, then z, as the card forms its
// warps.
//
// Defining WARPKIT_ONE_DIMENSIONAL promises that blocks and grids extend only along x, which saves a few instructions.
// The library compiles its own kernels with it.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {
namespace detail {

#ifdef WARPKIT_ONE_DIMENSIONAL
WARPKIT_FN u32 thread_rank() { return threadIdx.x; }
WARPKIT_FN u32 launched_threads() { return blockDim.x; }
WARPKIT_FN u32 block_rank() { return blockIdx.x; }
WARPKIT_FN u32 launched_blocks() { return gridDim.x; }
#else
WARPKIT_FN u32 thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
WARPKIT_FN u32 launched_threads() { return blockDim.x * blockDim.y * blockDim.z; }
WARPKIT_FN u32 block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
WARPKIT_FN u32 launched_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
#endif

}  // namespace detail

WARPKIT_FN u32 lane_index() { return detail::thread_rank() % WARP_SIZE; }
WARPKIT_FN u32 warp_index() { return detail::thread_rank() / WARP_SIZE; }

namespace detail {

// A mask of the lanes before this one.
WARPKIT_FN u32 lanes_before() { return (1u << lane_index()) - 1; }

template <u32 THREADS>
WARPKIT_FN u32 block_threads() {
  return THREADS == DYNAMIC ? launched_threads() : THREADS;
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
