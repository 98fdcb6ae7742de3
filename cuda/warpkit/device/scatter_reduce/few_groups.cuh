// Scatter-reduce into few groups, by privatisation: each thread has a total of its own for every group.
//
// A block takes a strip of the columns and a share of the rows, and a thread keeps to one column.
//   1. Each thread adds its items to its totals, which are in shared memory. Those leave room for few threads, so a
//      batch of items loads while the one before it is added.
//   2. The threads of each column combine their totals (common/reduce_columns.cuh).
//   3. The block writes them as its part of a row of partials.
// A second launch reduces those rows (partials.cuh).
//
//   shared memory:  | group 0: a total for each thread | group 1: a total for each thread | …
#pragma once
#include <warpkit/device/common/reduce_columns.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

// An item may have several fields, which are reduced side by side. They are those of a zipped expression, or
// neighbouring numbers of a row. Each field of each group has totals of its own. `indices` is a loader
// (common/load_store.cuh), and `items` is like StoredFields below.
template <class Monoid, class Result, u32 FIELDS, u32 BATCH, class Indices, class Items>
WARPKIT_FN void reduce_few_groups_of(const ScatterReduceArguments& a, const Indices& indices, const Items& items) {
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
  const auto row_of = [&](u32 first, u32 i) { return first + min(i * height, rows - 1 - first); };
  Array<decltype(indices.template words<1>(0)), BATCH> fetched_indices;
  Array<decltype(items.fetch(0, 0)), BATCH> fetched_items;
  const auto fetch = [&](u32 first) {
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const u32 row = row_of(first, i);
      fetched_indices[i] = indices.template words<1>(row), fetched_items[i] = items.fetch(row, column);
    }
  };
  u64 first = u64(share) * height * BATCH + threadIdx.x / a.width;
  if (first < rows) fetch(first);
#pragma unroll 1
  for (; first < rows; first += step) {
    // Items of no group add the identity to the first, which needs no branch.
    Array<u32, BATCH> first_cells;
    Array<Array<Total, FIELDS>, BATCH> terms;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const u32 row = row_of(first, i);
      const auto index = indices.template unpack<1>(fetched_indices[i], row)[0];
      const auto fields = items.unpack(fetched_items[i], row, column);
      const bool counts = i * height < rows - u32(first) && index < groups;
      first_cells[i] = counts ? u32(index) * FIELDS : 0;
#pragma unroll
      for (u32 j = 0; j < FIELDS; j++) terms[i][j] = counts ? monoid.map(fields[j], 0) : monoid.identity();
    }
    if (first + step < rows) fetch(first + step);
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      Total* const own = totals + first_cells[i] * THREADS + threadIdx.x;
#pragma unroll
      for (u32 j = 0; j < FIELDS; j++) own[j * THREADS] = monoid(own[j * THREADS], terms[i][j]);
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

// Items in a buffer. A column is N numbers. It is so even if they are not ALIGNED for one load, so that sums round
// alike wherever they lie.
template <class Item, u32 N, bool ALIGNED>
struct StoredFields {
  const ScatterReduceArguments& a;

  // Starts to load an item. The load can stay in flight until `unpack` gives the fields.
  WARPKIT_FN Words<Item, N> fetch(u32 row, u64 column) const {
    const Item* const from = static_cast<const Item*>(a.monoid.items) + column * N + row * a.stride;
    return ALIGNED ? *reinterpret_cast<const Words<Item, N>*>(from) : load_words<N>(from);
  }

  WARPKIT_FN Array<Item, N> unpack(const Words<Item, N>& fetched, u32, u64) const {
    return bit_cast<Array<Item, N>>(fetched);
  }
};

template <class Monoid, class Result, class Index, u32 N, bool ALIGNED, u32 BATCH>
WARPKIT_FN void reduce_few_groups(const ScatterReduceArguments& a) {
  const Load<Index> indices = {static_cast<const Index*>(a.monoid.indices)};
  reduce_few_groups_of<Monoid, Result, N, BATCH>(a, indices, StoredFields<typename Monoid::Item, N, ALIGNED>{a});
}

}  // namespace warpkit::detail
