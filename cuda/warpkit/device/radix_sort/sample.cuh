// Learns from a sample of the keys how to sort an input of one segment.
//
// Keys that are uniform over some range get equal parts of it as the first level's digits. All others get splitters, as
// in a sample sort: those cost more to search, but give each digit about as many keys, and a frequent key a digit of
// its own. The sample also shows where the LSD sort would be quicker. A sample that misleads costs only time.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/radix_sort/digit_map.cuh>

namespace warpkit::detail {

template <class K>
class KeySample {
 public:
  WARPKIT_FN KeySample(const SortArguments& a, u64 size)
      : a_(a), size_(size), key_(pick(threadIdx.x, size / SORT_THREADS)) {}

  // Whether the keys look uniform, and if so their likely range. Every block finds the same.
  WARPKIT_FN bool find_even_range(KeyRange<Key<K>>& range) const {
    __shared__ MinMaxStorage<Key<K>> min_max;
    if (threadIdx.x < DIGITS) counts()[threadIdx.x] = 0;
    KeyRange<Key<K>> seen = {key_, key_};
    block_min_max(seen.low, seen.high, min_max);
    const DigitMap<K> map = DigitMap<K>::over(a_, seen);
    const u32 before = atomicAdd(counts() + map.part_of(key_), 1);
    const Key<K> steps = (seen.high - seen.low) >> a_.lowest_bit;
    // A digit may have five times its share, as chance can give it, or else what still fits a local sort.
    const bool is_crowded =
        before >= 5 * SORT_THREADS / DIGITS && before * size_ > SORT_THREADS * LOCAL_SORT_SIZE<K> * 7 / 8;
    if (__syncthreads_or(is_crowded) && steps >= DIGITS) return false;

    // Leave room for keys that the sample missed, but keep a digit for each key if there can be.
    const Key<K> room = (steps < DIGITS ? (DIGITS - 1 - steps) / 2 : steps / 64) << a_.lowest_bit;
    range = {seen.low - min(room, seen.low), seen.high + min(room, Key<K>(a_.key_mask) - seen.high)};
    return true;
  }

  // Fills every block's splitters. The whole grid calls it.
  WARPKIT_FN void choose_splitters() const {
    // Oversampling makes the digits more even, which counts where they only just fit the local sorts.
    const u64 wanted = size_ >> 26 ? 32 : min(size_ >> 16, 8ull);
    const u32 each = max(min(min(u32(wanted), gridDim.x / 4), a_.tile / DIGITS) / 2, 1u) * 2, count = each * DIGITS;
    Key<K>* sample = dynamic_shared<Key<K>>();
    const u32 stride = u32(size_ / DIGITS) / each;
#pragma unroll 8
    for (u32 i = threadIdx.x; i < count; i += SORT_THREADS) sample[i] = pick(i, stride);
    __syncthreads();

    // The grid's warps share out the keys, and rank each by comparing it with all. Of equal keys, the earlier is less.
    for (u32 i = warp_index() * gridDim.x + blockIdx.x; i < count; i += gridDim.x * (SORT_THREADS / WARP_SIZE)) {
      const Key<K> key = sample[i];
      u32 before = 0, not_before = 0, j = lane_index();
#pragma unroll 8
      for (; j < i; j += WARP_SIZE) add_if_at_least(before, 1, key, sample[j]);
#pragma unroll 8
      for (; j < count; j += WARP_SIZE) add_if_at_least(not_before, 1, sample[j], key);
      const u32 rank = count - i + warp_reduce(before - not_before, Sum{});
      if (lane_index() == 0 && rank % each == 0) a_.lists.splitters[rank / each] = key;
    }
    grid_sync(a_.lists.barrier);

    if (threadIdx.x > 0 && threadIdx.x < DIGITS) {
      const Key<K> key = a_.lists.splitters[threadIdx.x];
      const bool is_frequent = key == a_.lists.splitters[threadIdx.x - 1] && key < a_.key_mask;
      Splitters<K>::shared().first_of(threadIdx.x) = key + (Key<K>(is_frequent) << a_.lowest_bit);
    }
    __syncthreads();
  }

  // Whether the splitters would give nearly every key a digit of its own.
  WARPKIT_FN bool has_few_keys() const { return __syncthreads_count(count_alike(hash()) == 0) < DIGITS / 4; }

  // Whether a quarter of the keys agree in each digit of an LSD sort, and not because a few keys are frequent.
  WARPKIT_FN bool has_sparse_bits() const {
    constexpr u32 MOST_COPIES = 8;
    const bool is_counted = count_alike(hash()) < MOST_COPIES;
    __syncthreads();
#pragma unroll 1
    for (u32 digit = 0; digit < a_.key_digits(); digit++) {
      const u32 before = count_alike(u8(key_ >> a_.lowest_bit >> digit * DIGIT_BITS), is_counted);
      if (!__syncthreads_or(before == SORT_THREADS / 4)) return false;
    }
    return true;
  }

 private:
  const SortArguments& a_;
  const u64 size_;
  const Key<K> key_;  // This thread's.

  WARPKIT_FN static u32* counts() {
    __shared__ u32 of_digit[DIGITS];
    return of_digit;
  }

  WARPKIT_FN u32 hash() const { return (u32(key_) ^ u32(u64(key_) >> 32)) * 0x9e3779b9 >> (32 - DIGIT_BITS); }

  // How many of the counted threads came with the same digit before this one. A barrier must follow.
  WARPKIT_FN static u32 count_alike(u32 digit, bool is_counted = true) {
    if (threadIdx.x < DIGITS) counts()[threadIdx.x] = 0;
    __syncthreads();
    return is_counted ? atomicAdd(counts() + digit, 1) : 0;
  }

  // A key from the i-th `stride` items of the input. The place among them varies, so that periodic keys cannot hide.
  WARPKIT_FN Key<K> pick(u32 i, u32 stride) const {
    const u32 scrambled = (i * 0x9e3779b9 ^ i * i) * 0x85ebca6b;
    return a_.key(a_.keys.at<K>(INPUT)[u64(i) * stride + __umulhi(scrambled, stride)]);
  }
};

}  // namespace warpkit::detail
