// Stable merge of two sorted buffers. For each of its tiles of the output (merge_tiles.cuh), a block
//   1. loads the keys that make the tile into shared memory;
//   2. has each thread find its share of the results by merge path, and merge that in registers;
//   3. stores the keys through shared memory, so that neighbouring threads write neighbouring addresses;
//   4. moves the values from where each thread's merge says that they are.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/merge/merge_tiles.cuh>
#include <warpkit/warp/merge_sort.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MERGE_THREADS = 256;
// For each thread. They are odd, so that threads work in different banks.
WARPKIT_MIRROR constexpr u32 MERGE_ITEMS = 19;
WARPKIT_MIRROR constexpr u32 MERGE_WIDE_ITEMS = 9;  // For 64-bit keys.

WARPKIT_MIRROR struct MergeBuffers {
  const void* first;
  const void* second;
  void* merged;
};

WARPKIT_MIRROR struct MergeArguments {
  KeyOrder order;
  MergeBuffers keys;
  MergeBuffers values;
  u64 first_length;
  u64 second_length;
  u64 key_mask;     // The bits that count.
  u32 value_bytes;  // 0 if there are none.
  u32 span;         // The results for each block, in whole tiles.
};

template <class T, u32 ITEMS>
class TileMerge {
  using K = Key<T>;

 public:
  // `staged` is shared memory for the tile's keys.
  WARPKIT_FN TileMerge(const MergeArguments& a, const MergeTile& tile, K* staged)
      : a_(a), tile_(tile), staged_(staged) {}

  WARPKIT_FN void run() const {
    if (a_.value_bytes && threadIdx.x == 0) prefetch_values();
    const bool are_keys_lossy = stage();
    Uninitialized<K, ITEMS> merged;
    const SerialMerge mine =
        serial_merge(staged_, tile_.x_count, tile_.count, min(threadIdx.x * ITEMS, tile_.count), Less{}, merged);
    are_keys_lossy ? gather<T>(a_.keys, mine, 1) : store(merged);
    if (a_.value_bytes == 0) return;
    with_width(min(a_.value_bytes, 8u),
               [&](auto word) { gather<decltype(word)>(a_.values, mine, a_.value_bytes / sizeof(word)); });
  }

 private:
  const MergeArguments& a_;
  const MergeTile& tile_;
  K* const staged_;

  // In the tile, of this thread's result i: each warp has its lanes' shares, striped.
  WARPKIT_FN static u32 place(u32 i) { return (warp_index() * ITEMS + i) * WARP_SIZE + lane_index(); }
  WARPKIT_FN static bool is_before(u32 i, u32 end) { return i32(i * WARP_SIZE) < i32(end - place(0)); }

  WARPKIT_FN void prefetch_values() const {
    const u64 bytes = a_.value_bytes;
    prefetch_to_l2(static_cast<const u8*>(a_.values.first) + tile_.x * bytes, tile_.x_count * bytes);
    prefetch_to_l2(static_cast<const u8*>(a_.values.second) + tile_.y * bytes, (tile_.count - tile_.x_count) * bytes);
  }

  // Step 1. Returns whether some key cannot give its item's bits back, as with a zero, a NaN or a range of bits.
  WARPKIT_FN bool stage() const {
    const T* const first = static_cast<const T*>(a_.keys.first) + tile_.x + place(0);
    const T* const second = static_cast<const T*>(a_.keys.second) + (tile_.y - tile_.x_count) + place(0);
    Array<K, ITEMS> keys = {};
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (is_before(i, tile_.x_count)) keys[i] = first[i * WARP_SIZE];
      if (is_before(i, tile_.count) && !is_before(i, tile_.x_count)) keys[i] = second[i * WARP_SIZE];
    }
    bool is_lossy = T(~a_.key_mask) != 0;
    if (a_.order.float_sign) {
#pragma unroll
      for (u32 i = 0; i < ITEMS; i++)
        is_lossy |= a_.order.is_zero_or_nan(T(keys[i])), keys[i] = a_.order.key(T(keys[i]));
    } else {
#pragma unroll
      for (u32 i = 0; i < ITEMS; i++) keys[i] ^= K(a_.order.sign ^ a_.order.flip);
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) (staged_ + place(0))[i * WARP_SIZE] = keys[i] & K(a_.key_mask);
    return __syncthreads_or(is_lossy);
  }

  // Step 3.
  WARPKIT_FN void store(Uninitialized<K, ITEMS>& keys) const {
    if (a_.order.float_sign) {
#pragma unroll
      for (u32 i = 0; i < ITEMS; i++) keys[i] = a_.order.item<T>(keys[i]);
    } else {
#pragma unroll
      for (u32 i = 0; i < ITEMS; i++) keys[i] ^= K(a_.order.sign ^ a_.order.flip);
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) staged_[threadIdx.x * ITEMS + i] = keys[i];
    __syncwarp();
    T* const to = static_cast<T*>(a_.keys.merged) + tile_.x + tile_.y + place(0);
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (is_before(i, tile_.count)) to[i * WARP_SIZE] = (staged_ + place(0))[i * WARP_SIZE];
    }
  }

  // The item that goes to this thread's place i, going by the merge of the lane whose share that is. The tile's items
  // count from the first buffer's on into the second's.
  WARPKIT_FN u32 source(u32 i, SerialMerge mine) const {
    static_assert(u64(MERGE_THREADS * ITEMS) << ITEMS < 1ull << 32);
    const u32 in_warp = i * WARP_SIZE + lane_index(), step = in_warp % ITEMS;
    const u32 theirs = shuffle(mine.x << ITEMS | mine.from_y, in_warp / ITEMS % WARP_SIZE);
    const u32 x = (theirs >> ITEMS) + step - __popc(theirs & ((1 << step) - 1));
    return min(theirs >> step & 1 ? tile_.x_count + place(i) - x : x, tile_.count - 1);
  }

  // Step 4, a few items at a time, which saves registers.
  template <class V>
  WARPKIT_FN void gather(const MergeBuffers& buffers, SerialMerge mine, u32 words) const {
    constexpr u32 BATCH = 5;
#pragma unroll 1
    for (u32 word = 0; word < words; word++) {
      const V* const x = static_cast<const V*>(buffers.first) + tile_.x * words + word;
      const V* const y = static_cast<const V*>(buffers.second) + (tile_.y - tile_.x_count) * words + word;
      const auto load = [&](u32 at) { return (at < tile_.x_count ? x : y)[at * words]; };
      V* const to = static_cast<V*>(buffers.merged) + (tile_.x + tile_.y) * words + word;
#pragma unroll 1
      for (u32 first = 0; first < ITEMS; first += BATCH) {
        Array<V, BATCH> loaded;
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) loaded[i] = load(source(first + i, mine));
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
          if (first + i < ITEMS && is_before(first + i, tile_.count)) to[place(first + i) * words] = loaded[i];
        }
      }
    }
  }
};

template <class T>
WARPKIT_FN void merge(const MergeArguments& a) {
  constexpr u32 ITEMS = sizeof(T) == 8 ? MERGE_WIDE_ITEMS : MERGE_ITEMS;
  __shared__ Key<T> staged[MERGE_THREADS * ITEMS];
  const T *first = static_cast<const T*>(a.keys.first), *second = static_cast<const T*>(a.keys.second);
  const u64 begin = u64(blockIdx.x) * a.span, end = min(begin + a.span, a.first_length + a.second_length);
  const auto before = [&](T x, T y) { return (a.order.key(x) & a.key_mask) < (a.order.key(y) & a.key_mask); };
  pdl_wait();
  pdl_launch_dependents();
  for_each_merge_tile<MERGE_THREADS * ITEMS>(
      first, a.first_length, second, a.second_length, begin, end, before,
      [&](const MergeTile& tile) { TileMerge<T, ITEMS>(a, tile, staged).run(); });
}

}  // namespace warpkit::detail
