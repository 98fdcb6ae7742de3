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

WARPKIT_MIRROR constexpr u32 SORTED_CHUNK_ROWS = 16;

// The rows from `begin` on, in N columns, and the places for the totals of their runs.
template <class Monoid, class Result, class Index, u32 N>
class SortedChunk {
  using Total = typename Monoid::Total;

 public:
  using Totals = Array<Total, N>;

  WARPKIT_FN SortedChunk(const ScatterReduceArguments& a, u64 number, u64 begin, u64 column)
      : a_(a), number_(number), column_(column), rows_(a.monoid.plan.shape.segment(0).length) {
    first_group_ = group_of(begin);
  }

  // Rows past the end are like those of no group, which the sort has put last.
  WARPKIT_FN Index group_of(u64 row) const {
    const Index none = a_.groups, index = static_cast<const Index*>(a_.monoid.indices)[nearest(row)];
    return min(index | (row < rows_ ? 0 : none), none);
  }

  WARPKIT_FN Index first_group() const { return first_group_; }

  // Calls `work` with two functions. The first loads a row, or some row if there is no such one, and the second makes
  // a total of one of its numbers.
  template <class Work>
  WARPKIT_FN void with_rows(Work work) const {
    const auto loader = [&](const auto* items) {
      return [this, items](u64 row) {
        const u32 source = a_.sources && rows_ > 0 ? a_.sources[nearest(row)] : nearest(row);
        return load_aligned<N>(items + column_ + source * a_.stride);
      };
    };
    using Item = typename Monoid::Item;
    if (a_.reads_partials)
      return work(loader(static_cast<const Total*>(a_.monoid.items)), [](Total total) { return total; });
    work(loader(static_cast<const Item*>(a_.monoid.items)), [&](Item item) { return Monoid{a_.monoid}.map(item, 0); });
  }

  // For a run that ends before the chunk does.
  WARPKIT_FN void end_run(Index group, const Totals& totals) const {
    a_.partials&& group == first_group_ ? store_partial(2 * number_, group, totals) : store_result(group, totals);
  }

  WARPKIT_FN void end_last_run(Index group, Totals totals) const {
    if (!a_.partials || group == first_group_) end_run(group, totals), totals = identity();
    if (a_.partials) store_partial(2 * number_ + 1, group, totals);
  }

  WARPKIT_FN Totals identity() const {
    Totals totals;
#pragma unroll
    for (u32 j = 0; j < N; j++) totals[j] = Monoid{a_.monoid}.identity();
    return totals;
  }

 private:
  // Loading some row in place of one that is missing needs no branch.
  WARPKIT_FN u32 nearest(u64 row) const { return min(row, u64(max(rows_, 1u) - 1)); }

  WARPKIT_FN void store_result(u64 group, const Totals& totals) const {
    Array<Result, N> results;
#pragma unroll
    for (u32 j = 0; j < N; j++) results[j] = Result(totals[j]);
    if (group < a_.groups) store_items(static_cast<Result*>(a_.monoid.results) + group * a_.columns + column_, results);
  }

  WARPKIT_FN void store_partial(u64 row, Index group, const Totals& totals) const {
    if (column_ == 0) static_cast<Index*>(a_.partial_groups)[row] = group;
    store_aligned(static_cast<Total*>(a_.partials) + row * a_.columns + column_, totals);
  }

  const ScatterReduceArguments& a_;
  u64 number_, column_;
  u32 rows_;
  Index first_group_;
};

template <class Monoid, class Result, class Index, u32 N>
WARPKIT_FN void reduce_sorted_rows(const ScatterReduceArguments& a) {
  constexpr u32 BATCH = 8;
  const Monoid monoid = {a.monoid};
  const u64 thread = u64(blockIdx.x) * SCATTER_REDUCE_THREADS + threadIdx.x;
  const u64 number = thread / (a.columns / N), begin = number * SORTED_CHUNK_ROWS;
  pdl_wait();
  pdl_launch_dependents();
  if (begin >= a.monoid.plan.shape.longest) return;

  const SortedChunk<Monoid, Result, Index, N> chunk(a, number, begin, thread % (a.columns / N) * N);
  Index group = chunk.first_group();
  auto totals = chunk.identity();
  chunk.with_rows([&](auto load, auto map) {
#pragma unroll 1
    for (u64 first = begin; first < begin + SORTED_CHUNK_ROWS; first += BATCH) {
      Array<Index, BATCH> groups;
      Array<decltype(load(0)), BATCH> loaded;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) groups[i] = chunk.group_of(first + i), loaded[i] = load(first + i);
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (groups[i] != group) chunk.end_run(group, totals), group = groups[i], totals = chunk.identity();
#pragma unroll
        for (u32 j = 0; j < N; j++) totals[j] = monoid(totals[j], map(loaded[i][j]));
      }
    }
  });
  chunk.end_last_run(group, totals);
}

}  // namespace warpkit::detail
