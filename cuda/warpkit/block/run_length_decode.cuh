// Run-length decoding by a block: each run's value, repeated as often as its length says.
//
// The block stores its runs once, and then decodes any tile of the output. A thread finds its place by binary search,
// so the work is even whatever the lengths.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/search.cuh>
#include <warpkit/warp/top_k.cuh>

namespace warpkit {

// Shared memory for RUNS runs from each thread. A barrier must come between the last decoding and the next runs.
template <class T, u32 THREADS, u32 RUNS>
struct RunLengthStorage {
  static_assert(THREADS != DYNAMIC, "a known number of threads");
  detail::Uninitialized<T, THREADS * RUNS> values;
  u32 offsets[THREADS * RUNS + 1];  // Where each run starts in the output, and where the last ends.
  BlockStorage<u32, THREADS> scan;
};

// Stores a blocked tile of runs, which may be empty, and returns the sum of their lengths. That must be under 2^31.
template <class T, u32 THREADS, u32 RUNS>
WARPKIT_FN u32 block_store_runs(const Array<T, RUNS>& values, Array<u32, RUNS> lengths,
                                RunLengthStorage<T, THREADS, RUNS>& storage) {
  const u32 total = block_exclusive_scan(lengths, Sum{}, 0u, storage.scan), first = detail::thread_rank() * RUNS;
#pragma unroll
  for (u32 i = 0; i < RUNS; i++) {
    storage.values[first + i] = values[i];
    storage.offsets[first + i] = lengths[i];
  }
  if (first == 0) storage.offsets[THREADS * RUNS] = total;
  __syncthreads();
  return total;
}

// The blocked tile of the output that starts at item `first`. Each item has its run's value, and its index within that
// run. Past the end of the output the index is NO_INDEX. It only reads the storage, and has no barrier.
template <u32 N, class T, u32 THREADS, u32 RUNS>
WARPKIT_FN Array<Indexed<T>, N> block_run_length_decode(u32 first, RunLengthStorage<T, THREADS, RUNS>& storage) {
  constexpr u32 LAST = THREADS * RUNS - 1;
  Array<Indexed<T>, N> items;
  u32 run = 0, at = first + detail::thread_rank() * N;
  const auto has_ended = [&](u32 run) { return storage.offsets[run + 1] <= at; };
#pragma unroll
  for (u32 i = 0; i < N; i++, at++) {
    // Most items are in the run of the one before, or in the next. Only empty runs call for another search.
    if (run < LAST && has_ended(run)) run++;
    if (has_ended(run)) run = detail::partition_point(run, LAST, has_ended);
    items[i] = {storage.values[run], has_ended(run) ? NO_INDEX : at - storage.offsets[run]};
  }
  return items;
}

}  // namespace warpkit
