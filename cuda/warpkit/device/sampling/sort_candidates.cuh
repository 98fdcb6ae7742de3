// A block's sort of packed keys. They are distinct and in a known range, so one histogram nearly sorts them, and a few
// comparisons do the rest. The block is a power of two of whole warps.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/device/sampling/cluster_radix_select.cuh>

namespace warpkit::detail {

// How many of items[from], items[from + step], ... before `end` are greater than `mine`.
template <class S>
WARPKIT_FN u32 count_greater(S mine, const S* items, u32 from, u32 end, u32 step = 1) {
  u32 count = 0;
#pragma unroll 2
  for (u32 i = from; i < end; i += step) count += mine < items[i];
  return count;
}

// Compares every pair, with as many lanes to an item as the block can spare.
template <class S>
WARPKIT_FN void rank_sort(S* items, u32 count) {
  const u32 shift = min(bit_width(blockDim.x - 1) - bit_width(count - 1), 5u), lanes = 1 << shift;
  const u32 item = threadIdx.x >> shift, part = threadIdx.x & (lanes - 1);
  const S mine = items[min(item, count - 1)];
  const u32 rank = warp_reduce(count_greater(mine, items, part, item < count ? count : 0, lanes), Sum{}, lanes);
  __syncthreads();
  if (item < count && part == 0) items[rank] = mine;
  __syncthreads();
}

// Puts the best k of `count` packed keys first, best first, and leaves garbage after them. There are 1 to ITEMS for
// each thread, all in `range`, and `bins` has room for as many counts.
template <u32 ITEMS, class S>
WARPKIT_FN void sort_candidates(S* items, u32 count, u32 k, KeyRange<S> range, u32* bins,
                                ClusterRadixStorage& storage) {
  constexpr u32 CROWDED = 192;  // Past this, comparing all pairs of a bin costs more than merging.
  const u32 threads = blockDim.x;
  if (count * count <= 24 * threads) return rank_sort(items, count);

  // Count the items of each bin.
  const Binning<S> binning(range, ITEMS * threads);
  struct alignas(4 * ITEMS) Counts : Array<u32, ITEMS> {};
  Counts& my_bins = reinterpret_cast<Counts*>(bins)[threadIdx.x];
  my_bins = {};
  __syncthreads();
  Array<S, ITEMS> mine = {};
  Array<u32, ITEMS> bin = {}, rank = {};
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += threads) {
    if (at - lane_index() >= count) break;
    mine[i] = items[at], bin[i] = binning.bin_of(mine[i]);
    if (at < count) rank[i] = atomicAdd(bins + bin[i], 1);
  }
  __syncthreads();

  // Turn the counts into where each bin starts.
  Counts counts = my_bins;
  u32 sum = 0;
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) sum += counts[i];
  u32 start = block_exclusive_sum<DYNAMIC>(sum, storage.scan).before;
  bool crowded = false;
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 inside = counts[i];
    crowded |= inside > CROWDED && start < k;
    counts[i] = start;
    start += inside;
  }
  my_bins = counts;
  if (__syncthreads_or(crowded)) return block_merge_sort<ITEMS>(items, count, Greater{});

  // Group the items by bin.
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += threads) {
    if (at < count) items[bins[bin[i]] + rank[i]] = mine[i];
  }
  __syncthreads();

  // Rank each item within its bin. Neighbouring lanes take neighbouring items, so their bins are of a size.
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += threads) {
    rank[i] = k;
    if (at < min(count, k + CROWDED)) {
      mine[i] = items[at];
      const u32 own = binning.bin_of(mine[i]), from = bins[own], to = own + 1 < ITEMS * threads ? bins[own + 1] : count;
      if (from < k) rank[i] = from + count_greater(mine[i], items, from, to);
    }
  }
  __syncthreads();
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    if (rank[i] < k) items[rank[i]] = mine[i];
  }
  __syncthreads();
}

}  // namespace warpkit::detail
