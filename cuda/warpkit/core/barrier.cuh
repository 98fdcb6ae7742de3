// Barriers for part of a block, and for a grid. Counters are in global memory and start as zero.
#pragma once
#include <warpkit/core/atomic.cuh>
#include <warpkit/core/thread.cuh>

namespace warpkit {

// A barrier for `threads` of a block's threads, in whole warps. Ids run from 1 to 15: __syncthreads uses 0. The warps
// may reach it from different places in the code, which `bar.sync` does not allow.
struct NamedBarrier {
  u32 id, threads;

  WARPKIT_FN void sync() const { asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(threads) : "memory"); }

  // Counts this thread in, and goes on without waiting.
  WARPKIT_FN void arrive() const { asm volatile("barrier.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
};

// True in the last of `blocks` blocks to call it, which then sees all that they wrote before. No block waits for
// another, and the counter ends as zero again. The whole block calls it.
WARPKIT_FN bool is_last_block(u32* counter, u32 blocks) {
  __syncthreads();
  bool last = false;
  if (detail::thread_rank() == 0) {
    fence();
    last = atomicInc(counter, blocks - 1) == blocks - 1;
    if (last) fence();
  }
  return __syncthreads_or(last);
}

// __syncthreads for the whole grid, which a cooperative launch must keep resident. The counter can be used again.
WARPKIT_FN void grid_sync(u32* counter) {
  constexpr u32 PHASE = 1u << 31;
  __syncthreads();
  if (detail::thread_rank() == 0) {
    // The blocks' shares add up to the top bit, so it flips when the last one arrives.
    const Atomic<u32> arrivals(counter);
    const u32 share = detail::block_rank() == 0 ? PHASE - (detail::launched_blocks() - 1) : 1;
    const u32 before = arrivals.fetch_add(share, MemoryOrder::RELEASE);
    while (((arrivals.load() ^ before) & PHASE) == 0) {
    }
    fence();
  }
  __syncthreads();
}

}  // namespace warpkit
