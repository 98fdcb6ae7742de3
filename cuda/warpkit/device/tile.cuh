// A block's stretch of the items, held in shared memory: what scans and segmented reductions share.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/device/fold.cuh>
#include <warpkit/device/packed.cuh>
#include <warpkit/device/tile_prefix.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 TILE_MAX_THREADS = 256;

// The total since the last head, which is a segment's first item.
template <class Total>
struct Run {
  Total total;
  u32 has_head;
};

template <class Fold>
struct JoinRuns {
  const Fold& fold;

  template <class R>
  WARPKIT_FN R operator()(R earlier, R later) const {
    if (!later.has_head) later = {fold(earlier.total, later.total), earlier.has_head};
    return later;
  }
};

// The tile is a row of slots, each with room for N items of up to WIDEST bytes. Threads take turns at slots to move
// them, and each has `plan.slots` consecutive ones to work on. Dynamic shared memory holds the slots, then a bit for
// each item that marks the heads, then whatever the kernel needs.
template <class Fold, u32 WIDEST>
class Tile {
  using Item = typename Fold::Item;
  using Total = typename Fold::Total;
  using Prefixes = TilePrefix<Run<Total>>;

 public:
  static constexpr u32 N = ITEMS_AT_ONCE<WIDEST>, SLOT_BYTES = (N * WIDEST + 15) / 16 * 16;

  struct Storage {
    typename Prefixes::Storage prefixes;
    BlockStorage<Run<Total>, TILE_MAX_THREADS> warps;
    u64 segments[2];  // The first and the last that have items here.
  };

  const Packed packed;
  const u32 share;  // Items for each thread.
  u64 begin;        // The position of the first item.
  u32 count;        // 0 if the items end before this tile.

  // Draws a tile, and starts to load it.
  template <class Loader>
  WARPKIT_FN Tile(const FoldPlan& plan, const Loader& load, const Fold& fold, Storage& storage)
      : packed(plan.shape),
        share(plan.slots * N),
        fold_(fold),
        storage_(storage),
        prefixes_(plan.state, packed.shape.kind == SHAPE_ROWS ? gridDim.x : div_ceil<u64>(packed.length, capacity()),
                  storage.prefixes) {
    index_ = prefixes_.draw(plan.resident);
    begin = u64(index_) * capacity();
    count = items_from(begin);
    for_each_slot([&](u32 slot, u64 index) { load.template stage<N>(items<Item>(slot), index); },
                  [&](u32 slot, u32 i, u64 index) { items<Item>(slot)[i] = load(index); });

    // This keeps DRAM busy while tiles wait for their prefixes.
    const u64 later = begin + u64(plan.ahead) * capacity();
    if (plan.ahead && !packed.has_gaps()) load.prefetch(packed.origin + later, items_from(later));
  }

  // Marks the heads, and waits for the items.
  WARPKIT_FN void finish_loading() {
#pragma unroll 1
    for (u32 word = threadIdx.x; word < capacity() / 32; word += blockDim.x) head_bits()[word] = word == 0 && begin == 0;
    packed.find_segments(begin, begin + count - 1, storage_.segments);
    if (packed.shape.count > 1) {
      __syncthreads();
      for_each_segment([&](u64, u64 start, u64) {
        const u64 at = start - begin;
        if (at < count) atomicOr(head_bits() + u32(at) / 32, 1u << at % 32);
      });
    }
    await_copies();
    __syncthreads();
  }

  // The total from the last head up to this thread's first item. Each segment starts from `initial`.
  WARPKIT_FN Total carry(Total initial) const {
    // Fold this thread's items, from its last head on.
    const u32 first = threadIdx.x * share, end = min(first + share, count);
    Run<Total> mine = {fold_.identity(), false};
    u32 from = first;
#pragma unroll 1
    for (u32 word = first / 32; word * 32 < end; word++) {
      const u32 heads = head_bits()[word] & ~0u >> (32 - min(end - word * 32, 32u));
      const u32 last_head = word * 32 + bit_width(heads) - 1;
      if (heads && last_head >= first) from = last_head, mine = {initial, true};
    }
    mine.total = fold(mine.total, from, end);

    // Scan the threads, and then the tiles.
    const JoinRuns<Fold> join{fold_};
    const Run<Total> none = {fold_.identity(), false};
    const auto threads = scan_threads(mine, join, blockDim.x, true, storage_.warps);
    const Run<Total> tiles = prefixes_.exclusive(index_, threads.total, join, none);
    return (threadIdx.x ? join(tiles, threads.before) : tiles).total;
  }

  // Folds the tile's items from `from` up to `to` onto `total`.
  WARPKIT_FN Total fold(Total total, u32 from, u32 to) const {
#pragma unroll 1
    for (u32 at = from / N * N; at < to; at += N) {
      const Array<Item, N> held = load_aligned<N>(items<Item>(at / N));
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (at + i >= from && at + i < to) total = fold_(total, lift(held[i], at + i));
      }
    }
    return total;
  }

  WARPKIT_FN Total lift(Item item, u32 at) const { return fold_.lift(item, packed.origin + begin + at); }

  // Calls `whole(slot, index)` for slots whose items lie together in memory, and else `each(slot, i, index)`.
  template <class Whole, class Each>
  WARPKIT_FN void for_each_slot(Whole whole, Each each) const {
    u32 slot = threadIdx.x;
    if (!packed.has_gaps()) {
#pragma unroll 1
      for (; slot < count / N; slot += blockDim.x) whole(slot, packed.origin + begin + slot * N);
    }
#pragma unroll 1
    for (; slot * N < count; slot += blockDim.x) {
      const u64 position = begin + slot * N, columns = packed.has_gaps() ? packed.shape.longest : ~0ull;
      const u64 row = packed.has_gaps() ? position / columns : 0;
      u64 column = position - row * columns, row_index = packed.origin + row * packed.shape.stride;
      if (slot < count / N && column + N <= columns) {
        whole(slot, row_index + column);
        continue;
      }
#pragma unroll 1
      for (u32 i = 0; i < min(N, count - slot * N); i++) {
        each(slot, i, row_index + column);
        if (++column == columns) column = 0, row_index += packed.shape.stride;
      }
    }
  }

  // Calls `visit(segment, start, end)` once for each segment that has items here, in some thread.
  template <class Visit>
  WARPKIT_FN void for_each_segment(Visit visit) const {
    const u64 first = storage_.segments[0], last = max(first, storage_.segments[1]);
    // Amid a crowd of empty segments it is quicker to search from each item than to go through them.
    const bool is_crowded = last - first > 4 * capacity();
    const u32 steps = is_crowded ? count : last - first + 1;
#pragma unroll 1
    for (u32 step = threadIdx.x; step < steps; step += blockDim.x) {
      const u64 segment = is_crowded ? packed.segment_at(begin + step, first, last) : first + step;
      const u64 start = packed.start(segment), end = packed.start(segment + 1);
      if (start < end && (!is_crowded || step == 0 || start == begin + step)) visit(segment, start, end);
    }
  }

  template <class T>
  WARPKIT_FN static T* items(u32 slot) {
    return reinterpret_cast<T*>(dynamic_shared<u8>() + slot * SLOT_BYTES);
  }

  // A bit for each of a slot's items, from the lowest.
  WARPKIT_FN u32 heads(u32 slot) const { return head_bits()[slot * N / 32] >> slot * N % 32; }

  template <class T>
  WARPKIT_FN T* spare_shared() const {
    return reinterpret_cast<T*>(head_bits() + (capacity() + 127) / 128 * 4);
  }

 private:
  WARPKIT_FN u32 capacity() const { return blockDim.x * share; }
  WARPKIT_FN u32* head_bits() const { return items<u32>(capacity() / N); }

  WARPKIT_FN u32 items_from(u64 position) const {
    return min(packed.length - min(position, packed.length), u64(capacity()));
  }

  const Fold& fold_;
  Storage& storage_;
  const Prefixes prefixes_;
  u32 index_;
};

}  // namespace warpkit::detail
