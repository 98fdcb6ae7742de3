// Run-length decoding by a block: each run's value, repeated as often as its length says.
//
// The block stores its runs once, and then decodes any tile of the output. A thread finds its place by binary search,
// so the work is even whatever the lengths.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/warp/top_k.cuh>

namespace warpkit {

// Shared memory for RUNS runs from each thread. A barrier must come between the last decoding and the next runs.
template <class T, u32 THREADS, u32 RUNS>
struct RunLengthStorage {
  static_assert(THREADS != DYNAMIC, "a known number of threads");
  detail::Uninitialized<T, THREADS * RUNS> values;
  // Where each run starts in the output. The empty runs come last, and they and two more start where it ends.
  u32 offsets[THREADS * RUNS + 2];
  BlockStorage<u32, THREADS> scan;
};

// Stores a blocked tile of runs, which may be empty, and returns the sum of their lengths. That must be under 2^31.
template <class T, u32 THREADS, u32 RUNS>
WARPKIT_FN u32 block_store_runs(const Array<T, RUNS>& values, Array<u32, RUNS> lengths,
                                RunLengthStorage<T, THREADS, RUNS>& storage) {
  constexpr u32 COUNT = THREADS * RUNS;
  u32 with_items = 0;
#pragma unroll
  for (u32 i = 0; i < RUNS; i++) with_items += lengths[i] > 0;
  const Prefix<u32> items = block_exclusive_sum(thread_reduce(lengths, Sum{}), storage.scan);
  const u32 total = items.total, first = detail::thread_rank() * RUNS;

  // Without the empty runs among them, each item is in the run of the one before it, or in the next.
  u32 offset = items.before, kept = first;
  if (__syncthreads_or(with_items < RUNS)) kept = block_exclusive_sum(with_items, storage.scan).before;
#pragma unroll
  for (u32 i = 0; i < RUNS; i++) {
    const u32 run = lengths[i] ? kept++ : COUNT - 1 - (first + i - kept);
    storage.values[run] = values[i];
    storage.offsets[run] = lengths[i] ? offset : total;
    offset += lengths[i];
  }
  if (first == 0) storage.offsets[COUNT] = storage.offsets[COUNT + 1] = total;
  __syncthreads();
  return total;
}

// The blocked tile of the output that starts at item `first`. Each item has its run's value, and its index within that
// run. Past the end of the output the index is NO_INDEX. It only reads the storage, and has no barrier.
template <u32 N, class T, u32 THREADS, u32 RUNS>
WARPKIT_FN Array<Indexed<T>, N> block_run_length_decode(u32 first, RunLengthStorage<T, THREADS, RUNS>& storage) {
  constexpr u32 COUNT = THREADS * RUNS;
  const u32 total = storage.offsets[COUNT];
  u32 at = first + detail::thread_rank() * N, run = 0;
#pragma unroll
  for (u32 left = COUNT; left > 1; left -= left / 2) {
    if (storage.offsets[run + left / 2] <= at) run += left / 2;
  }
  u32 begin = storage.offsets[run], end = storage.offsets[run + 1];
  T value = storage.values[run];

  Array<Indexed<T>, N> items;
#pragma unroll
  for (u32 i = 0; i < N; i++, at++) {
    if (i > 0 && at == end)
      run++, begin = at, end = storage.offsets[run + 1], value = storage.values[min(run, COUNT - 1)];
    items[i] = {value, at < total ? at - begin : NO_INDEX};
  }
  return items;
}

}  // namespace warpkit
