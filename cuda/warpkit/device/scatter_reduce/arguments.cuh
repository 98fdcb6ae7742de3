// What the two kinds of scatter-reduce kernel share.
//
// Each runs more than once in a call. The first launch reads the caller's rows of items, and any later one the rows of
// partial totals that the launch before has left. No kernel uses an atomic, so floats are repeatable.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SCATTER_REDUCE_THREADS = 256;

WARPKIT_MIRROR struct ScatterReduceArguments {
  MonoidArguments monoid;  // Its shape, `indices` and `wide` are those of the rows' groups.
  const u32* sources;      // For sorted rows: which of the items' rows each is. Or null: they are in order.
  void* partials;          // Null in the last launch.
  void* partial_groups;    // For sorted rows.
  u64 groups;              // An index from here on has none.
  u64 columns;
  u64 stride;  // From one row of items to the next.
  u32 width;   // For few groups: the columns of one block.
  u32 reads_partials;
};

// Calls `work` with the launch's rows, and with the function that makes a total of one of their numbers.
template <class Monoid, class Work>
WARPKIT_FN void with_rows(const ScatterReduceArguments& a, Work work) {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  if (a.reads_partials) {
    work(static_cast<const Total*>(a.monoid.items), [](Total total) { return total; });
  } else {
    work(static_cast<const Item*>(a.monoid.items), [&](Item item) { return Monoid{a.monoid}.map(item, 0); });
  }
}

}  // namespace warpkit::detail
