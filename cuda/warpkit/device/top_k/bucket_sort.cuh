// A block's sort of distinct keys in a known range, of which only the best k are wanted.
//
//   1. A histogram groups the keys by bin, and drops the bins after the k-th's.
//   2. Each key's rank is where its bin starts, plus how many keys of that bin are greater.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/device/top_k/radix_select.cuh>

namespace warpkit::detail {

// The most keys for each thread.
WARPKIT_MIRROR constexpr u32 BUCKET_SORT_ITEMS = 5;

// Calls `emit(rank, key)` for each of the best k of a few keys, by comparing every pair. Four lanes share a key.
template <class S, class Emit>
WARPKIT_FN void rank_by_counting(const S* keys, u32 count, u32 k, Emit emit) {
  constexpr u32 LANES = 4;
  const u32 item = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  if (threadIdx.x - lane_index() >= count * LANES) return;
  const S mine = keys[item];
  u32 rank = 0;
#pragma unroll 1
  for (u32 first = lane; first < count; first += 8 * LANES) {
#pragma unroll
    for (u32 i = 0; i < 8; i++) rank += (first + i * LANES < count) & (mine < keys[first + i * LANES]);
  }
  rank = warp_reduce(rank, Sum{}, LANES);
  if (item < count && lane == 0 && rank < k) emit(rank, mine);
}

// Out of line, because it is large and seldom needed.
template <u32 ITEMS, class S>
__device__ __noinline__ void merge_sort_descending(S* keys, u32 count) {
  block_merge_sort<ITEMS>(keys, count, Greater{});
}

// Calls `emit(rank, key)` for each of the best k keys, from threads in about the order of the ranks. `each(f)` calls f
// on this thread's share of the keys, of which those in the range count: at least k, and no more than `grouped` holds.
// `counts` must be zeros, and are left as garbage.
template <class S, class Each, class Emit>
WARPKIT_FN void bucket_sort(Each each, KeyRange<S> range, u32 k, u32* counts, S* grouped, RadixSelectStorage& storage,
                            Emit emit) {
  // Past this many keys in a bin, comparing all its pairs costs more than a merge sort.
  constexpr u32 CROWDED = 160;

  // Find where each bin starts.
  const EqualBins<S> bins(range);
  const Array<u32, BINS_PER_THREAD> sizes = count_bins(each, bins, counts);
  Array<u32, BINS_PER_THREAD> starts = sizes;
  scan_bins(starts, k, storage, [](u32) {});
  store_aligned(counts + threadIdx.x * BINS_PER_THREAD, starts);
  const bool is_crowded = __syncthreads_or(starts[0] < k && thread_reduce(sizes, Max{}) > CROWDED);

  // Group the keys. That moves each bin's start to its end.
  const KthBin last = storage.kth;
  const u32 kept = last.before + last.inside;
  each([&](S key) {
    if (bins.hold(key) && bins.of(key) <= last.bin) grouped[atomicAdd(counts + bins.of(key), 1)] = key;
  });
  __syncthreads();
  if (is_crowded) merge_sort_descending<BUCKET_SORT_ITEMS>(grouped, kept);

  // Rank them. Neighbouring lanes take neighbouring keys, so their bins are of about one size.
#pragma unroll 1
  for (u32 slot = threadIdx.x; slot < kept; slot += blockDim.x) {
    const S mine = grouped[slot];
    u32 rank = slot;
    if (!is_crowded) {
      const u32 bin = bins.of(mine), end = counts[bin];
      rank = bin ? counts[bin - 1] : 0;
#pragma unroll 2
      for (u32 other = rank; other < end; other++) rank += mine < grouped[other];
    }
    if (rank < k) emit(rank, mine);
  }
}

}  // namespace warpkit::detail
