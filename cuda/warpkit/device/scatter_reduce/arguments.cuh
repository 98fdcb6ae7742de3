// What the kernels of scatter-reduce share.
//
// A call's first kernel reads the caller's rows of items, and leaves rows of partial totals to the next. No kernel adds
// by an atomic, so floats are repeatable. Each takes a Monoid, the type of a Result, and the unsigned type of an Index.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SCATTER_REDUCE_THREADS = 256;

// Which blocks had which buckets of groups (tables.cuh).
WARPKIT_MIRROR struct BucketSpans {
  u32* first_blocks;   // For each bucket, and then the last block. A bucket ends in the block where the next begins.
  u32* first_buckets;  // For each block.
};

WARPKIT_MIRROR struct ScatterReduceArguments {
  MonoidArguments monoid;  // Its shape and `indices` are those of the rows' groups.
  void* partials;          // Null if this launch writes all the results.
  u64 groups;              // An index from here on has none.
  u64 columns;
  u64 stride;  // From one row of items to the next.

  // For few groups, and for sorted rows.
  u32 width;  // The columns of one block.

  // For tables.
  u32 table_bits;
  u32 bucket_mask;  // The bits above those by which the items are sorted.
  u32 bucket_cost;  // A bucket takes about as long as this many items.
  BucketSpans spans;

  // For sorted rows.
  const u32* sources;  // Which of the items' rows each is. Or null: they are in order.
  u64 sorted_bits;     // A mask of those bits of the indices by which they are sorted.
  void* partial_groups;
  u32 reads_partials;
};

// Combines the totals of N columns side by side.
template <class Monoid, u32 N>
struct EachColumn {
  using Totals = Array<typename Monoid::Total, N>;
  const Monoid& monoid;

  WARPKIT_FN Totals identity() const {
    Totals totals;
#pragma unroll
    for (u32 i = 0; i < N; i++) totals[i] = monoid.identity();
    return totals;
  }

  WARPKIT_FN Totals operator()(Totals earlier, const Totals& later) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) earlier[i] = monoid(earlier[i], later[i]);
    return earlier;
  }
};

}  // namespace warpkit::detail
