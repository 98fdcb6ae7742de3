// Takes every leaf to the output.
#pragma once
#include <warpkit/device/sort/job_queue.cuh>
#include <warpkit/device/sort/leaf.cuh>

namespace warpkit::detail {

template <class T>
WARPKIT_FN void copy_words(const T* from, T* to, u64 count) {
  constexpr u32 BATCH = 8;
#pragma unroll 1
  for (u64 first = threadIdx.x; first < count; first += BATCH * SORT_THREADS) {
    Array<T, BATCH> words;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) words[i] = from[min(first + i * SORT_THREADS, count - 1)];
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) store_if(first + i * SORT_THREADS < count, to + first + i * SORT_THREADS, words[i]);
  }
}

template <class K>
WARPKIT_FN void copy_leaf(const SortArguments& a, const Leaf& leaf) {
  copy_words(a.keys.at<K>(leaf.place) + leaf.begin, a.keys.at<K>(OUTPUT) + leaf.begin, leaf.size);
  a.with_value_type([&](auto word, u32 words) {
    using V = decltype(word);
    V* to = a.values.at<V>(OUTPUT) + leaf.begin * words;
    if (const V* from = a.values.at<V>(leaf.place))
      return copy_words(from + leaf.begin * words, to, u64(leaf.size) * words);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < leaf.size; i += SORT_THREADS) to[i] = leaf.first_segment + i;
  });
}

// Sorts the listed leaves or, without lists, this block's rows.
template <class K>
WARPKIT_FN void sort_leaves(const SortArguments& a) {
  static_assert(sizeof(LeafStorage<K>) <= SORT_LEAF_BYTES);
  __shared__ JobQueue<Leaf> queue;
  await_previous_kernel();
  SortTally* tally = a.lists.tally;
  if (tally) {
    queue.open(a.lists.leaves, tally->is_malformed ? 0 : tally->leaves.count);
  } else {
    const u64 row = u64(blockIdx.x) * a.rows_in_leaf;
    const u32 rows = min(u64(a.rows_in_leaf), a.shape.count - row);
    const Span span = a.shape.segment(row);
    if (span.length == 0) return;
    queue.open({span.begin, row, rows, u32(span.length) * rows, INPUT, false});
  }

  const auto keys_of = [&](const Leaf& leaf) { return a.keys.at<K>(leaf.place) + leaf.begin; };
  Array<K, LEAF_ITEMS<K>> bits;
  JobQueue<Leaf>::Pending pending;
  const auto load = [&](const Leaf& leaf) {
    pending = queue.request(a.lists.leaves, &tally->leaves);
    bits = Stripes<SORT_THREADS, LEAF_ITEMS<K>>(leaf.is_in_order ? 0 : leaf.size).load(keys_of(leaf));
  };
  load(queue.job(0));
  for (u32 turn = 0; queue.has_job(turn); turn++) {
    const Leaf &leaf = queue.job(turn), &next = queue.job(turn + 1);
    const auto look_ahead = [&] {
      queue.receive(pending, turn + 1);
      __syncwarp();
      if (threadIdx.x == 0) prefetch_to_l2(keys_of(next), min(next.size, LEAF_SIZE<K>));
    };
    if (leaf.is_in_order) {
      __syncthreads();
      look_ahead();
      copy_leaf<K>(a, leaf);
      __syncthreads();
      load(next);
    } else {
      LeafSorter<K>(a, leaf).sort(bits, look_ahead, [&] { load(next); });
    }
  }
}

}  // namespace warpkit::detail
