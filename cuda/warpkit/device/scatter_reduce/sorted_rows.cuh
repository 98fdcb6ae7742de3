// Scatter-reduce of rows that are sorted by group: a segmented reduction in levels, which no large group holds up.
//
// A block takes a tile of the rows, in a strip of the columns. A thread takes a chunk of that, in N columns.
//   1. Each thread walks down its chunk. A run of one group that lies inside it is complete, and goes to the results.
//   2. The block scans the totals of the chunks' last runs, by group.
//   3. That completes the run that was under way when each chunk began.
// A tile's first run and its last may go on in other tiles, so they become two rows of partials. Those are sorted too,
// and the next launch does the same to them, until a single tile is left.
//
//   groups     | 0 0 1 2 | 2 2 2 2 | 2 3 3 5 |    complete: 1 and 3
//   partials   | 0     2 | 2     2 | 2     5 |    a tile of one run leaves its total and the identity
#pragma once
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORTED_CHUNK_ROWS = 16;

// Reads the sorted rows, in N columns. In place of a row past the end it reads the last.
template <class Index, u32 N>
class SortedRows {
 public:
  WARPKIT_FN SortedRows(const ScatterReduceArguments& a, u64 column)
      : a_(a), column_(column), rows_(a.monoid.plan.shape.segment(0).length) {}

  template <u32 COUNT>
  WARPKIT_FN Array<Index, COUNT> indices(u64 first) const {
    return consecutive<COUNT>(static_cast<const Index*>(a_.monoid.indices), first);
  }

  // The sort looks only at the bits that a group has, so an index that is out of range lies in some group's run.
  WARPKIT_FN Index group_of(Index index) const { return index & Index(a_.sorted_bits); }
  WARPKIT_FN Index group_at(u64 row) const { return group_of(indices<1>(row)[0]); }
  WARPKIT_FN bool counts(u64 row, Index index) const { return row < rows_ && index < a_.groups; }

  template <u32 COUNT, class T>
  WARPKIT_FN Array<Array<T, N>, COUNT> load(u64 first) const {
    const T* const items = static_cast<const T*>(a_.monoid.items) + column_;
    Array<u32, COUNT> sources;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) sources[i] = nearest(first + i);
    if (a_.sources && rows_ > 0) sources = consecutive<COUNT>(a_.sources, first);
    Array<Array<T, N>, COUNT> loaded;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) loaded[i] = load_once(items + sources[i] * a_.stride);
    return loaded;
  }

 private:
  WARPKIT_FN u32 nearest(u64 row) const { return min(row, u64(max(rows_, 1u) - 1)); }

  // Rows leave the caches first, which spares the results that were just cleared.
  template <class T>
  WARPKIT_FN static Array<T, N> load_once(const T* from) {
    if constexpr (N * sizeof(T) == 16) {
      return bit_cast<Array<T, N>>(__ldcs(reinterpret_cast<const uint4*>(from)));
    } else {
      return load_aligned<N>(from);
    }
  }

  // Of an array in scratch that has an entry for each row. `first` is a multiple of COUNT.
  template <u32 COUNT, class T>
  WARPKIT_FN Array<T, COUNT> consecutive(const T* entries, u64 first) const {
    if (first + COUNT <= rows_) return load_aligned<COUNT>(entries + first);
    Array<T, COUNT> loaded;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) loaded[i] = entries[nearest(first + i)];
    return loaded;
  }

  const ScatterReduceArguments& a_;
  u64 column_;
  u32 rows_;
};

template <class Monoid, class Result, class Index, u32 N>
WARPKIT_FN void reduce_sorted_rows(const ScatterReduceArguments& a) {
  using Total = typename Monoid::Total;
  using Totals = Array<Total, N>;
  constexpr u32 THREADS = SCATTER_REDUCE_THREADS, BATCH = 4;
  __shared__ Uninitialized<Totals, THREADS> last_totals;
  __shared__ Index last_groups[THREADS];
  const Monoid monoid = {a.monoid};
  const EachColumn<Monoid, N> each = {monoid};
  const u32 strips = div_ceil<u64>(a.columns / N, a.width), tile = blockIdx.x / strips;
  const u32 height = THREADS / a.width, turn = threadIdx.x / a.width;
  const u64 column = (u64(blockIdx.x % strips) * a.width + threadIdx.x % a.width) * N;
  const u64 tile_begin = u64(tile) * height * SORTED_CHUNK_ROWS, begin = tile_begin + turn * SORTED_CHUNK_ROWS;
  const bool has_chunk = turn < height && column < a.columns;
  pdl_wait();
  pdl_launch_dependents();

  const auto store_result = [&](u64 group, const Totals& totals) {
    Array<Result, N> results;
#pragma unroll
    for (u32 j = 0; j < N; j++) results[j] = Result(totals[j]);
    if (group < a.groups) store_items(static_cast<Result*>(a.monoid.results) + group * a.columns + column, results);
  };
  const auto store_partial = [&](u64 row, Index group, const Totals& totals) {
    if (column == 0) static_cast<Index*>(a.partial_groups)[row] = group;
    store_aligned(static_cast<Total*>(a.partials) + row * a.columns + column, totals);
  };

  // Step 1. The `head` is this chunk's part of the run that is under way when it begins.
  const SortedRows<Index, N> rows(a, column);
  const Index tile_group = rows.group_at(tile_begin), head_group = rows.group_at(begin - (turn > 0));
  Index group = head_group;
  Totals totals = each.identity(), head = totals;
  const auto walk = [&](auto type, auto map) {
#pragma unroll 1
    for (u64 first = begin; first < begin + SORTED_CHUNK_ROWS; first += BATCH) {
      const auto indices = rows.template indices<BATCH>(first);
      const auto loaded = rows.template load<BATCH, decltype(type)>(first);
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (rows.group_of(indices[i]) != group) {
          if (group == head_group) {
            head = totals;
          } else {
            store_result(group, totals);
          }
          group = rows.group_of(indices[i]), totals = each.identity();
        }
        const bool counts = rows.counts(first + i, indices[i]);
#pragma unroll
        for (u32 j = 0; j < N; j++) totals[j] = monoid(totals[j], counts ? map(loaded[i][j]) : monoid.identity());
      }
    }
  };
  using Item = typename Monoid::Item;
  if (has_chunk && a.reads_partials) walk(Total(), [](Total total) { return total; });
  if (has_chunk && !a.reads_partials) walk(Item(), [&](Item item) { return monoid.map(item, 0); });

  // Step 2. It ends as soon as no run reaches further back.
  last_groups[threadIdx.x] = group;
#pragma unroll 1
  for (u32 back = a.width;; back *= 2) {
    last_totals[threadIdx.x] = totals;
    __syncthreads();
    const bool joins = has_chunk && threadIdx.x >= back && last_groups[threadIdx.x - back] == group;
    if (joins) totals = each(last_totals[threadIdx.x - back], totals);
    if (!__syncthreads_or(joins)) break;
  }
  if (!has_chunk) return;

  // Step 3.
  const auto end_run = [&](Index group, const Totals& totals) {
    if (a.partials && group == tile_group) return store_partial(2 * tile, group, totals);
    store_result(group, totals);
  };
  if (group != head_group) end_run(head_group, turn > 0 ? each(last_totals[threadIdx.x - a.width], head) : head);
  if (turn < height - 1) return;
  if (!a.partials || group == tile_group) end_run(group, totals), totals = each.identity();
  if (a.partials) store_partial(2 * tile + 1, group, totals);
}

}  // namespace warpkit::detail
