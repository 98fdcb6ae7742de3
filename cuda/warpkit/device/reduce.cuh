// One total for each segment.
#pragma once
#include <warpkit/device/built_in.cuh>
#include <warpkit/device/segments.cuh>
#include <warpkit/device/team.cuh>
#include <warpkit/device/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 REDUCE_BY_ROWS = 0;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_SEGMENTS = 1;
WARPKIT_MIRROR constexpr u32 REDUCE_BY_TILES = 2;

// For a commutative fold, and any shape but SHAPE_SEGMENTS.
template <class Loader, class Fold, class Storer>
WARPKIT_FN void reduce_rows(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store) {
  using Total = typename Fold::Total;
  __shared__ BlockStorage<Total, DYNAMIC> storage;
  admit_next_kernel();

  // Finding a place in plain rows takes no memory, so it can overlap the kernel before.
  if (plan.shape.kind != SHAPE_ROWS) await_previous_kernel();
  const Team team(plan);
  await_previous_kernel();

  // Fold this block's part of the row. If there are several, find out meanwhile whether it was the last to start.
  u64* const counter = static_cast<u64*>(plan.state) + team.row;
  u32 ticket = 0;
  if (plan.parts > 1 && threadIdx.x == 0) ticket = atomicInc(reinterpret_cast<u32*>(counter), plan.parts - 1);
  Total total = combine_team(team.fold_share(load, fold), fold, plan.lanes, storage);

  // That block can wait for the others. It combines the parts, in an order that does not depend on which block it is.
  if (plan.parts > 1) {
    u64* const mailboxes = static_cast<u64*>(plan.state) + plan.shape.count;
    const u32 first = team.row * plan.parts;
    if (threadIdx.x == 0) Mailbox<Total>(mailboxes, first + team.part).post(total, 1);
    if (!__syncthreads_or(ticket == plan.parts - 1)) return;
    total = fold.identity();
#pragma unroll 1
    for (u32 part = threadIdx.x; part < plan.parts; part += blockDim.x) {
      const Mailbox<Total> mailbox(mailboxes, first + part);
      total = fold(total, mailbox.await(1));
      mailbox.clear();
    }
    total = combine_team(total, fold, plan.parts <= WARP_SIZE ? WARP_SIZE : 0, storage);
  }
  if (team.has_row && (plan.lanes ? team.rank : threadIdx.x) == 0) store(team.row, total);
}

// For any fold and any shape. It needs shared memory for a total from each thread. Where rows have gaps, the indices
// that the fold gets do not count them.
template <class Loader, class Fold, class Storer>
WARPKIT_FN void reduce_tiles(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store) {
  using Total = typename Fold::Total;
  using ReduceTile = Tile<Fold, sizeof(typename Fold::Item)>;
  __shared__ typename ReduceTile::Storage storage;
  admit_next_kernel();
  await_previous_kernel();

  // Load a tile, and find what comes before each thread's items.
  ReduceTile tile(plan, load, fold, storage);
  if (tile.count > 0) {
    tile.finish_loading();
    Total* carries = tile.template spare_shared<Total>();
    carries[threadIdx.x] = tile.carry(fold.identity());
    __syncthreads();

    // A segment that ends here is one such carry and at most one thread's items.
    const u32 reciprocal = ~0u / tile.share;
    tile.for_each_segment([&](u64 segment, i32 start, u32 end) {
      if (end - 1 >= tile.count) return;
      const u32 owner = __umulhi(end, reciprocal);  // (end - 1) / share
      const i32 owned = owner * tile.share;
      Total total = fold.identity();
      if (start < owned) total = carries[owner];
      store(segment, tile.fold(total, max(start, owned), end));
    });
  }

  // Empty segments are in no tile, so each block looks through an equal share of all segments.
  const u64 first = min(u64(blockIdx.x) * plan.segments, plan.shape.count);
  tile.packed.for_each_segment(first, min(plan.shape.count - first, u64(plan.segments)),
                               [&](u64 segment, u64 start, u64 end) {
                                 if (end <= start) store(segment, fold.identity());
                               });
}

template <u32 WAY, class Loader, class Fold, class Storer>
WARPKIT_FN void reduce(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store) {
  if constexpr (WAY == REDUCE_BY_ROWS) reduce_rows(plan, load, fold, store);
  if constexpr (WAY == REDUCE_BY_SEGMENTS) reduce_segments(plan, load, fold, store);
  if constexpr (WAY == REDUCE_BY_TILES) reduce_tiles(plan, load, fold, store);
}

template <class Fold>
WARPKIT_FN void built_in_reduce_rows(const FoldArguments& a) {
  reduce_rows(a.plan, items_of<Fold>(a), Fold{a}, OwnStore<Fold>{{a}});
}

template <class Fold>
WARPKIT_FN void built_in_reduce_segments(const FoldArguments& a) {
  reduce_segments(a.plan, items_of<Fold>(a), Fold{a}, OwnStore<Fold>{{a}});
}

}  // namespace warpkit::detail
