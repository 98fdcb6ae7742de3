// One total for each segment.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/device/built_in.cuh>
#include <warpkit/device/team.cuh>
#include <warpkit/device/tile.cuh>

namespace warpkit::detail {

// For a commutative fold, and any shape but SHAPE_SEGMENTS.
template <class Loader, class Fold, class Storer>
WARPKIT_FN void reduce_rows(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store) {
  using Total = typename Fold::Total;
  __shared__ BlockStorage<Total, DYNAMIC> storage;
  admit_next_kernel();
  await_previous_kernel();

  // Fold this block's part of the row.
  const Team team(plan);
  Total total = combine_team(team.fold_share(load, fold), fold, plan.lanes, storage);

  // The last block to finish combines the parts, in an order that does not depend on which it is.
  if (plan.parts > 1) {
    Total* partials = static_cast<Total*>(plan.partials) + team.row * plan.parts;
    if (threadIdx.x == 0) partials[team.part] = total;
    if (!is_last_block(static_cast<u32*>(plan.state) + team.row, plan.parts)) return;
    total = fold.identity();
#pragma unroll 2
    for (u32 part = threadIdx.x; part < plan.parts; part += blockDim.x) total = fold(total, partials[part]);
    total = combine_team(total, fold, 0, storage);
  }
  if (team.has_row && (plan.lanes ? team.rank : threadIdx.x) == 0) store(team.row, total, team.span.begin);
}

// For any fold and any shape. It needs shared memory for a total from each thread. Where rows have gaps, the indices
// that the fold and the store get do not count them.
template <class Loader, class Fold, class Storer>
WARPKIT_FN void reduce_tiles(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store) {
  using Total = typename Fold::Total;
  using ReduceTile = Tile<Fold, sizeof(typename Fold::Item)>;
  __shared__ typename ReduceTile::Storage storage;
  admit_next_kernel();
  await_previous_kernel();
  ReduceTile tile(plan, load, fold, storage);
  const Packed& packed = tile.packed;

  // Empty segments are in no tile. While the items load, each block looks through an equal share of all segments.
  const u64 first = u64(blockIdx.x) * plan.segments, end = min(first + plan.segments, plan.shape.count);
#pragma unroll 1
  for (u64 segment = first + threadIdx.x; segment < end; segment += blockDim.x) {
    if (packed.start(segment + 1) <= packed.start(segment)) store(segment, fold.identity(), 0);
  }
  if (tile.count == 0) return;

  // Find what comes before each thread's items.
  tile.finish_loading();
  Total* carries = tile.template spare_shared<Total>();
  carries[threadIdx.x] = tile.carry(fold.identity());
  __syncthreads();

  // A segment that ends here is one such carry and at most one thread's items.
  tile.for_each_segment([&](u64 segment, u64 start, u64 end) {
    if (end - tile.begin - 1 >= tile.count) return;
    const u32 to = end - tile.begin, owner = (to - 1) / tile.share, owned = owner * tile.share;
    const bool is_carried = start < tile.begin + owned;
    const Total total = tile.fold(is_carried ? carries[owner] : fold.identity(), is_carried ? owned : start - tile.begin, to);
    store(segment, total, packed.origin + start);
  });
}

template <class Fold>
WARPKIT_FN void built_in_reduce_rows(const FoldArguments& a) {
  reduce_rows(a.plan, items_of<Fold>(a), Fold{a}, OwnStore<Fold>{{a}});
}

template <class Fold>
WARPKIT_FN void built_in_reduce_tiles(const FoldArguments& a) {
  reduce_tiles(a.plan, items_of<Fold>(a), Fold{a}, OwnStore<Fold>{{a}});
}

}  // namespace warpkit::detail
