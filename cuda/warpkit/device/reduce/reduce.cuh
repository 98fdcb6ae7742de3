// One total for each segment.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/row_group.cuh>
#include <warpkit/device/common/tile.cuh>
#include <warpkit/device/reduce/segments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 REDUCE_BY_ROWS = 0;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_SEGMENTS = 1;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_TILES = 2;

// For a commutative fold, and any shape but SHAPE_SEGMENTS.
template <class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce_rows(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  __shared__ BlockStorage<Total, DYNAMIC> storage;
  pdl_launch_dependents();

  // Finding a place in plain rows takes no memory, so it can overlap the kernel before.
  if (plan.shape.kind != SHAPE_ROWS) pdl_wait();
  const RowGroup group(plan);
  pdl_wait();

  // Fold this block's part of the row. If there are several, find out meanwhile whether it was the last to start.
  u64* const counter = static_cast<u64*>(plan.state) + group.row;
  u32 ticket = 0;
  if (plan.parts > 1 && threadIdx.x == 0) ticket = atomicInc(reinterpret_cast<u32*>(counter), plan.parts - 1);
  Total total = reduce_row_group(group.reduce_share(load, monoid), monoid, plan.lanes, storage);

  // That block can wait for the others. It combines the parts, in an order that does not depend on which block it is.
  if (plan.parts > 1) {
    u64* const statuses = static_cast<u64*>(plan.state) + plan.shape.count;
    const u32 first = group.row * plan.parts;
    if (threadIdx.x == 0) TileStatus<Total>(statuses, first + group.part).publish(total, 1);
    if (!__syncthreads_or(ticket == plan.parts - 1)) return;
    total = monoid.identity();
#pragma unroll 1
    for (u32 part = threadIdx.x; part < plan.parts; part += blockDim.x) {
      const TileStatus<Total> status(statuses, first + part);
      total = monoid(total, status.wait(1));
      status.clear();
    }
    total = reduce_row_group(total, monoid, plan.parts <= WARP_SIZE ? WARP_SIZE : 0, storage);
  }
  if (group.has_row && (plan.lanes ? group.rank : threadIdx.x) == 0) store(group.row, total);
}

// For any fold and any shape. It needs shared memory for a total from each thread. Where rows have gaps, the indices
// that the fold gets do not count them.
template <class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce_tiles(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  using ReduceTile = Tile<Monoid, sizeof(typename Monoid::Item)>;
  __shared__ typename ReduceTile::Storage storage;
  pdl_launch_dependents();
  pdl_wait();

  // Load a tile, and find what comes before each thread's items.
  ReduceTile tile(plan, load, monoid, storage);
  if (tile.count > 0) {
    tile.finish_loading();
    Total* carries = tile.template spare_shared<Total>();
    carries[threadIdx.x] = tile.carry(monoid.identity());
    __syncthreads();

    // A segment that ends here is one such carry and at most one thread's items.
    const u32 reciprocal = ~0u / tile.share;
    tile.for_each_segment([&](u64 segment, i32 start, u32 end) {
      if (end - 1 >= tile.count) return;
      const u32 owner = __umulhi(end, reciprocal);  // (end - 1) / share
      const i32 owned = owner * tile.share;
      Total total = monoid.identity();
      if (start < owned) total = carries[owner];
      store(segment, tile.accumulate(total, max(start, owned), end));
    });
  }

  // Empty segments are in no tile, so each block looks through an equal share of all segments.
  const u64 first = min(u64(blockIdx.x) * plan.segments, plan.shape.count);
  tile.flat.for_each_segment(first, min(plan.shape.count - first, u64(plan.segments)),
                             [&](u64 segment, u64 start, u64 end) {
                               if (end <= start) store(segment, monoid.identity());
                             });
}

template <u32 STRATEGY, class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  if constexpr (STRATEGY == REDUCE_BY_ROWS) reduce_rows(plan, load, monoid, store);
  if constexpr (STRATEGY == REDUCE_BY_SEGMENTS) reduce_segments(plan, load, monoid, store);
  if constexpr (STRATEGY == REDUCE_BY_TILES) reduce_tiles(plan, load, monoid, store);
}

template <class Monoid>
WARPKIT_FN void built_in_reduce_rows(const MonoidArguments& a) {
  reduce_rows(a.plan, items_of<Monoid>(a), Monoid{a}, OwnStore<Monoid>{{a}});
}

template <class Monoid>
WARPKIT_FN void built_in_reduce_segments(const MonoidArguments& a) {
  reduce_segments(a.plan, items_of<Monoid>(a), Monoid{a}, OwnStore<Monoid>{{a}});
}

}  // namespace warpkit::detail
