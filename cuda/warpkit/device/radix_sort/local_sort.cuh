// The radix sort's second kernel: blocks take local sorts from a queue, and load one while they finish the one before.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/radix_sort/copy_sorted.cuh>
#include <warpkit/device/radix_sort/job_queue.cuh>
#include <warpkit/device/radix_sort/local_sorter.cuh>

namespace warpkit::detail {

// A job has more segments than items only if many are empty, and then this sends for the first.
template <class K>
WARPKIT_FN void prefetch_offsets(const Shape& shape, const LocalSortJob& job) {
  const u32 bytes = shape.wide ? sizeof(u64) : sizeof(u32), count = min(job.segments, u64(LOCAL_SORT_SIZE<K>));
  prefetch_to_l2(static_cast<const u8*>(shape.bounds) + job.first_segment * bytes, count * bytes);
}

// Does the listed local sorts or, without lists, sorts this block's rows.
template <class K>
WARPKIT_FN void local_sorts(const SortArguments& a) {
  static_assert(sizeof(LocalSortStorage<K>) <= SORT_LOCAL_BYTES);
  __shared__ JobQueue<LocalSortJob> queue;
  pdl_wait();
  if (a.lists.lsd_state) pdl_launch_dependents();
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
      if (threadIdx.x == 0 && next.segments > 1) prefetch_offsets<K>(a.shape, next);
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
