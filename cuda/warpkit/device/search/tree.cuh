// The top of a binary search, in shared memory.
//
// A warp's 32 scattered loads take the L1 cache 32 cycles, where shared memory takes about three. So each block keeps a
// tree of evenly spaced keys there, in breadth-first (Eytzinger) order: node n has the children 2n and 2n + 1.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/detail/batched_loads.cuh>

namespace warpkit::detail {

// It takes 2^levels keys of dynamic shared memory.
template <class K>
struct SearchTree {
  u32 levels;

  // The whole block calls it. `load_before(leaf)` loads what `key_of` turns into the key just before that leaf.
  template <class Load, class KeyOf>
  WARPKIT_FN void fill(Load load_before, KeyOf key_of) const {
    // A node separates the leaves of its left half from those of its right half.
    const u32 leaves = 1 << levels;
    for_each_batched<4>(
        threadIdx.x + 1, leaves, blockDim.x,
        [&](u32 node) { return load_before(((2 * node + 1) << (levels - bit_width(node))) - leaves); },
        [&](auto loaded, u32 node) { dynamic_shared<K>()[node] = key_of(loaded); });
    __syncthreads();
  }

  // For each limit, the leaf after all the keys below it.
  template <u32 N>
  WARPKIT_FN Array<u32, N> leaves_of(const Array<K, N>& limits) const {
    Array<u32, N> nodes;
#pragma unroll
    for (u32 i = 0; i < N; i++) nodes[i] = 1;
#pragma unroll 2
    for (u32 level = 0; level < levels; level++) {
#pragma unroll
      for (u32 i = 0; i < N; i++) nodes[i] = 2 * nodes[i] + (dynamic_shared<K>()[nodes[i]] < limits[i]);
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) nodes[i] -= 1 << levels;
    return nodes;
  }
};

}  // namespace warpkit::detail
