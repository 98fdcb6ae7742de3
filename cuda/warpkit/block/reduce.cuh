// Reduction across a block. THREADS is the block's size, whatever it is, or DYNAMIC for any number of whole warps.
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit {

// Shared memory for a block's reductions and scans. A barrier must come between two uses.
template <class T, u32 THREADS>
struct alignas(alignof(T) > 16 ? alignof(T) : 16) BlockStorage : detail::Uninitialized<T, detail::MAX_WARPS<THREADS>> {
};

namespace detail {

// Up to here, each thread reading every warp's total beats another round of shuffles.
constexpr u32 FEW_WARPS = 8;

// The lanes of this warp that exist.
template <u32 THREADS>
WARPKIT_FN u32 warp_members() {
  constexpr u32 ODD = THREADS % WARP_SIZE;
  return ODD && warp_index() == THREADS / WARP_SIZE ? (1u << ODD) - 1 : ALL_LANES;
}

// How many of the block's first `count` threads are in this warp.
WARPKIT_FN u32 lanes_among(u32 count) { return min(count - min(count, warp_index() * WARP_SIZE), WARP_SIZE); }

template <u32 THREADS, class T, class Op>
WARPKIT_FN T combine_warps(BlockStorage<T, THREADS>& totals, Op op, u32 warps) {
  if constexpr (MAX_WARPS<THREADS> <= FEW_WARPS || THREADS % WARP_SIZE != 0) {
    T total = totals[0];
#pragma unroll
    for (u32 warp = 1; warp < MAX_WARPS<THREADS>; warp++) {
      if (warp < warps) total = op(total, totals[warp]);
    }
    return total;
  } else if constexpr (is_idempotent<Op>) {
    return warp_reduce(totals[min(lane_index(), warps - 1)], op);
  } else if constexpr (is_same<Op, Sum> && is_integer<T>) {
    return warp_reduce(lane_index() < warps ? totals[lane_index()] : T(0), op);
  } else {
    return warp_reduce_first(totals[min(lane_index(), warps - 1)], op, warps);
  }
}

}  // namespace detail

// Combines the values of the first `count` threads, at least one, in thread order, and gives every thread the result.
// The other threads' values never reach the operator.
template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_reduce_first(T value, Op op, u32 count, BlockStorage<T, THREADS>& storage) {
  value = warp_reduce_first(value, op, detail::lanes_among(count), detail::warp_members<THREADS>());
  if (lane_index() == 0) storage[warp_index()] = value;
  __syncthreads();
  return detail::combine_warps(storage, op, detail::div_ceil(count, WARP_SIZE));
}

// Combines every thread's value, in thread order, and gives each thread the result.
template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_reduce(T value, Op op, BlockStorage<T, THREADS>& storage) {
  if constexpr (THREADS % WARP_SIZE != 0) {
    return block_reduce_first(value, op, THREADS, storage);
  } else {
    value = warp_reduce(value, op);
    if (lane_index() == 0) storage[warp_index()] = value;
    __syncthreads();
    return detail::combine_warps(storage, op, detail::block_threads<THREADS>() / WARP_SIZE);
  }
}

// The same over N consecutive items from each thread.
template <u32 THREADS, class T, u32 N, class Op>
WARPKIT_FN T block_reduce(const Array<T, N>& items, Op op, BlockStorage<T, THREADS>& storage) {
  return block_reduce(thread_reduce(items, op), op, storage);
}

}  // namespace warpkit
