// Scatter-reduce into few groups, by privatisation: each thread has a total of its own for every group.
//
// A block takes a strip of the columns and a share of the rows, and a thread keeps to one column.
//   1. Each thread adds its items to its totals, which are in shared memory.
//   2. The threads of each column combine their totals in a tree.
//   3. The block writes them as its part of a row of partials.
// A second launch reduces those rows, as the items of one group.
//
//   shared memory:  | group 0: a total for each thread | group 1: … | the last, for items of no group |
#pragma once
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 FEW_GROUPS_BATCH = 8;  // The loads that a thread has in flight.

// Step 2. The threads of one column are `width` apart, and the first of them gets the results.
template <class Monoid>
WARPKIT_FN void combine_threads(Monoid monoid, typename Monoid::Total* totals, u32 groups, u32 width, u32 height) {
  for (u32 left = height; left > 1; left = div_ceil(left, 2u)) {
    const u32 pairs = left / 2 * width, distance = div_ceil(left, 2u) * width;
    for (u32 i = threadIdx.x; i < groups * pairs; i += SCATTER_REDUCE_THREADS) {
      auto* const total = totals + i / pairs * SCATTER_REDUCE_THREADS + i % pairs;
      *total = monoid(*total, total[distance]);
    }
    __syncthreads();
  }
}

template <class Monoid, class Result>
WARPKIT_FN void reduce_few_groups(const ScatterReduceArguments& a) {
  using Total = typename Monoid::Total;
  constexpr u32 THREADS = SCATTER_REDUCE_THREADS, BATCH = FEW_GROUPS_BATCH;
  const Monoid monoid = {a.monoid};
  const u32 groups = a.groups, height = THREADS / a.width;
  const u32 strips = div_ceil<u64>(a.columns, a.width), shares = gridDim.x / strips, share = blockIdx.x / strips;
  const u64 first_column = u64(blockIdx.x % strips) * a.width;

  Total* const totals = dynamic_shared<Total>();
  for (u32 group = 0; group <= groups; group++) totals[group * THREADS + threadIdx.x] = monoid.identity();

  // Step 1.
  with_rows<Monoid>(a, [&](const auto* items, auto map) {
    const u64 column = first_column + threadIdx.x % a.width, rows = a.monoid.plan.shape.segment(0).length;
    if (column >= a.columns || threadIdx.x >= height * a.width) return;
    const u64 step = u64(shares) * height * BATCH;
#pragma unroll 1
    for (u64 first = u64(share) * height * BATCH + threadIdx.x / a.width; first < rows; first += step) {
      Array<u64, BATCH> indices;
      Array<Total, BATCH> loaded;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        const u64 row = min(first + i * height, rows - 1);
        indices[i] = a.reads_partials ? 0 : load_index(a.monoid.indices, a.monoid.wide, row);
        loaded[i] = map(items[row * a.stride + column]);
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        const u32 group = first + i * height < rows ? min(indices[i], a.groups) : groups;
        Total& total = totals[group * THREADS + threadIdx.x];
        total = monoid(total, loaded[i]);
      }
    }
  });
  __syncthreads();
  combine_threads(monoid, totals, groups, a.width, height);

  // Step 3.
  for (u32 i = threadIdx.x; i < groups * a.width; i += THREADS) {
    const u64 group = i / a.width, column = first_column + i % a.width;
    if (column >= a.columns) continue;
    const Total total = totals[group * THREADS + i % a.width];
    if (a.partials) {
      static_cast<Total*>(a.partials)[(share * a.groups + group) * a.columns + column] = total;
    } else {
      static_cast<Result*>(a.monoid.results)[group * a.columns + column] = Result(total);
    }
  }
}

}  // namespace warpkit::detail
