// Copies items that are in order already to the output.
#pragma once
#include <warpkit/device/radix_sort/arguments.cuh>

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

}  // namespace warpkit::detail
