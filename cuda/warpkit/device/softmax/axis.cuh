// Softmax along a middle axis, in two launches: reduce/axis.cuh leaves each line's online softmax, and `normalize_axis`
// reads the items again.
#pragma once
#include <warpkit/device/reduce/axis.cuh>
#include <warpkit/device/softmax/softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 NORMALIZE_AXIS_THREADS = 256;
WARPKIT_MIRROR constexpr u32 NORMALIZE_AXIS_ROWS = 16;  // For each thread.

// The lines' sums are in `partials`. Boxes go in reverse, to start with what the reduction left in L2.
template <class T>
WARPKIT_FN void normalize_axis(const AxisArguments& a) {
  const AxisBox box(a.grid, gridDim.x - 1 - blockIdx.x);
  const AxisShare share(a.grid.width, a.depth, box, threadIdx.x);
  pdl_launch_dependents();
  pdl_wait();
  if (!share.exists) return;

  const u64 inner = a.grid.inner, first = box.origin + u64(share.slab) * box.rows * inner + share.column;
  const u64 line = (box.first_slab + share.slab) * inner + box.first_column + share.column;
  const T* const items = static_cast<const T*>(a.monoid.items) + first;
  const Normalizer<T> normalize(a.monoid, static_cast<const OnlineSoftmax*>(a.partials)[line]);
  for_each_batched<NORMALIZE_AXIS_ROWS>(
      share.turn, box.rows, a.depth.value, [&](u32 row) { return items[row * inner]; },
      [&](T item, u32 row) { normalize(Array<T, 1>{item}, first + row * inner); });
}

}  // namespace warpkit::detail
