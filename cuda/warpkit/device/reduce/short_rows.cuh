// Reduction of very short rows by a built-in monoid, item by item.
//
// Such a row has hardly a whole vector, so the code that finds and loads those (rows.cuh) would take most of the time.
// Few rows get `plan.lanes` lanes each. Many get a thread each, and a thread takes `plan.batch` of them in turn,
// because the card starts blocks more slowly than it would finish them.
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

// The total of every `step`-th item of a row.
template <class Monoid>
WARPKIT_FN auto reduce_items(const Monoid& monoid, u64 row, u32 first, u32 length, u32 step) {
  const u64 begin = row * monoid.a.plan.shape.stride;
  const auto* const items = items_of<Monoid>(monoid.a).from + begin;
  auto total = monoid.identity();
  for_each_batched<2>(
      first, length, step, [&](u32 i) { return items[i]; },
      [&](auto item, u32 i) { total = monoid(total, monoid.map(item, begin + i)); });
  return total;
}

// One thread reduces a row that is not empty, and stores its result.
template <class Monoid>
WARPKIT_FN void reduce_row_alone(const Monoid& monoid, u64 row, u32 length) {
  monoid.store(row, reduce_items(monoid, row, 0, length, 1));
}

// The items come in order, so there are no indices to compare, and the best item need not be looked for again.
template <class T>
WARPKIT_FN void reduce_row_alone(const ArgGreatest<T>& monoid, u64 row, u32 length) {
  const MonoidArguments& a = monoid.a;
  const T* const items = static_cast<const T*>(a.items) + row * a.plan.shape.stride;
  Key<T> greatest = 0;
  u32 best = 0;
  for_each_batched<4>(
      0u, length, 1, [&](u32 i) { return items[i]; },
      [&](T item, u32 i) {
        const Key<T> key = monoid.map(item, 0).key;
        best = greatest < key ? i : best, greatest = max(greatest, key);
      });
  if (a.results) static_cast<T*>(a.results)[row] = items[best];
  if (a.indices) store_index(a.indices, a.wide, row, best);
}

// The shape is SHAPE_ROWS, and they are not empty.
template <class Monoid>
WARPKIT_FN void reduce_short_rows(const MonoidArguments& a) {
  const Monoid monoid = {a};
  const Shape& shape = a.plan.shape;
  const u32 lanes = a.plan.lanes, length = shape.longest;
  if (gridDim.x <= 128) pdl_launch_dependents();
  pdl_wait();

  if (lanes > 1) {
    const u32 row = (blockIdx.x * blockDim.x + threadIdx.x) >> (bit_width(lanes) - 1), rank = threadIdx.x & (lanes - 1);
    auto total = reduce_items(monoid, row, rank, row < shape.count ? length : 0, lanes);
    // With a constant, the shuffles unroll.
    total = lanes < WARP_SIZE ? monoid.across_lanes(total, lanes) : monoid.across_lanes(total, WARP_SIZE);
    if (rank == 0 && row < shape.count) monoid.store(row, total);
    return;
  }
  const u64 first = u64(blockIdx.x) * (blockDim.x * a.plan.batch);
  const u32 rows = min(shape.count - first, u64(blockDim.x * a.plan.batch));
  if (a.plan.batch > 1 && threadIdx.x == 0 && !shape.has_gaps())
    items_of<Monoid>(a).prefetch(first * length, rows * length);
#pragma unroll 1
  for (u32 row = threadIdx.x; row < rows; row += blockDim.x) reduce_row_alone(monoid, first + row, length);
}

}  // namespace warpkit::detail
