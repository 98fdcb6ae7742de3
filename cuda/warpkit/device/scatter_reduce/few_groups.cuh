// Scatter-reduce into few groups, by privatisation: each thread has a total of its own for every group.
//
// A block takes a strip of the columns and a share of the rows, and a thread keeps to one column.
//   1. Each thread adds its items to its totals, which are in shared memory.
//   2. The threads of each column combine their totals in a tree.
//   3. The block writes them as its part of a row of partials.
// A second launch reduces those rows, as the items of one group.
//
//   shared memory:  | group 0: a total for each thread | group 1: a total for each thread | …
#pragma once
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 FEW_GROUPS_BATCH = 8;  // The loads that a thread has in flight.

// Step 2. The threads of one column are `width` apart, and the first of them gets the results.
template <class Monoid>
WARPKIT_FN void combine_threads(Monoid monoid, typename Monoid::Total* totals, u32 cells, u32 width, u32 height) {
  for (u32 left = height; left > 1; left = div_ceil(left, 2u)) {
    const u32 pairs = left / 2 * width, distance = div_ceil(left, 2u) * width;
    for (u32 i = threadIdx.x; i < cells * pairs; i += SCATTER_REDUCE_THREADS) {
      auto* const total = totals + i / pairs * SCATTER_REDUCE_THREADS + i % pairs;
      *total = monoid(*total, total[distance]);
    }
    __syncthreads();
  }
}

// An item may have several fields, which are reduced side by side. Then there is one column, and each field of each
// group has totals of its own. `read(add)` passes `add` two functions: index_of(row) and fields_of(row, column).
template <class Monoid, class Result, u32 FIELDS, class Read>
WARPKIT_FN void reduce_few_groups_of(const ScatterReduceArguments& a, Read read) {
  using Total = typename Monoid::Total;
  constexpr u32 THREADS = SCATTER_REDUCE_THREADS, BATCH = (FEW_GROUPS_BATCH + FIELDS - 1) / FIELDS;
  const Monoid monoid = {a.monoid};
  const u32 cells = a.groups * FIELDS, height = THREADS / a.width;
  const u32 strips = div_ceil<u64>(a.columns, a.width), shares = gridDim.x / strips, share = blockIdx.x / strips;
  const u64 first_column = u64(blockIdx.x % strips) * a.width;

  Total* const totals = dynamic_shared<Total>();
  for (u32 cell = 0; cell < cells; cell++) totals[cell * THREADS + threadIdx.x] = monoid.identity();
  pdl_wait();
  pdl_launch_dependents();

  // Step 1.
  read([&](auto index_of, auto fields_of) {
    const u64 column = first_column + threadIdx.x % a.width, rows = a.monoid.plan.shape.segment(0).length;
    if (column >= a.columns || threadIdx.x >= height * a.width) return;
    const u64 step = u64(shares) * height * BATCH;
#pragma unroll 1
    for (u64 first = u64(share) * height * BATCH + threadIdx.x / a.width; first < rows; first += step) {
      Array<u64, BATCH> indices;
      Array<Array<Total, FIELDS>, BATCH> loaded;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        const u64 row = min(first + i * height, rows - 1);
        indices[i] = index_of(row), loaded[i] = fields_of(row, column);
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (first + i * height >= rows || indices[i] >= a.groups) continue;
        Total* const own = totals + u32(indices[i]) * FIELDS * THREADS + threadIdx.x;
#pragma unroll
        for (u32 j = 0; j < FIELDS; j++) own[j * THREADS] = monoid(own[j * THREADS], loaded[i][j]);
      }
    }
  });
  __syncthreads();
  combine_threads(monoid, totals, cells, a.width, height);

  // Step 3.
  for (u32 i = threadIdx.x; i < cells * a.width; i += THREADS) {
    const u64 cell = i / a.width, column = first_column + i % a.width;
    if (column >= a.columns) continue;
    const Total total = totals[cell * THREADS + i % a.width];
    if (a.partials) {
      static_cast<Total*>(a.partials)[(share * cells + cell) * a.columns + column] = total;
    } else {
      static_cast<Result*>(a.monoid.results)[cell * a.columns + column] = Result(total);
    }
  }
}

template <class Monoid, class Result>
WARPKIT_FN void reduce_few_groups(const ScatterReduceArguments& a) {
  reduce_few_groups_of<Monoid, Result, 1>(a, [&](auto add) {
    with_rows<Monoid>(a, [&](const auto* items, auto map) {
      add([&](u64 row) { return a.reads_partials ? 0 : load_index(a.monoid.indices, a.monoid.wide, row); },
          [&](u64 row, u64 column) { return Array<typename Monoid::Total, 1>{map(items[row * a.stride + column])}; });
    });
  });
}

}  // namespace warpkit::detail
