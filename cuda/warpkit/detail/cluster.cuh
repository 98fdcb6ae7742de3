// Thread block clusters: blocks that can write to each other's shared memory (distributed shared memory). Before sm_90
// every cluster is one block.
#pragma once
#include <warpkit/core/thread.cuh>

namespace warpkit::detail {

constexpr u32 MAX_CLUSTER = 16;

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

  WARPKIT_FN u32 warps() const { return size * (blockDim.x / WARP_SIZE); }
};

// Where a block receives a word from every warp of a cluster of several blocks, once. An mbarrier counts the bytes as
// they come, so a waiting warp sleeps, and no block ends before all have written to it.
struct ClusterInbox {
  u64 words[MAX_CLUSTER * WARP_SIZE];
  u64 barrier;

  // As the block starts.
  WARPKIT_FN void open(Cluster cluster) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      asm volatile(
          "mbarrier.init.shared::cta.b64 [%0], 1;\n"
          "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
          "fence.mbarrier_init.release.cluster;" ::"r"(address_of(&barrier)),
          "r"(cluster.warps() * u32(sizeof(u64)))
          : "memory");
    }
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
  }

  // Sends this warp's word to every block, and waits for those of all the warps.
  WARPKIT_FN void exchange(Cluster cluster, u64 word) {
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (lane_index() < cluster.size) {
      const u32 place = cluster.rank * (blockDim.x / WARP_SIZE) + warp_index();
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];" ::"r"(
                       address_in(lane_index(), words + place)),
                   "l"(word), "r"(address_in(lane_index(), &barrier))
                   : "memory");
    }
    u32 is_complete;
    do {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                   : "=r"(is_complete)
                   : "r"(address_of(&barrier))
                   : "memory");
    } while (!is_complete);
#endif
  }

 private:
#if __CUDA_ARCH__ >= 900
  WARPKIT_FN static u32 address_of(const u64* mine) { return __cvta_generic_to_shared(mine); }

  WARPKIT_FN static u32 address_in(u32 block, const u64* mine) {
    u32 address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(address_of(mine)), "r"(block));
    return address;
  }
#endif
};

}  // namespace warpkit::detail
