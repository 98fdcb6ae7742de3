// Radix select: finds the k-th greatest of some packed keys by repeated histograms, without moving any.
//
// Each pass counts the keys of a range in equal bins, and shrinks the range to the bin that holds the k-th. The block
// is a power of two of whole warps.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/cluster.cuh>
#include <warpkit/detail/key_range.cuh>

namespace warpkit::detail {

struct ClusterRadixStorage {
  u32 counts[1024];  // A bin for each thread. They must start as zeros, and are left so.
  BlockStorage<u32, DYNAMIC> scan;
  u32 bin, before, inside;
};

// Shrinks the range to the bin that holds its k-th key, makes k count from there, and returns how many keys that bin
// has. `each(f)` calls f on this thread's share of the cluster's keys. A barrier must come between two calls.
template <class S, class Each>
WARPKIT_FN u32 cluster_radix_select_pass(Each each, KeyRange<S>& range, u32& k, Cluster cluster,
                                         ClusterRadixStorage& storage) {
  // Count the range's keys.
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

// Returns a threshold that k to k + slack of the keys reach. None is above the range, and at least k are in it.
template <class S, class Each>
WARPKIT_FN S cluster_radix_select(Each each, KeyRange<S> range, u32 k, u32 slack, Cluster cluster,
                                  ClusterRadixStorage& storage) {
  while (true) {
    const u32 inside = cluster_radix_select_pass(each, range, k, cluster, storage);
    if (inside - k <= slack || range.low == range.high) return range.low;
    __syncthreads();
  }
}

}  // namespace warpkit::detail
