// The last launch of a scatter-reduce that leaves tables of partial totals: it reduces each bucket's rows to one.
//
// A block takes a strip of one bucket's columns. The threads of a column take turns at the rows, and then combine their
// totals (common/reduce_columns.cuh).
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/device/common/reduce_columns.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct PartialsArguments {
  MonoidArguments monoid;    // Its items are the partials, and each bucket's results are a row like theirs.
  const u32* bucket_starts;  // Or null: there is one bucket, of so many `rows`.
  u64 columns;
  u64 results;  // The last bucket may have fewer than the others.
  u32 rows;
  u32 width;  // The columns of one block.
};

template <class Monoid, class Result>
WARPKIT_FN void reduce_partials(const PartialsArguments& a) {
  using Total = typename Monoid::Total;
  __shared__ Uninitialized<Total, SCATTER_REDUCE_THREADS> totals;
  const Monoid monoid = {a.monoid};
  const u32 strips = div_ceil<u64>(a.columns, a.width), bucket = blockIdx.x / strips;
  const u32 height = SCATTER_REDUCE_THREADS / a.width, turn = threadIdx.x / a.width;
  const u64 column = u64(blockIdx.x % strips) * a.width + threadIdx.x % a.width, result = bucket * a.columns + column;
  const bool is_wanted = turn < height && column < a.columns && result < a.results;
  pdl_wait();
  pdl_launch_dependents();

  const u32 begin = a.bucket_starts ? a.bucket_starts[bucket] : 0;
  const u32 end = a.bucket_starts ? a.bucket_starts[bucket + 1] : a.rows;
  const Total* const partials = static_cast<const Total*>(a.monoid.items) + column;
  Total total = monoid.identity();
  for_each_batched<16>(
      begin + turn, is_wanted ? end : 0, height, [&](u32 row) { return partials[row * a.columns]; },
      [&](Total partial, u32) { total = monoid(total, partial); });

  totals[threadIdx.x] = total;
  reduce_columns(totals.data(), 1, 0, height, a.width, monoid);
  if (is_wanted && turn == 0) static_cast<Result*>(a.monoid.results)[result] = Result(totals[threadIdx.x]);
}

}  // namespace warpkit::detail
