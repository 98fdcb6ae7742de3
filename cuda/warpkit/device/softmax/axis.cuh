// Softmax along a middle axis, in two launches: reduce/axis.cuh leaves each line's online softmax, and `normalize_axis`
// reads the items again.
#pragma once
#include <warpkit/device/reduce/axis.cuh>
#include <warpkit/device/softmax/softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 NORMALIZE_AXIS_THREADS = 256;
WARPKIT_MIRROR constexpr u32 NORMALIZE_AXIS_ROWS = 16;  // For each thread.

template <class T>
constexpr bool TAKES_BATCHES<LogSumExp<T>> = true;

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
  const Normalizer<T> normalize(a.monoid, static_cast<const OnlineSoftmax*>(a.partials)[line]);
  const u32 depth = a.depth.value;
  const u64 start = first + share.turn * inner, step = depth * inner;
  const auto each_row = [&](auto* at, auto visit) {
#pragma unroll
    for (u32 i = 0; i < NORMALIZE_AXIS_ROWS; i++, at += step) {
      if (share.turn + i * depth < box.rows) visit(i, *at);
    }
  };

  Array<T, NORMALIZE_AXIS_ROWS> items;
  each_row(static_cast<const T*>(a.monoid.items) + start, [&](u32 i, T item) { items[i] = item; });
  normalize.with_results([&](auto* results, auto result_of) {
    each_row(results + start, [&](u32 i, auto& result) { result = result_of(items[i]); });
  });
}

}  // namespace warpkit::detail
