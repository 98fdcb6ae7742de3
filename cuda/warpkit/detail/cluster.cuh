// Thread block clusters: blocks that can read each other's shared memory (distributed shared memory). Before sm_90
// every cluster is one block, so the same code runs everywhere.
//
// Blocks write only their own memory, because a barrier that has to publish no more than that is much quicker.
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

  // Where `mine`, in this block's shared memory, lies in another block's. That block must not end while it is read.
  template <class T>
  WARPKIT_FN const T* peer(const T* mine, u32 block) const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) asm("mapa.u64 %0, %0, %1;" : "+l"(mine) : "r"(block));
#endif
    return mine;
  }

  // The two halves of a barrier between the blocks. They do nothing in a cluster of one. Arriving does not wait for
  // reads of other blocks, so what they read must have been used by then.
  WARPKIT_FN void arrive() const {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
    if (size > 1)
      asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::: "memory");
#elif __CUDA_ARCH__ >= 900
    if (size > 1) asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
  }

  WARPKIT_FN void wait() const {
#if __CUDA_ARCH__ >= 900
    if (size > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
  }
};

}  // namespace warpkit::detail
