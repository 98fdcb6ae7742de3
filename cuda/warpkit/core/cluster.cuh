// Blocks that share their shared memory. Before sm_90 every cluster is one block, so the same code runs everywhere.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

struct Cluster {
  u32 size = 1;  // Blocks.
  u32 rank = 0;  // This block's place among them.

  // The cluster that the launch made. As constructed, it is this block alone.
  WARPKIT_FN static Cluster launched() {
    Cluster cluster;
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster.size));
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(cluster.rank));
#endif
    return cluster;
  }

  // Which of the grid's clusters this is. Sizes are powers of two.
  WARPKIT_FN u32 index() const { return blockIdx.x >> (bit_width(size) - 1); }

  // Where `mine`, in this block's shared memory, lies in another block's.
  template <class T>
  WARPKIT_FN T* peer(T* mine, u32 block) const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) asm("mapa.u64 %0, %0, %1;" : "+l"(mine) : "r"(block));
#endif
    return mine;
  }

  // A block's memory may be touched only once it has started. Each says so first, and waits for the others later.
  WARPKIT_FN void announce_start() const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
  }

  WARPKIT_FN void await_start() const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
  }

  // __syncthreads for the whole cluster.
  WARPKIT_FN void sync() const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) {
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
      return;
    }
#endif
    __syncthreads();
  }

  // Folds thread 0's `value` of the first `blocks` blocks onto `total`, in every thread. `slot` is shared memory.
  template <class T, class Op>
  WARPKIT_FN T fold(T total, T value, u32 blocks, Op op, T* slot) const {
    if (threadIdx.x == 0) *slot = value;
    sync();
    for (u32 block = 0; block < blocks; block++) total = op(total, *peer(slot, block));
    sync();
    return total;
  }
};

}  // namespace warpkit::detail
