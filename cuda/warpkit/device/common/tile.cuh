// A block's tile of a segmented scan or reduction, staged in shared memory.
//
// Tiles cut the items, not the segments, so the work is balanced whatever the segments' lengths. A head is a segment's
// first item. Dynamic shared memory holds:
//
//   | slots of items | a head flag for each item | whatever the kernel needs |
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/device/common/flat_segments.cuh>
#include <warpkit/device/common/load_store.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/common/monoid.cuh>
#include <warpkit/device/common/segmented_pair.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 TILE_MAX_THREADS = 256;

// A slot has room for N items of up to WIDEST bytes. To load and store, threads take the slots in turn (striped). To
// compute, each has `plan.slots` consecutive ones (blocked).
template <class Monoid, u32 WIDEST>
class Tile {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  using TileLookBack = LookBack<SegmentedPair<Total>>;

 public:
  static constexpr u32 N = ITEMS_AT_ONCE<WIDEST>, SLOT_BYTES = (N * WIDEST + 15) / 16 * 16;

  struct Storage {
    typename TileLookBack::Storage look_back;
    BlockStorage<SegmentedPair<Total>, TILE_MAX_THREADS> warps;
    u64 segments[2];  // The first and the last that have items here.
    u64 rows[2];      // The same, but before the items are loaded. Only ragged rows set them.
    u32 earliest;     // The tile in which the first of them starts.
  };

  const FlatSegments flat;
  const u32 share;  // Items for each thread.
  u64 begin;        // The position of the first item.
  u32 count;        // 0 if the items end before this tile.

  // Acquires a tile, and starts to load it.
  template <class Loader>
  WARPKIT_FN Tile(const WorkPlan& plan, const Loader& load, const Monoid& monoid, Storage& storage)
      : flat(plan.shape),
        share(plan.slots * N),
        monoid_(monoid),
        storage_(storage),
        look_back_(plan.state, flat.shape.kind == SHAPE_ROWS ? gridDim.x : div_ceil<u64>(flat.length, capacity()),
                   plan.resident, storage.look_back) {
    index_ = look_back_.acquire_tile();
    begin = u64(index_) * capacity();
    count = items_from(begin);
    if (has_ragged_rows() && count > 0) {
      // Where the items lie depends on their rows.
      flat.find_segments(begin, begin + count - 1, storage_.rows);
      __syncthreads();
    }
    for_each_slot([&](u32 slot, u64 index) { load.template stage<N>(items<Item>(slot), index); },
                  [&](u32 slot, u32 i, u64 index) { items<Item>(slot)[i] = load(index); });
    look_back_.acquire_epoch();

    // This keeps DRAM busy while tiles wait for their prefixes.
    const u64 later = begin + u64(plan.ahead) * capacity();
    if (plan.ahead && threadIdx.x == 0 && !flat.shape.has_gaps()) load.prefetch(flat.origin + later, items_from(later));
  }

  // Sets the head flags, and waits for the items.
  WARPKIT_FN void finish_loading() {
#pragma unroll 1
    for (u32 word = threadIdx.x; word < capacity() / 32; word += blockDim.x)
      head_bits()[word] = word == 0 && begin == 0;
    if (!has_ragged_rows()) {
      flat.find_segments(begin, begin + count - 1, storage_.segments);
    } else if (threadIdx.x < 2) {
      storage_.segments[threadIdx.x] = storage_.rows[threadIdx.x];
    }
    if (flat.shape.count > 1) {
      __syncthreads();
      if (threadIdx.x == blockDim.x - 1) storage_.earliest = flat.start(storage_.segments[0]) / capacity();
      for_each_segment([&](u64, u32 start, u32) {
        if (start < count) atomicOr(head_bits() + start / 32, 1u << start % 32);
      });
    }
    await_copies();
    __syncthreads();
  }

  // The total from the last head up to this thread's first item. Each segment starts from `initial`.
  WARPKIT_FN Total carry(Total initial) const {
    // Reduce this thread's items, from its last head on.
    const u32 first = threadIdx.x * share, end = min(first + share, count);
    SegmentedPair<Total> mine = {monoid_.identity(), false};
    u32 from = first;
#pragma unroll 1
    for (u32 word = first / 32; word * 32 < end; word++) {
      const u32 heads = head_bits()[word] & ~0u >> (32 - min(end - word * 32, 32u));
      const u32 last_head = word * 32 + bit_width(heads) - 1;
      if (heads && last_head >= first) from = last_head, mine = {initial, true};
    }
    mine.total = accumulate(mine.total, from, end);

    // Scan the threads, and then the tiles.
    const SegmentedOp<Monoid> join{monoid_};
    const SegmentedPair<Total> none = {monoid_.identity(), false};
    const auto threads = scan_threads(mine, join, blockDim.x, true, storage_.warps);
    look_back_.publish(index_, threads.total);
    const SegmentedPair<Total> tiles =
        look_back_.before(index_, threads.total, join, none, flat.shape.count > 1 ? storage_.earliest : 0);
    return (threadIdx.x ? join(tiles, threads.before) : tiles).total;
  }

  // Adds the tile's items from `from` up to `to` to `total`.
  WARPKIT_FN Total accumulate(Total total, u32 from, u32 to) const {
#pragma unroll 1
    for (u32 at = from / N * N; at < to && from < to; at += N) {
      const Array<Item, N> held = load_aligned<N>(items<Item>(at / N));
      if (at >= from && at + N <= to) {
#pragma unroll
        for (u32 i = 0; i < N; i++) total = monoid_(total, map(held[i], at + i));
      } else {
#pragma unroll
        for (u32 i = 0; i < N; i++) {
          if (at + i - from < to - from) total = monoid_(total, map(held[i], at + i));
        }
      }
    }
    return total;
  }

  WARPKIT_FN Total map(Item item, u32 at) const { return monoid_.map(item, flat.origin + begin + at); }

  // Calls `whole(slot, index)` for slots whose items lie together in memory, and else `each(slot, i, index)`.
  template <class Whole, class Each>
  WARPKIT_FN void for_each_slot(Whole whole, Each each) const {
    u32 slot = threadIdx.x;
    if (!flat.shape.has_gaps()) {
#pragma unroll 1
      for (; slot < count / N; slot += blockDim.x) whole(slot, flat.origin + begin + slot * N);
    }
    // The other slots go a piece at a time.
#pragma unroll 1
    for (u32 at = slot * N; at < count;) {
      const Span run = flat.contiguous_from(begin + at, storage_.rows[0], storage_.rows[1]);
      const u32 together = min(run.length, u64(min(N - at % N, count - at)));
      if (together == N) {
        whole(at / N, run.begin);
      } else {
#pragma unroll 1
        for (u32 i = 0; i < together; i++) each(at / N, at % N + i, run.begin + i);
      }
      at += together;
      if (at % N == 0) at += (blockDim.x - 1) * N;
    }
  }

  // Calls `visit(segment, start, end)` once for each segment that has items here, in some thread. Its bounds count from
  // the tile's first item, and are clamped to one beyond the tile.
  template <class Visit>
  WARPKIT_FN void for_each_segment(Visit visit) const {
    const u64 first = storage_.segments[0], last = max(first, storage_.segments[1]);
    const auto local = [&](u64 position) { return i32(min(max(i64(position - begin), i64(-1)), i64(count + 1))); };
    if (last - first <= 4 * capacity()) {
      return flat.for_each_segment(first, last - first + 1, [&](u64 segment, u64 start, u64 end) {
        if (start < end) visit(segment, local(start), local(end));
      });
    }
    // Most of these segments are empty, so each thread searches for those that start among its own items.
#pragma unroll 1
    for (i32 at = threadIdx.x * share, stop = min(at + share, count); at < stop;) {
      const u64 segment = flat.segment_at(begin + at, first, last);
      const i32 start = local(flat.start(segment)), end = local(flat.start(segment + 1));
      if (at == 0 || start == at) visit(segment, start, end);
      at = max(end, at + 1);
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
  WARPKIT_FN bool has_ragged_rows() const { return flat.shape.kind == SHAPE_RAGGED_ROWS; }
  WARPKIT_FN u32 capacity() const { return blockDim.x * share; }
  WARPKIT_FN u32* head_bits() const { return items<u32>(capacity() / N); }

  WARPKIT_FN u32 items_from(u64 position) const {
    return min(flat.length - min(position, flat.length), u64(capacity()));
  }

  const Monoid& monoid_;
  Storage& storage_;
  const TileLookBack look_back_;
  u32 index_;
};

}  // namespace warpkit::detail
