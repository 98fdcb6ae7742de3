// Reduction across a block.
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit {

// Shared memory for a block's reductions and scans. A barrier must come between two uses.
template <class T, u32 THREADS>
using BlockStorage = Uninitialized<T, MAX_WARPS<THREADS>>;

// Combines every thread's value, in thread order, and gives each thread the result. The block is a power of two of
// whole warps.
template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_reduce(T value, Op op, BlockStorage<T, THREADS>& storage) {
  const u32 warps = block_threads<THREADS>() / WARP_SIZE;
  value = warp_reduce(value, op);
  if (lane_index() == 0) storage[warp_index()] = value;
  __syncthreads();
  constexpr bool IDEMPOTENT = is_same<Op, Min> || is_same<Op, Max>;
  return warp_reduce(storage[lane_index() & (warps - 1)], op, IDEMPOTENT ? WARP_SIZE : warps);
}

}  // namespace warpkit
