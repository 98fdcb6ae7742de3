// Reduction: one total for each segment. The host chooses among three strategies by the shape and the monoid.
// The built-in kernels also have a quicker way for very short rows, and one for segments of even lengths.
#pragma once
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/reduce/batches.cuh>
#include <warpkit/device/reduce/rows.cuh>
#include <warpkit/device/reduce/segments.cuh>
#include <warpkit/device/reduce/short_rows.cuh>
#include <warpkit/device/reduce/tiles.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 REDUCE_BY_ROWS = 0;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_SEGMENTS = 1;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_TILES = 2;

template <u32 STRATEGY, class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  if constexpr (STRATEGY == REDUCE_BY_ROWS) reduce_rows(plan, load, monoid, store);
  if constexpr (STRATEGY == REDUCE_BY_SEGMENTS) reduce_segments(plan, load, monoid, store);
  if constexpr (STRATEGY == REDUCE_BY_TILES) reduce_tiles(plan, load, monoid, store);
}

template <class Monoid>
WARPKIT_FN void built_in_reduce_rows(const MonoidArguments& a) {
  if (a.plan.batch) return reduce_short_rows<Monoid>(a);
  reduce_rows(a.plan, items_of<Monoid>(a), Monoid{a}, OwnStore<Monoid>{{a}});
}

template <class Monoid>
WARPKIT_FN void built_in_reduce_segments(const MonoidArguments& a) {
  const OwnStore<Monoid> store = {{a}};
  if (a.plan.batch && reduce_batches(a.plan, items_of<Monoid>(a), Monoid{a}, store)) return;
  reduce_segments(a.plan, items_of<Monoid>(a), Monoid{a}, store);
}

}  // namespace warpkit::detail
