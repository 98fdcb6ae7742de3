// Segmented reduction that keeps its operands in order, for monoids that are not commutative.
//
// It is a segmented scan (common/tile.cuh) of which only each segment's last result is stored.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/tile.cuh>

namespace warpkit::detail {

// It needs shared memory for a total from each thread. Where rows have gaps, the indices that the monoid gets do not
// count them.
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

    // The total of a segment that ends here is one such carry, and at most one thread's items.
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

}  // namespace warpkit::detail
