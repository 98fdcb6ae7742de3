// Scatter-reduce into few groups, by privatisation: each thread has a total of its own for every group.
//
// A block takes a strip of the columns and a share of the rows, and a thread keeps to one column.
//   1. Each thread adds its items to its totals, which are in shared memory.
//   2. The threads of each column combine their totals (common/reduce_columns.cuh).
//   3. The block writes them as its part of a row of partials.
// A second launch reduces those rows (partials.cuh).
//
//   shared memory:  | group 0: a total for each thread | group 1: a total for each thread | …
#pragma once
#include <warpkit/device/common/reduce_columns.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 FEW_GROUPS_BATCH = 8;  // The loads that a thread has in flight.

// An item may have several fields, which are reduced side by side. They are those of a zipped expression, or
// neighbouring numbers of a row. Each field of each group has totals of its own. It reads through index_of(row) and
// fields_of(row, column).
template <class Monoid, class Result, u32 FIELDS, u32 BATCH, class IndexOf, class FieldsOf>
WARPKIT_FN void reduce_few_groups_of(const ScatterReduceArguments& a, IndexOf index_of, FieldsOf fields_of) {
  using Total = typename Monoid::Total;
  constexpr u32 THREADS = SCATTER_REDUCE_THREADS;
  const Monoid monoid = {a.monoid};
  const u32 cells = a.groups * FIELDS, height = THREADS / a.width;
  const u32 strips = div_ceil<u64>(a.columns, a.width), shares = gridDim.x / strips, share = blockIdx.x / strips;
  const u64 first_column = u64(blockIdx.x % strips) * a.width;

  Total* const totals = dynamic_shared<Total>();
  for (u32 cell = 0; cell < cells; cell++) totals[cell * THREADS + threadIdx.x] = monoid.identity();
  pdl_wait();
  pdl_launch_dependents();

  // Step 1. The rows and the groups fit 32 bits.
  const u64 column = first_column + threadIdx.x % a.width, step = u64(shares) * height * BATCH;
  const bool has_items = column < a.columns && threadIdx.x < height * a.width;
  const u32 rows = has_items ? a.monoid.plan.shape.segment(0).length : 0, groups = a.groups;
#pragma unroll 1
  for (u64 first = u64(share) * height * BATCH + threadIdx.x / a.width; first < rows; first += step) {
    const u32 last = rows - 1 - first;
    Array<decltype(index_of(0)), BATCH> indices;
    Array<Array<Total, FIELDS>, BATCH> loaded;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const u32 row = u32(first) + min(i * height, last);
      indices[i] = index_of(row), loaded[i] = fields_of(row, column);
    }
    // Without a branch, the compiler cannot put a load off until its index is known. Items of no group add nothing.
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const bool counts = i * height <= last && indices[i] < groups;
      Total* const own = totals + (counts ? u32(indices[i]) : 0) * FIELDS * THREADS + threadIdx.x;
#pragma unroll
      for (u32 j = 0; j < FIELDS; j++)
        own[j * THREADS] = monoid(own[j * THREADS], counts ? loaded[i][j] : monoid.identity());
    }
  }

  reduce_columns(totals, cells, THREADS, height, a.width, monoid);

  // Step 3.
  for (u32 i = threadIdx.x; i < cells * a.width; i += THREADS) {
    const u64 cell = i / a.width, column = first_column + i % a.width;
    if (column >= a.columns) continue;
    const Total total = totals[cell * THREADS + i % a.width];
    const u64 result = (cell / FIELDS * a.columns + column) * FIELDS + cell % FIELDS;
    if (a.partials) {
      static_cast<Total*>(a.partials)[u64(share) * cells * a.columns + result] = total;
    } else {
      static_cast<Result*>(a.monoid.results)[result] = Result(total);
    }
  }
}

// A column is N numbers. It is so even if they are not ALIGNED for one load, so that sums round alike wherever they
// lie.
template <class Monoid, class Result, class Index, u32 N, bool ALIGNED>
WARPKIT_FN void reduce_few_groups(const ScatterReduceArguments& a) {
  const auto items = static_cast<const typename Monoid::Item*>(a.monoid.items);
  const auto fields_of = [&](u32 row, u64 column) {
    const auto* const from = items + column * N + row * a.stride;
    const auto loaded = ALIGNED ? load_aligned<N>(from) : load_items<N>(from);
    Array<typename Monoid::Total, N> totals;
#pragma unroll
    for (u32 i = 0; i < N; i++) totals[i] = Monoid{a.monoid}.map(loaded[i], 0);
    return totals;
  };
  const Load<Index> index_of = {static_cast<const Index*>(a.monoid.indices)};
  reduce_few_groups_of<Monoid, Result, N, FEW_GROUPS_BATCH>(a, index_of, fields_of);
}

}  // namespace warpkit::detail
