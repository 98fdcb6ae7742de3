// The last launch of a scatter-reduce that leaves tables of partial totals: it reduces each bucket's rows to one.
//
// A block takes a strip of one bucket's columns, and a thread takes N of them. The threads of a column take turns at
// the rows, and then combine their totals (common/reduce_columns.cuh).
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/device/common/reduce_columns.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>

namespace warpkit::detail {

// The loads that a thread has in flight.
WARPKIT_MIRROR constexpr u32 PARTIALS_BATCH = 8;

WARPKIT_MIRROR struct PartialsArguments {
  MonoidArguments monoid;  // Its items are the partials, and each bucket's results are a row like theirs.
  // Nulls if there is one bucket, with a row from each block. Otherwise the rows are as tables.cuh leaves them. If
  // there are `first_buckets`, only those are looked at.
  BucketSpans spans;
  u64 columns;
  u64 results;  // The last bucket may have fewer than the others.
  u32 blocks;   // Of the launch before.
  u32 width;    // The threads across a strip.
  u32 strips;
};

template <class Monoid, class Result, u32 N>
WARPKIT_FN void reduce_partials(const PartialsArguments& a) {
  using Totals = Array<typename Monoid::Total, N>;
  __shared__ Uninitialized<Totals, SCATTER_REDUCE_THREADS> shared;
  const Monoid monoid = {a.monoid};
  const EachColumn<Monoid, N> each = {monoid};
  const u32 number = blockIdx.x / a.strips, height = SCATTER_REDUCE_THREADS / a.width, turn = threadIdx.x / a.width;
  const u64 column = (u64(blockIdx.x % a.strips) * a.width + threadIdx.x % a.width) * N;
  const bool is_wanted = turn < height && column < a.columns;
  pdl_wait();
  pdl_launch_dependents();

  const auto [first_blocks, first_buckets] = a.spans;
  const u32 bucket = first_buckets ? first_buckets[number] : number;
  const u32 begin = first_blocks ? first_blocks[bucket] : 0, end = first_blocks ? first_blocks[bucket + 1] : a.blocks;
  if (begin == end || (first_buckets && end != number)) return;

  const auto* const partials = static_cast<const typename Monoid::Total*>(a.monoid.items) + column;
  const auto load = [&](u32 row) { return load_aligned<N>(partials + row * a.columns); };
  Totals totals = first_blocks && is_wanted && turn == 0 ? load(a.blocks + end) : each.identity();
  for_each_batched<PARTIALS_BATCH>(begin + turn, is_wanted ? end : 0, height, load,
                                   [&](const Totals& partial, u32) { totals = each(totals, partial); });

  shared[threadIdx.x] = totals;
  reduce_columns(shared.data(), 1, 0, height, a.width, each);
  if (!is_wanted || turn > 0) return;
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    const u64 result = bucket * a.columns + column + i;
    if (result < a.results) static_cast<Result*>(a.monoid.results)[result] = Result(shared[threadIdx.x][i]);
  }
}

}  // namespace warpkit::detail
