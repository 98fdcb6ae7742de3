// Stable merge of two sorted buffers, partitioned by merge path (Green, McColl and Bader, "GPU Merge Path").
//
//   1. Each block has a tile of the output, and searches for how many items of each buffer come before its two ends.
//   2. It loads those keys into shared memory, and ranks each among the other buffer's by binary search.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MERGE_THREADS = 256;
WARPKIT_MIRROR constexpr u32 MERGE_TILE = 2048;

// Of `sort`, only the order and the buffers count. Its `input` is the first buffer, and its `alternate` the second.
WARPKIT_MIRROR struct MergeArguments {
  SortArguments sort;
  u64 first_length;
  u64 second_length;
};

// A block to a tile of the output.
template <class K>
WARPKIT_FN void merge(const MergeArguments& m) {
  __shared__ Key<K> keys[MERGE_TILE];
  __shared__ u64 taken[2];
  const SortArguments& a = m.sort;
  const K *first = a.keys.at<K>(INPUT), *second = a.keys.at<K>(ALTERNATE);
  const u64 begin = u64(blockIdx.x) * MERGE_TILE;
  const u32 count = min(m.first_length + m.second_length - begin, u64(MERGE_TILE));

  // Find the tile's share of each buffer. Unsorted input could make its ends cross.
  if (threadIdx.x < 2) {
    const auto before = [&](K x, K y) { return a.key(x) < a.key(y); };
    taken[threadIdx.x] =
        merge_path(first, m.first_length, second, m.second_length, begin + threadIdx.x * count, before);
  }
  __syncthreads();
  const u32 from_first = min(max(taken[0], taken[1]) - taken[0], u64(count));
  const auto source = [&](u32 i) { return i < from_first ? taken[0] + i : begin - taken[0] + i - from_first; };
#pragma unroll 4
  for (u32 i = threadIdx.x; i < count; i += MERGE_THREADS)
    keys[i] = a.key((i < from_first ? first : second)[source(i)]);
  __syncthreads();

  // An item's rank is its place in its own share, plus how many of the other share come before it.
  for (u32 i = threadIdx.x; i < count; i += MERGE_THREADS) {
    const bool is_first = i < from_first;
    const u32 low = partition_point(is_first ? from_first : 0, is_first ? count : from_first, [&](u32 other) {
      return is_first ? keys[other] < keys[i] : keys[other] <= keys[i];
    });
    const u64 to = begin + i + low - from_first, from = source(i);
    const u32 buffer = is_first ? INPUT : ALTERNATE;
    a.keys.at<K>(OUTPUT)[to] = a.keys.at<K>(buffer)[from];
    a.with_value_type([&](auto word, u32 words) {
      using V = decltype(word);
      for (u32 w = 0; w < words; w++) a.values.at<V>(OUTPUT)[to * words + w] = a.values.at<V>(buffer)[from * words + w];
    });
  }
}

}  // namespace warpkit::detail
