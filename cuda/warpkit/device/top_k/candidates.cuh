// A block's candidates for the best k: packed keys in shared memory, in no order. Dynamic shared memory holds
//
//   | histogram: BINS_PER_THREAD u32 for each thread | workspace: BUCKET_SORT_ITEMS keys for each | candidates |
#pragma once
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/top_k/bucket_sort.cuh>

namespace warpkit::detail {

template <class S>
class Candidates {
 public:
  u32 count = 0;      // It may be more than there was room for.
  KeyRange<S> range;  // Holds them all. Every item that reaches its low end is among them.

  WARPKIT_FN Candidates(u32 capacity, RadixSelectStorage& storage) : capacity_(capacity), storage_(storage) {}

  WARPKIT_FN u32 capacity() const { return capacity_; }
  WARPKIT_FN static u32* histogram() { return dynamic_shared<u32>(); }
  WARPKIT_FN static S* workspace() { return reinterpret_cast<S*>(histogram() + BINS_PER_THREAD * blockDim.x); }
  WARPKIT_FN static S* keys() { return workspace() + BUCKET_SORT_ITEMS * blockDim.x; }

  // Returns a function that calls its argument on each of this thread's candidates.
  WARPKIT_FN auto each() const {
    return [count = count](auto f) {
#pragma unroll 1
      for (u32 at = threadIdx.x; at < count; at += blockDim.x) f(keys()[at]);
    };
  }

  // Needed at first and after each sort. Barriers must come before and after.
  WARPKIT_FN static void clear_histogram() {
    store_aligned(histogram() + threadIdx.x * BINS_PER_THREAD, Array<u32, BINS_PER_THREAD>{});
  }

  // Adds those of this thread's keys that reach `low`. `counter` is in shared memory.
  template <u32 N>
  WARPKIT_FN void append(const Array<S, N>& mine, S low, u32* counter) const {
    u32 hits = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) hits += low <= mine[i];
    u32 at = atomicAdd(counter, hits);
    if (at + hits > capacity_) return;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (low <= mine[i]) keys()[at++] = mine[i];
    }
  }

  // Sets the range to hold the keys that `each(f)` gives f. This includes a barrier.
  template <class Each, class K>
  WARPKIT_FN void fit_range(Each each, MinMaxStorage<K>& storage) {
    MinMax<K> seen = MinMax<K>::identity();
    each([&](S key) { seen = {min(seen.least, key_of(key)), max(seen.greatest, key_of(key))}; });
    block_min_max(seen.least, seen.greatest, storage);
    range = {pack_key(seen.least, 1), pack_key(seen.greatest, BEST_TIEBREAK)};
  }

  // Raises the range's low end until it holds k to k + slack of the keys that `each(f)` gives f. At least k of those
  // are in it, and none is above it.
  template <class Each>
  WARPKIT_FN void narrow(Each each, u32 k, u32 slack) {
    const auto is_enough = [&](u32 inside, u32 wanted) { return inside - wanted <= slack; };
    range.low = radix_select(each, range, k, histogram(), storage_, is_enough).low;
  }

  // Replaces the candidates by k or more of the best of those keys. This is slow, but works however they are spread.
  template <class Each>
  WARPKIT_FN void refill(Each each, u32 k, u32* counter) {
    if (threadIdx.x == 0) *counter = 0;
    narrow(each, k, capacity_ - k);
    each([&](S key) {
      if (range.low <= key) keys()[atomicAdd(counter, 1)] = key;
    });
    __syncthreads();
    count = *counter;
  }

  // Calls `emit(rank, key)` for each of the best k <= count.
  template <class K, class Emit>
  WARPKIT_FN void sort(u32 k, MinMaxStorage<K>& min_max, Emit emit) {
    if (count <= min(blockDim.x / 4, 128u)) return rank_by_counting(keys(), count, k, emit);
    fit_range(each(), min_max);
    if (key_of(range.low) == key_of(range.high)) fit_tiebreaks(min_max);
    // Many more than k are mostly ties, which would crowd one bin of the sort.
    const u32 most = min(BUCKET_SORT_ITEMS * blockDim.x, 2 * k + 256);
    if (count > most) narrow(each(), k, min(most - k, 64u));
    bucket_sort(each(), range, k, histogram(), workspace(), storage_, emit);
  }

 private:
  const u32 capacity_;
  RadixSelectStorage& storage_;

  // Narrows the range of candidates that all tie, since they are often neighbours too. This includes barriers.
  template <class K>
  WARPKIT_FN void fit_tiebreaks(MinMaxStorage<K>& storage) {
    MinMax<K> seen = MinMax<K>::identity();
    each()([&](S key) { seen = {min(seen.least, K(u32(key))), max(seen.greatest, K(u32(key)))}; });
    __syncthreads();
    block_min_max(seen.least, seen.greatest, storage);
    range = {pack_key(key_of(range.low), u32(seen.least)), pack_key(key_of(range.low), u32(seen.greatest))};
  }
};

}  // namespace warpkit::detail
