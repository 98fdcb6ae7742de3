// Radix select: finds the k-th greatest of some keys by repeated histograms, without moving any.
//
// Each pass counts the keys of a range in equal bins, and shrinks the range to the bin that holds the k-th. The block
// is a power of two of whole warps.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/key_range.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 BINS_PER_THREAD = 4;

// Cuts a range of keys into the block's bins, from the greatest key down.
template <class S>
struct EqualBins {
  KeyRange<S> range;
  u32 shift;

  WARPKIT_FN explicit EqualBins(KeyRange<S> range, u32 bins = BINS_PER_THREAD * blockDim.x)
      : range(range), shift(max(i32(bit_width(range.high - range.low) - bit_width(bins - 1)), 0)) {}

  WARPKIT_FN u32 of(S key) const { return u32((range.high - key) >> shift); }
  WARPKIT_FN bool hold(S key) const { return range.high - key <= range.high - range.low; }

  WARPKIT_FN KeyRange<S> range_of(u32 bin) const {
    const S high = range.high - (S(bin) << shift), span = (S(1) << shift) - S(1);
    return {high - range.low < span ? range.low : high - span, high};
  }
};

// The bin that holds the k-th key.
struct alignas(16) KthBin {
  u32 before, inside;  // How many keys the bins before it have, and it itself.
  u32 bin;
};

struct RadixSelectStorage {
  BlockStorage<u32, DYNAMIC> scan;
  KthBin kth;
};

// Turns the counts of this thread's bins into how many keys come before each, and leaves the k-th's bin in the storage,
// for after the next barrier. The thread that has that bin calls `found(which of its bins)`.
template <u32 N, class Found>
WARPKIT_FN void scan_bins(Array<u32, N>& counts, u32 k, RadixSelectStorage& storage, Found found) {
  const u32 sum = thread_reduce(counts, Sum{}), before = block_exclusive_sum<DYNAMIC>(sum, storage.scan).before;
  if (k - 1 - before < sum) {
#pragma unroll
    for (u32 i = 0, earlier = before; i < N; earlier += counts[i++]) {
      if (k - 1 - earlier < counts[i]) storage.kth = {earlier, counts[i], threadIdx.x * N + i}, found(i);
    }
  }
  thread_exclusive_scan(counts, Sum{}, before);
}

// Waits for the block, returns this thread's bins of a histogram in shared memory, and leaves them zeros.
template <u32 N = BINS_PER_THREAD>
WARPKIT_FN Array<u32, N> take_counts(u32* counts) {
  __syncthreads();
  const auto mine = load_aligned<N>(counts + threadIdx.x * N);
  store_aligned(counts + threadIdx.x * N, Array<u32, N>{});
  return mine;
}

// Returns this thread's counts of the keys in each bin. `each(f)` calls f on this thread's share of the block's keys.
// `counts` must be zeros, and are left so.
template <class S, class Each>
WARPKIT_FN Array<u32, BINS_PER_THREAD> count_bins(Each each, const EqualBins<S>& bins, u32* counts) {
  each([&](S key) {
    if (bins.hold(key)) atomicAdd(counts + bins.of(key), 1);
  });
  return take_counts(counts);
}

// Shrinks a range that holds the k-th key until `is_enough(keys in it, how many of them are among the best k)`, or
// until its keys are equal. No key is above the range at first.
template <class S, class Each, class IsEnough>
WARPKIT_FN KeyRange<S> radix_select(Each each, KeyRange<S> range, u32 k, u32* counts, RadixSelectStorage& storage,
                                    IsEnough is_enough) {
  while (true) {
    const EqualBins<S> bins(range);
    auto mine = count_bins(each, bins, counts);
    scan_bins(mine, k, storage, [](u32) {});
    __syncthreads();
    const KthBin kth = storage.kth;
    range = bins.range_of(kth.bin), k -= kth.before;
    if (is_enough(kth.inside, k) || bins.shift == 0) return range;
  }
}

}  // namespace warpkit::detail
