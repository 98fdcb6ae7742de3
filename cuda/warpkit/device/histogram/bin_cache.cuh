// Counts into more bins than shared memory holds.
//
// Global atomics on one address take turns, so items that crowd into a few bins would be slow. A block therefore counts
// through a hash table in shared memory, whose slots go to the bins that ask first: most likely the crowded ones. Other
// items go to the global counts directly. The table is emptied after each round of items, so it follows the crowd.
#pragma once
#include <warpkit/core/atomic.cuh>
#include <warpkit/core/thread.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 BIN_CACHE_BYTES = 32768;

struct BinCache {
  static constexpr u32 SLOT_BITS = 12, SLOTS = 1 << SLOT_BITS, EMPTY = ~0u;

  u32 bins[SLOTS];
  u32 counts[SLOTS];

  // Returns false if the bin's two slots belong to others. An odd `factor` picks the hash function.
  WARPKIT_FN bool add(u32 bin, u32 factor) {
    u32 slot = bin * factor >> (32 - SLOT_BITS);
    if (!claim(slot, bin) && !claim(slot ^= 1, bin)) return false;
    atomicAdd(counts + slot, 1);
    return true;
  }

  WARPKIT_FN bool claim(u32 slot, u32 bin) {
    // Lanes that load one address do so at once, but lanes that swap it take turns.
    u32 owner = Atomic<u32, Scope::BLOCK>(bins + slot).load();
    if (owner == EMPTY) owner = atomicCAS(bins + slot, EMPTY, bin);
    return owner == EMPTY || owner == bin;
  }
};
static_assert(sizeof(BinCache) == BIN_CACHE_BYTES);

// The grid adds 1 to `counts[bin_of(item)]` for each item whose bin is under `bins`. Dynamic shared memory is a
// BinCache.
template <class Items, class BinOf>
WARPKIT_FN void count_through_cache(Items items, u32 length, BinOf bin_of, u32* counts, u32 bins) {
  constexpr u32 ROUND_ITEMS = 16;  // For each thread.
  BinCache& cache = *dynamic_shared<BinCache>();
  for (u32 slot = threadIdx.x; slot < BinCache::SLOTS; slot += blockDim.x)
    cache.bins[slot] = BinCache::EMPTY, cache.counts[slot] = 0;

  const u64 step = gridDim.x * blockDim.x;
#pragma unroll 1
  for (u64 first = blockIdx.x * blockDim.x; first < length; first += ROUND_ITEMS * step) {
    // Each round hashes differently, so that no two crowded bins keep meeting.
    const u32 factor = (u32(first / WARP_SIZE) + 1) * 0x9e3779b9 | 1;
    const u64 end = min(first + ROUND_ITEMS * step, u64(length));
    __syncthreads();
    // Each item is loaded while the one before is counted.
    auto next = items[min(first + threadIdx.x, end - 1)];
#pragma unroll 1
    for (u64 at = first + threadIdx.x; at < end; at += step) {
      const u32 bin = bin_of(next);
      next = items[min(at + step, end - 1)];
      if (bin < bins && !cache.add(bin, factor)) atomicAdd(counts + bin, 1);
    }
    __syncthreads();
#pragma unroll 1
    for (u32 slot = threadIdx.x; slot < BinCache::SLOTS; slot += blockDim.x) {
      if (cache.counts[slot]) atomicAdd(counts + cache.bins[slot], cache.counts[slot]);
      cache.bins[slot] = BinCache::EMPTY, cache.counts[slot] = 0;
    }
  }
}

}  // namespace warpkit::detail
