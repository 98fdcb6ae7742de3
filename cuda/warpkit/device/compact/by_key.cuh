// Reduce-by-key and scan-by-key: a segmented scan whose segments are the runs of equal keys (runs.cuh).
//
//   1. A warp stages its values in shared memory, while it compares its keys to flag the heads.
//   2. Each thread scans its own values. A scan of the threads and tiles gives it the total since the last head before.
//   3. A scan writes every running total. A reduction writes, at each head, the total of the run that ends there.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/compact/runs.cuh>

namespace warpkit::detail {

// Each thread's values are followed by this much, so that threads read different banks.
WARPKIT_MIRROR constexpr u32 RUN_VALUES_PADDING = 16;

template <class Monoid>
constexpr bool is_plain_sum = is_same<Monoid, PlainSum<typename Monoid::Total>>;

template <class Monoid>
WARPKIT_FN bool is_scan(const MonoidArguments& a) {
  return !is_plain_sum<Monoid> && a.results;
}

// A warp's values in dynamic shared memory, after the lists of flags. Running totals later take their places.
template <class Monoid, u32 SHARE>
struct StagedValues {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  static constexpr u32 N = VECTOR_ITEMS<Total>, PADDING = RUN_VALUES_PADDING / sizeof(Total);
  static constexpr u32 STEPS = SHARE / N, UNROLLED = is_plain_sum<Monoid> ? STEPS : 1;

  WARPKIT_FN Total& total(u32 at) const {
    Total* const all = reinterpret_cast<Total*>(dynamic_shared<u8>() + blockDim.x * FLAG_LIST_BYTES_PER_THREAD);
    return all[warp_index() * WARP_SIZE * (SHARE + PADDING) + at + at / SHARE * PADDING];
  }

  // The N items from `at`, a multiple of N.
  WARPKIT_FN Item* items(u32 at) const { return reinterpret_cast<Item*>(&total(at)); }

  template <class Loader>
  WARPKIT_FN void start_loading(const Loader& load, u64 begin, u32 count) const {
    stage_warp_tile<N, STEPS, UNROLLED>(load, begin, count, Item(), [&](u32 at) { return items(at); });
  }

  // Scans this thread's items as if nothing came before them, and returns the total since their last head. For a
  // reduction, each head is left with the total of the run that it ends.
  WARPKIT_FN Total scan_own(const Monoid& monoid, const MonoidArguments& a, u32 heads) const {
    const Total initial = is_plain_sum<Monoid> ? Total() : from_bits<Total>(a.initial);
    Total running = monoid.identity();
#pragma unroll UNROLLED
    for (u32 step = 0; step < STEPS; step++, heads >>= N) {
      const u32 at = lane_index() * SHARE + step * N;
      const Array<Item, N> held = load_aligned<N>(items(at));
      Vector<Total> results;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        const Total ended = running, before = heads >> i & 1 ? initial : ended;
        running = monoid(before, monoid.map(held[i], 0));
        results[i] = !is_scan<Monoid>(a) ? ended : a.exclusive ? before : running;
      }
      store_aligned(&total(at), results);
    }
    return running;
  }
};

// A scan by key or a reduction by key. `loader()` gives the loader of the values.
template <class Monoid, u32 SHARE, class Keys, class LoaderOf>
WARPKIT_FN void combine_runs_of(const RunArguments& a, const Keys& keys, LoaderOf loader) {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  __shared__ typename WarpTile<SegmentedPair<Total>, SHARE>::Storage storage;
  const Monoid monoid = {a.monoid};
  const StagedValues<Monoid, SHARE> values;
  pdl_launch_dependents();
  pdl_wait();

  // Find the heads while the values load.
  const WarpTile<SegmentedPair<Total>, SHARE> tile(a.monoid.plan, storage);
  values.start_loading(loader(), tile.begin, tile.count);
  const u32 flags = read_heads(keys, tile);
  if (tile.is_idle()) return;
  tile.prefetch([&](u64 at, u32 count) { loader().prefetch(at, count); });
  await_copies();
  __syncwarp();

  // Scan each thread's values, and then the threads and the tiles.
  const SegmentedOp<Monoid, Sum> join{monoid};
  const SegmentedPair<Total> none = {monoid.identity(), 0};
  const SegmentedPair<Total> mine = {values.scan_own(monoid, a.monoid, flags), u32(__popc(flags))};
  const auto published = tile.publish(mine, join, none);
  Heads<SHARE, Keys> heads(a, keys, tile, flags, published.before.heads);
  const SegmentedPair<Total> before = tile.before(published, join, none);
  const u32 first_head = flags ? __ffs(flags) - 1 : SHARE;
  const bool is_narrow = sizeof(Item) < sizeof(Total) && a.monoid.result_bytes == sizeof(Item);

  // A scan writes every total. Those ahead of a thread's first head still lack what came before the thread.
  if (is_scan<Monoid>(a.monoid)) {
    static_assert(SHARE == WARP_SIZE || is_plain_sum<Monoid>, "a lane for each of a thread's items");
#pragma unroll 1
    for (u32 owner = 0; owner * SHARE < tile.count; owner++) {
      const u32 at = owner * SHARE + lane_index();
      const Total own = values.total(at), whole = monoid(shuffle(before.total, owner), own);
      const Total result = lane_index() < shuffle(first_head, owner) ? whole : own;
      if (at < tile.count && is_narrow) static_cast<Item*>(a.monoid.results)[tile.begin + at] = Item(result);
      if (at < tile.count && !is_narrow) static_cast<Total*>(a.monoid.results)[tile.begin + at] = result;
    }
    return;
  }

  // A reduction writes the totals at the heads, of which only each thread's first lacks anything.
  if (flags) {
    Total& ended = values.total(lane_index() * SHARE + first_head);
    ended = monoid(before.total, ended);
  }
  __syncwarp();
  heads.list.start = shuffle(before.heads, 0);
  heads.write_keys();
  if (is_narrow) {
    heads.write_totals([&](u32 i) { return bit_cast<Bits<Item>>(Item(values.total(heads.list[i]))); });
  } else {
    heads.write_totals([&](u32 i) { return bit_cast<Bits<Total>>(values.total(heads.list[i])); });
  }
}

template <class Monoid, u32 SHARE = COMPACT_FULL_SHARE>
WARPKIT_FN void combine_by_key(const RunArguments& a) {
  combine_runs_of<Monoid, SHARE>(a, StoredKeys{a}, [&] { return items_of<Monoid>(a.monoid); });
}

}  // namespace warpkit::detail
