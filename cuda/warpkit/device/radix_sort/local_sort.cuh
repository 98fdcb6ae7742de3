// The radix sort's second kernel: blocks take local sorts from a queue, and load one while they finish the one before.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/radix_sort/job_queue.cuh>
#include <warpkit/device/radix_sort/local_sorter.cuh>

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
WARPKIT_FN void copy_sorted(const SortArguments& a, const LocalSortJob& job) {
  copy_words(a.keys.at<K>(job.buffer) + job.begin, a.keys.at<K>(OUTPUT) + job.begin, job.size);
  a.with_value_type([&](auto word, u32 words) {
    using V = decltype(word);
    V* to = a.values.at<V>(OUTPUT) + job.begin * words;
    if (const V* from = a.values.at<V>(job.buffer))
      return copy_words(from + job.begin * words, to, u64(job.size) * words);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < job.size; i += SORT_THREADS) to[i] = job.first_segment + i;
  });
}

// Does the listed local sorts or, without lists, sorts this block's rows.
template <class K>
WARPKIT_FN void local_sorts(const SortArguments& a) {
  static_assert(sizeof(LocalSortStorage<K>) <= SORT_LOCAL_BYTES);
  __shared__ JobQueue<LocalSortJob> queue;
  pdl_wait();
  SortCounters* counters = a.lists.counters;
  if (counters) {
    queue.open(a.lists.local_sorts, counters->is_malformed ? 0 : counters->local_sorts.count);
  } else {
    const u64 row = u64(blockIdx.x) * a.rows_per_block;
    const u32 rows = min(u64(a.rows_per_block), a.shape.count - row);
    const Span span = a.shape.segment(row);
    if (span.length == 0) return;
    queue.open({span.begin, row, rows, u32(span.length) * rows, INPUT, false});
  }

  const auto keys_of = [&](const LocalSortJob& job) { return a.keys.at<K>(job.buffer) + job.begin; };
  Array<K, LOCAL_SORT_ITEMS<K>> bits;
  JobQueue<LocalSortJob>::Pending pending;
  const auto load = [&](const LocalSortJob& job) {
    pending = queue.request(a.lists.local_sorts, &counters->local_sorts);
    bits = WarpStriped<SORT_THREADS, LOCAL_SORT_ITEMS<K>>(job.is_in_order ? 0 : job.size).load(keys_of(job));
  };
  load(queue.job(0));
  for (u32 turn = 0; queue.has_job(turn); turn++) {
    const LocalSortJob &job = queue.job(turn), &next = queue.job(turn + 1);
    const auto look_ahead = [&] {
      queue.receive(pending, turn + 1);
      __syncwarp();
      if (threadIdx.x == 0) prefetch_to_l2(keys_of(next), min(next.size, LOCAL_SORT_SIZE<K>));
    };
    if (job.is_in_order) {
      __syncthreads();
      look_ahead();
      copy_sorted<K>(a, job);
      __syncthreads();
      load(next);
    } else {
      LocalSorter<K>(a, job).sort(bits, look_ahead, [&] { load(next); });
    }
  }
}

}  // namespace warpkit::detail
