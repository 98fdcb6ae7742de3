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

WARPKIT_MIRROR struct ScatterReduceArguments {
  MonoidArguments monoid;  // Its shape and `indices` are those of the rows' groups.
  void* partials;          // Null if this launch writes all the results.
  u64 groups;              // An index from here on has none.
  u64 columns;
  u64 stride;  // From one row of items to the next.

  // For few groups.
  u32 width;  // The columns of one block.

  // For warps' tables.
  u32 table_bits;
  u32 bucket_mask;     // The bits above those by which the items are sorted.
  u32* bucket_starts;  // Each bucket's first row of partials, and then their number.

  // For sorted rows.
  const u32* sources;  // Which of the items' rows each is. Or null: they are in order.
  void* partial_groups;
  u32 reads_partials;
};

}  // namespace warpkit::detail
