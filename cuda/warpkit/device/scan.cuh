// A scan of every segment of any shape, in one pass.
#pragma once
#include <warpkit/device/built_in.cuh>
#include <warpkit/device/tile.cuh>

namespace warpkit::detail {

// Each segment starts from `initial`. The results may take the place of the items.
template <class Loader, class Fold, class Storer>
WARPKIT_FN void scan(const FoldPlan& plan, const Loader& load, const Fold& fold, const Storer& store,
                     typename Fold::Total initial, bool exclusive) {
  using Item = typename Fold::Item;
  using Result = typename Storer::Result;
  using ScanTile = Tile<Fold, (sizeof(Item) > sizeof(Result) ? sizeof(Item) : sizeof(Result))>;
  constexpr u32 N = ScanTile::N;
  __shared__ typename ScanTile::Storage storage;
  admit_next_kernel();
  await_previous_kernel();

  // Load a tile, and find what comes before each thread's items.
  ScanTile tile(plan, load, fold, storage);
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
      if (i < live) total = fold(before, tile.lift(items[i], slot * N + i));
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

template <class Fold, class Result>
WARPKIT_FN void built_in_scan(const FoldArguments& a) {
  const Store<Result> store = {static_cast<Result*>(a.results), a.plan.ahead > 0};
  scan(a.plan, items_of<Fold>(a), Fold{a}, store, from_bits<typename Fold::Total>(a.initial), a.exclusive);
}

}  // namespace warpkit::detail
