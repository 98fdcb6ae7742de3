// Scatter-reduce of rows that are sorted by group: a segmented reduction in levels, which no large group holds up.
//
// A thread walks down a chunk of the rows, in N neighbouring columns. A run of one group that lies inside the chunk is
// complete, and goes to the results. The first run and the last may go on in other chunks, so they become two rows of
// partials. Those are sorted too, and the next launch does the same to them, until a single chunk is left.
//
//   groups     | 0 0 1 2 | 2 2 2 2 | 2 3 3 5 |    complete: 1 and 3
//   partials   | 0     2 | 2     2 | 2     5 |    a chunk of one run leaves its total and the identity
#pragma once
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORTED_CHUNK_ROWS = 32;

template <class Monoid, class Result, u32 N>
WARPKIT_FN void reduce_sorted_rows(const ScatterReduceArguments& a) {
  using Total = typename Monoid::Total;
  using Totals = Array<Total, N>;
  constexpr u32 BATCH = N == 1 ? 8 : 4;
  const Monoid monoid = {a.monoid};
  const u64 thread = u64(blockIdx.x) * SCATTER_REDUCE_THREADS + threadIdx.x;
  const u64 chunk = thread / (a.columns / N), column = thread % (a.columns / N) * N, begin = chunk * SORTED_CHUNK_ROWS;

  Totals identity;
#pragma unroll
  for (u32 j = 0; j < N; j++) identity[j] = monoid.identity();

  const auto store_result = [&](u64 group, const Totals& totals) {
    Array<Result, N> results;
#pragma unroll
    for (u32 j = 0; j < N; j++) results[j] = Result(totals[j]);
    if (group < a.groups) store_items(static_cast<Result*>(a.monoid.results) + group * a.columns + column, results);
  };
  const auto store_partial = [&](u64 row, u64 group, const Totals& totals) {
    if (column == 0) store_index(a.partial_groups, a.monoid.wide, row, group);
    store_aligned(static_cast<Total*>(a.partials) + row * a.columns + column, totals);
  };

  pdl_wait();
  pdl_launch_dependents();
  with_rows<Monoid>(a, [&](const auto* items, auto map) {
    if (begin >= a.monoid.plan.shape.longest) return;
    // Rows past the end are like those of no group, which the sort has put last.
    const u64 rows = a.monoid.plan.shape.segment(0).length;
    const auto group_of = [&](u64 row) {
      return row < rows ? min(load_index(a.monoid.indices, a.monoid.wide, row), a.groups) : a.groups;
    };
    const u64 first_group = group_of(begin);
    u64 group = first_group;
    Totals totals = identity;
    const auto end_run = [&] {
      a.partials&& group == first_group ? store_partial(2 * chunk, group, totals) : store_result(group, totals);
      totals = identity;
    };

#pragma unroll 1
    for (u64 first = begin; first < begin + SORTED_CHUNK_ROWS; first += BATCH) {
      Array<u64, BATCH> groups, sources;
      Array<decltype(load_items<N>(items)), BATCH> loaded = {};
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        groups[i] = group_of(first + i);
        sources[i] = a.sources && first + i < rows ? a.sources[first + i] : first + i;
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (groups[i] < a.groups) loaded[i] = load_aligned<N>(items + sources[i] * a.stride + column);
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (groups[i] != group) end_run(), group = groups[i];
#pragma unroll
        for (u32 j = 0; j < N; j++) totals[j] = monoid(totals[j], map(loaded[i][j]));
      }
    }
    if (!a.partials || group == first_group) end_run();
    if (a.partials) store_partial(2 * chunk + 1, group, totals);
  });
}

}  // namespace warpkit::detail
