// Stable merge of two sorted buffers. Each block takes an even share of the results (merge_pipeline.cuh).
//
// Values never enter shared memory. They are gathered from where each thread's merge says that they are.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/merge/merge_pipeline.cuh>

namespace warpkit::detail {

// For each thread.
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
};

// Moves the values of a warp's results, whose keys are of type T.
template <class T, u32 ITEMS>
struct MergedValues {
  const MergeArguments& a;

  WARPKIT_FN void operator()(const MergeTile<T>& tile, SerialMerge mine, void* shared) const {
    if (a.value_bytes == 0) return;
    // A result's source counts the tile's items from the first run's on into the second's.
    u16* const sources = static_cast<u16*>(shared);
    __syncwarp();
#pragma unroll
    for (u32 i = 0, x = mine.x, y = tile.x_count + threadIdx.x * ITEMS - x; i < ITEMS; i++)
      sources[lane_index() * ITEMS + i] = mine.from_y >> i & 1 ? y++ : x++;
    __syncwarp();
    with_width(min(a.value_bytes, 8u), [&](auto word) { gather<decltype(word)>(tile, sources); });
  }

 private:
  // A value is one word W, or two of the widest.
  template <class W>
  WARPKIT_FN void gather(const MergeTile<T>& tile, const u16* sources) const {
    const u32 shift = sizeof(W) == 8 ? a.value_bytes / 16 : 0, first = warp_index() * WARP_SIZE * ITEMS;
    const u32 x_words = tile.x_count << shift, words = min(tile.count() - first, WARP_SIZE * ITEMS) << shift;
    const u64 x_done = tile.x - static_cast<const T*>(a.keys.first),
              y_done = tile.y - static_cast<const T*>(a.keys.second);
    const W* const x = static_cast<const W*>(a.values.first) + (x_done << shift);
    const W* const y = static_cast<const W*>(a.values.second) + (y_done << shift) - x_words;
    W* const to = static_cast<W*>(a.values.merged) + ((x_done + y_done + first) << shift);
    constexpr u32 BATCH = sizeof(W) == 8 ? 5 : 10;
#pragma unroll 1
    for (u32 at = lane_index(); at < words; at += BATCH * WARP_SIZE) {
      Array<W, BATCH> loaded;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        const u32 word = min(at + i * WARP_SIZE, words - 1), source = sources[word >> shift] << shift | (word & shift);
        loaded[i] = (source < x_words ? x : y)[source];
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) store_if(at + i * WARP_SIZE < words, to + at + i * WARP_SIZE, loaded[i]);
    }
  }
};

template <class T>
WARPKIT_FN void merge(const MergeArguments& a) {
  constexpr u32 THREADS = MERGE_THREADS, ITEMS = sizeof(T) == 8 ? MERGE_WIDE_ITEMS : MERGE_ITEMS;
  using K = Key<T>;
  const Merge<T> whole = {static_cast<const T*>(a.keys.first), static_cast<const T*>(a.keys.second),
                          static_cast<T*>(a.keys.merged), a.first_length, a.second_length};
  const auto merge_by = [&](auto key_of) {
    const auto before = [&](T x, T y) { return (key_of(x) & K(a.key_mask)) < (key_of(y) & K(a.key_mask)); };
    // The sources of the values need two bytes for each key.
    MergePipeline<T, THREADS, ITEMS, Conditional<sizeof(T) == 1, u16, T>>::run(
        [&](auto merge) { merge(whole, merge_share(whole.count(), THREADS * ITEMS)); }, before,
        MergedValues<T, ITEMS>{a});
  };
  pdl_wait();
  pdl_launch_dependents();
  if (a.order.float_sign) return merge_by([&](T item) { return a.order.key(item); });
  merge_by([&](T item) { return item ^ K(a.order.sign ^ a.order.flip); });
}

}  // namespace warpkit::detail
