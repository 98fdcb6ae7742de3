// Selecting from and sorting standings. They are distinct numbers in a known window, so one histogram does most of
// either job. The block is a power of two of whole warps.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/cluster.cuh>
#include <warpkit/detail/packed_key.cuh>

namespace warpkit::detail {

struct RadixSelectStorage {
  u32 counts[1024];  // A bin for each thread. They must start as zeros, and are left so.
  BlockStorage<u32, DYNAMIC> scan;
  u32 bin, before, inside;
};

// Shrinks the window to the part of it that holds its k-th standing, makes k count from there, and returns how many
// standings that part has. `each(f)` calls f on this thread's share of the cluster's. A barrier must come between two
// calls.
template <class S, class Each>
WARPKIT_FN u32 radix_select_pass(Each each, KeyRange<S>& range, u32& k, Cluster cluster, RadixSelectStorage& storage) {
  // Count the window's standings.
  const Binning<S> binning(range, blockDim.x);
  each([&](S packed_key) {
    if (range.holds(packed_key)) atomicAdd(storage.counts + binning.bin_of(packed_key), 1);
  });
  cluster.sync();

  // Find the bin of the k-th.
  u32 inside = 0;
  for (u32 block = 0; block < cluster.size; block++) inside += *cluster.peer(storage.counts + threadIdx.x, block);
  const u32 before = block_exclusive_sum<DYNAMIC>(inside, storage.scan).before;
  if (before < k && k <= before + inside) storage.bin = threadIdx.x, storage.before = before, storage.inside = inside;
  cluster.sync();
  storage.counts[threadIdx.x] = 0;
  range = binning.range_of(storage.bin);
  k -= storage.before;
  return storage.inside;
}

// Returns a bound that k to k + slack of the standings reach. None is above the window, and at least k are in it.
template <class S, class Each>
WARPKIT_FN S radix_select(Each each, KeyRange<S> range, u32 k, u32 slack, Cluster cluster,
                          RadixSelectStorage& storage) {
  while (true) {
    const u32 inside = radix_select_pass(each, range, k, cluster, storage);
    if (inside - k <= slack || range.low == range.high) return range.low;
    __syncthreads();
  }
}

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

// Puts the best k of `count` standings first, best first, and leaves garbage after them. There are 1 to ITEMS for
// each thread, all in `range`, and `bins` has room for as many counts.
template <u32 ITEMS, class S>
WARPKIT_FN void bucket_sort(S* items, u32 count, u32 k, KeyRange<S> range, u32* bins, RadixSelectStorage& storage) {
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
