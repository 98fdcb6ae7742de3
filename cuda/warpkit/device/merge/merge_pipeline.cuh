// A block's share of some stable merges, by merge path (Green, McColl and Bader, "GPU Merge Path").
//
// The share is cut into tiles, and three of those are under way at once, so that memory is never idle:
//   1. One warp, which does nothing else, searches for the items that make a tile. Once it knows where the tile begins,
//      it reads only what the block soon loads anyway.
//   2. The other threads start to copy those items to one of two buffers in shared memory.
//   3. Each of them finds its part of the tile's results by a second search, and merges that in registers. Its warp
//      stores them through the buffer, so that neighbouring threads write neighbouring addresses.
//
//   search   | tile 0 | tile 1 | tile 2 | tile 3 |
//   load              | tile 0 | tile 1 | tile 2 |
//   merge                      | tile 0 | tile 1 |
//
// Runs that are not sorted scramble the results, but every access stays within them.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/occupancy.cuh>
#include <warpkit/device/common/copy_run.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/warp/merge_sort.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

// Those that merge. A block also has the warp that searches.
WARPKIT_MIRROR constexpr u32 MERGE_THREADS = 224;

// Two sorted runs, and the place for their merge. A tile is one too.
template <class T, class Count = u64>
struct Merge {
  const T *x, *y;
  T* results;
  Count x_count, y_count;

  WARPKIT_FN Count count() const { return x_count + y_count; }
};

template <class T>
using MergeTile = Merge<T, u32>;

// This block's even share of so many results, in whole cache lines. If a tile for each block is enough, it is one,
// which then lies within one of a sort's merges.
WARPKIT_FN Span merge_share(u64 results, u32 tile) {
  const u64 each = max(div_ceil<u64>(results, gridDim.x * WARP_SIZE) * WARP_SIZE, u64(tile));
  const u64 begin = min(blockIdx.x * each, results);
  return {begin, min(each, results - begin)};
}

// How many of the first `taken` results come from x, given that it is from `low` to `high`. Each half of the warp makes
// a search of its own, with 16 probes at each step. The first step gallops out from a `guess`, since runs of similar
// items interleave evenly, and each step is a trip to DRAM. The others cut the range in equal parts.
template <class T, class Before>
WARPKIT_FN u64 half_warp_merge_path(const Merge<T>& merge, u64 taken, u64 low, u64 high, u64 guess, Before before) {
  constexpr u32 HALF = WARP_SIZE / 2;
  // `probe(i)` must not fall, and be from `low` to `high`.
  const auto narrow = [&](auto probe) {
    const u64 at = probe(lane_index() % HALF);
    const u32 votes = __ballot_sync(ALL_LANES, at < high && !before(merge.y[taken - 1 - at], merge.x[at]));
    const u32 passed = bit_width(u32(u16(votes >> (lane_index() & HALF))));
    const u64 next_low = passed > 0 ? probe(passed - 1) + 1 : low;
    high = passed < HALF ? max(probe(passed), next_low) : high, low = next_low;
  };
  // Between two random runs of n items, the guess is off by about half the square root of n.
  const i64 nearest = max(1ull << bit_width(high - low) / 2 >> 4, 1ull);
  narrow([&](u32 i) {
    const i64 distance = i < HALF / 2 ? -(nearest << (HALF / 2 - 1 - i)) : nearest << (i - HALF / 2);
    return u64(min(max(i64(guess) + distance, i64(low)), i64(high)));
  });
  while (__any_sync(ALL_LANES, low < high))
    narrow([&, step = div_ceil<u64>(high - low, HALF)](u32 i) { return min(low + i * step, high); });
  return low;
}

// ITEMS is odd, so that threads work in different banks. A SLOT is the buffer's room for each item.
template <class T, u32 THREADS, u32 ITEMS, class Slot = T>
class MergePipeline {
 public:
  // The whole block calls it. `for_each_merge(merge)` must call `merge(a Merge, a Span of its results)` for each piece
  // of the block's share. A warp that has stored its results calls `then(the tile, this thread's SerialMerge, the
  // warp's part of the buffer)`.
  template <class ForEachMerge, class Before, class Then>
  WARPKIT_FN static void run(ForEachMerge for_each_merge, Before before, Then then) {
    Storage& s = storage();
    u32 turn = 0;
    if (threadIdx.x >= THREADS) {
      const auto publish = [&](const Tile& tile) {
        if (lane_index() == 0) s.tiles[turn++ % QUEUE] = tile;
        sync_all();
      };
      for_each_merge([&](const Merge<T>& merge, Span share) { for_each_tile(merge, share, before, publish); });
      return publish({});
    }

    for (bool has_next = true; has_next; turn++) {
      await_copies();
      sync_all();
      has_next = s.tiles[turn % QUEUE].count() > 0;
      if (has_next) load(s.tiles[turn % QUEUE], s.buffers[turn % 2].data());
      if (turn > 0) merge_tile(s.tiles[(turn - 1) % QUEUE], s.buffers[(turn - 1) % 2].data(), before, then);
    }
  }

 private:
  using Tile = MergeTile<T>;
  static constexpr u32 TILE = THREADS * ITEMS, QUEUE = 4;

  struct Storage {
    struct alignas(16) Buffer : Uninitialized<T, TILE * sizeof(Slot) / sizeof(T) + 2 * (VECTOR_SKEWS<T> - 1)> {
    } buffers[2];
    Tile tiles[QUEUE];
  };

  WARPKIT_FN static Storage& storage() {
    __shared__ Storage storage;
    return storage;
  }

  WARPKIT_FN static void sync_all() { NamedBarrier{1, THREADS + WARP_SIZE}.sync(); }
  WARPKIT_FN static void sync_merging() { NamedBarrier{2, THREADS}.sync(); }

  // Step 1. The lower half of the warp finds where a tile begins, unless that is known, and the upper where it ends.
  template <class Before, class Visit>
  WARPKIT_FN static void for_each_tile(const Merge<T>& merge, Span share, Before before, Visit visit) {
    u64 x_done = 0, y_done = 0;
#pragma unroll 1
    for (u64 begin = share.begin; begin < share.end(); begin += TILE) {
      const u32 count = min(share.end() - begin, u64(TILE));
      const u64 taken = begin + (lane_index() < WARP_SIZE / 2 ? 0 : count);
      const f32 x_fraction = __fdividef(merge.x_count - x_done, merge.count() - x_done - y_done);
      const u64 low = max(x_done, taken - min(taken, merge.y_count)), high = min(merge.x_count, taken - y_done);
      const u64 guess = x_done + u64(f32(taken - x_done - y_done) * x_fraction);
      const u64 split = half_warp_merge_path(merge, taken, low, high, guess, before);
      const u64 x = shuffle(split, 0), y = begin - x;
      const u32 x_count = min(max(shuffle(split, WARP_SIZE - 1), x) - x, u64(count));
      visit(Tile{merge.x + x, merge.y + y, merge.results + begin, x_count, count - x_count});
      x_done = x + x_count, y_done = y + (count - x_count);
    }
  }

  // Where a tile's runs lie in its buffer, each with its skew.
  WARPKIT_FN static RunPair places(const Tile& tile) {
    const u32 x = vector_skew(tile.x), x_end = x + tile.x_count;
    const u32 y = x_end + (vector_skew(tile.y) - x_end) % VECTOR_SKEWS<T>;
    return {x, x_end, y, y + tile.y_count};
  }

  // Step 2.
  WARPKIT_FN static void load(const Tile& tile, T* buffer) {
    const RunPair runs = places(tile);
    start_loading_run(buffer + runs.x_begin, tile.x, tile.x_count, THREADS);
    start_loading_run(buffer + runs.y_begin, tile.y, tile.y_count, THREADS);
  }

  // Step 3.
  template <class Before, class Then>
  WARPKIT_FN static void merge_tile(const Tile& tile, T* buffer, Before before, Then then) {
    Uninitialized<T, ITEMS> merged;
    const SerialMerge mine = serial_merge(buffer, places(tile), min(threadIdx.x * ITEMS, tile.count()), before, merged);
    sync_merging();

    constexpr u32 WARP_ITEMS = WARP_SIZE * ITEMS;
    const u32 first = warp_index() * WARP_ITEMS;
    if (first >= tile.count()) return;
    T* const staged = reinterpret_cast<T*>(reinterpret_cast<Slot*>(buffer) + first);
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) staged[lane_index() * ITEMS + i] = merged[i];
    __syncwarp();
    T* const to = tile.results + first;
    if (first + WARP_ITEMS <= tile.count() && low_address(to) % 16 == 0) {
      store<WARP_ITEMS * sizeof(T) / 16>(reinterpret_cast<uint4*>(to), reinterpret_cast<const uint4*>(staged));
    } else {
      store<WARP_ITEMS>(to, staged, tile.count() - first);
    }
    then(tile, mine, staged);
  }

  template <u32 MOST, class W>
  WARPKIT_FN static void store(W* to, const W* from, u32 count = MOST) {
#pragma unroll
    for (u32 first = 0; first < MOST; first += WARP_SIZE) {
      if (first + lane_index() < count) (to + lane_index())[first] = (from + lane_index())[first];
    }
  }
};

}  // namespace warpkit::detail
