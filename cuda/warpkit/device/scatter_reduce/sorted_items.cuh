// Scatter-reduce of single items that are sorted by group. It has the levels of sorted_rows.cuh, but a whole warp takes
// a chunk, so that its loads are coalesced. It makes a segmented scan of 32 items at a time, and carries the last run
// on.
#pragma once
#include <warpkit/device/scatter_reduce/sorted_rows.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

template <class Monoid, class Result, class Index>
WARPKIT_FN void reduce_sorted_items(const ScatterReduceArguments& a) {
  constexpr u32 BATCH = 8, CHUNK = SORTED_CHUNK_ROWS * WARP_SIZE;
  const Monoid monoid = {a.monoid};
  const u64 number = (u64(blockIdx.x) * SCATTER_REDUCE_THREADS + threadIdx.x) / WARP_SIZE, begin = number * CHUNK;
  const u64 end = min(begin + CHUNK, a.monoid.plan.shape.longest);
  pdl_wait();
  pdl_launch_dependents();
  if (begin >= end) return;

  const SortedChunk<Monoid, Result, Index, 1> chunk(a, number, begin, 0);
  Index last_group = chunk.first_group();
  auto last_total = monoid.identity();
  chunk.with_rows([&](auto load, auto map) {
#pragma unroll 1
    for (u64 first = begin; first < end; first += BATCH * WARP_SIZE) {
      Array<Index, BATCH> groups;
      Array<decltype(load(0)), BATCH> loaded;
#pragma unroll
      for (u32 i = 0, at = lane_index(); i < BATCH; i++, at += WARP_SIZE)
        groups[i] = chunk.group_of(first + at), loaded[i] = load(first + at);
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        // The lane that starts a run writes the one before it.
        const bool is_first = lane_index() == 0;
        const Index above = shuffle_up(groups[i], 1), before = is_first ? last_group : above;
        const bool is_head = groups[i] != before;
        const auto item = map(loaded[i][0]);
        const auto total =
            warp_segmented_inclusive_scan(is_first && !is_head ? monoid(last_total, item) : item, monoid, is_head);
        const auto ended = shuffle_up(total, 1);
        if (is_head) chunk.end_run(before, {is_first ? last_total : ended});
        last_group = shuffle(groups[i], WARP_SIZE - 1), last_total = shuffle(total, WARP_SIZE - 1);
      }
    }
  });
  if (lane_index() == 0) chunk.end_last_run(last_group, {last_total});
}

}  // namespace warpkit::detail
