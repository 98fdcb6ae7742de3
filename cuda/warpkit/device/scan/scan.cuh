// Segmented scan of any shape by any monoid, in a single pass with decoupled look-back (common/look_back.cuh).
//
//   1. A block stages its tile in shared memory, and flags the heads of its segments.
//   2. Each thread reduces its consecutive items. The block scans those totals, and looks back for the earlier tiles'.
//   3. Each thread scans its items in place, from the total before them, and the block writes them out.
// The built-in kernels first try to give each block whole segments (batches.cuh).
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/tile.cuh>
#include <warpkit/device/scan/batches.cuh>

namespace warpkit::detail {

// Each segment starts from `initial`. The results may take the place of the items.
template <class Loader, class Monoid, class Storer>
WARPKIT_FN void scan(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store,
                     typename Monoid::Total initial, bool exclusive) {
  using Item = typename Monoid::Item;
  using Result = typename Storer::Result;
  using ScanTile = Tile<Monoid, (sizeof(Item) > sizeof(Result) ? sizeof(Item) : sizeof(Result))>;
  constexpr u32 N = ScanTile::N;
  __shared__ typename ScanTile::Storage storage;
  pdl_launch_dependents();
  pdl_wait();

  // Load a tile, and find what comes before each thread's items.
  ScanTile tile(plan, load, monoid, storage);
  if (tile.count == 0) return;
  tile.finish_loading();
  auto total = tile.carry(initial);

  // Scan them where they lie.
  const u32 first = threadIdx.x * plan.slots, end = min(first + plan.slots, div_ceil(tile.count, N));
#pragma unroll 1
  for (u32 slot = first; slot < end; slot++) {
    const Array<Item, N> items = load_aligned<N>(tile.template items<Item>(slot));
    const u32 heads = tile.heads(slot), live = tile.count - slot * N;
    Array<Result, N> results;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const auto before = heads >> i & 1 ? initial : total;
      if (i < live) total = monoid(before, tile.map(items[i], slot * N + i));
      results[i] = Result(exclusive ? before : total);
    }
    store_aligned(tile.template items<Result>(slot), results);
  }
  __syncthreads();

  // Write them out, neighbouring threads to neighbouring addresses.
  tile.for_each_slot(
      [&](u32 slot, u64 index) { store.items(index, load_aligned<N>(tile.template items<Result>(slot))); },
      [&](u32 slot, u32 i, u64 index) { store(index, tile.template items<Result>(slot)[i]); });
}

template <class Monoid, class Result>
WARPKIT_FN void built_in_scan(const MonoidArguments& a) {
  if (a.plan.batch && scan_batches<Monoid, Result>(a)) return;
  const Store<Result> store = {static_cast<Result*>(a.results), a.plan.ahead > 0};
  scan(a.plan, items_of<Monoid>(a), Monoid{a}, store, from_bits<typename Monoid::Total>(a.initial), a.exclusive);
}

}  // namespace warpkit::detail
