// What filters and groupings share. A rule marks some items, a scan counts the marks before each warp, and the warp
// lists its own, so that it writes its results side by side however sparse they are.
//
// A rule has
//   bool operator()(u64 at): whether an item is marked
//   fetch(u64 at) and u32 eight(fetched, u64 at): the same as a bit for each of eight items, from a multiple of eight
//   bool can_fetch(): whether that works here
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/common/monoid.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 COMPACT_MAX_THREADS = 512;
// Each thread has a word of marks, for a SHARE of consecutive items. A half or a quarter of the full share spreads a
// small input over more warps, which hide each other's latency.
WARPKIT_MIRROR constexpr u32 COMPACT_FULL_SHARE = 32;
WARPKIT_MIRROR constexpr u32 FLAG_LIST_BYTES_PER_THREAD = 66;

// The most threads on a multiprocessor that launch bounds ask for. These kernels mostly wait, so more are quicker.
#if __CUDA_ARCH__ >= 800
constexpr u32 COMPACT_RESIDENT_THREADS = 1536;
#else
constexpr u32 COMPACT_RESIDENT_THREADS = 1024;
#endif

// Where results go. Those past `room` are counted but not written.
WARPKIT_MIRROR struct BoundedOutput {
  void* items;
  u32* count;
  u32 room;
};

// A warp's share of a tile whose threads scan a T. The tiles cover one place more than the items, so even no items have
// a stretch that holds their end.
template <class T, u32 SHARE = COMPACT_FULL_SHARE>
class WarpTile {
 public:
  static constexpr u32 ITEMS = WARP_SIZE * SHARE;

  struct Storage {
    typename LookBack<T>::Storage look_back;
    BlockStorage<T, COMPACT_MAX_THREADS> warps;
  };

  const u64 length;  // Of the whole input.
  u64 begin;
  u32 count;

  WARPKIT_FN WarpTile(const WorkPlan& plan, Storage& storage)
      : length(plan.shape.segment(0).length),
        ahead_(plan.ahead),
        storage_(storage),
        look_back_(plan.state, u32(length) / capacity() + 1, plan.resident, storage.look_back) {
    tile_ = look_back_.acquire_tile();
    begin = u64(tile_) * capacity() + warp_index() * ITEMS;
    count = min(length - min(begin, length), u64(ITEMS));
  }

  WARPKIT_FN bool holds_end() const { return length - begin < ITEMS; }

  // A bit for each of this thread's items that exists.
  WARPKIT_FN u32 live() const {
    const u32 mine = count - min(count, lane_index() * SHARE);
    return mine < SHARE ? (1u << mine) - 1 : ~0u >> (32 - SHARE);
  }

  // Whether the whole block has no work. It must still read its marks first.
  WARPKIT_FN bool is_idle() const { return u64(tile_) * capacity() > length; }

  // The marks of this thread's items, from the lowest bit. Every thread of the grid calls it once. Where `predicate`
  // cannot fetch the whole stretch, `otherwise()` gives them.
  template <class Predicate, class Otherwise>
  WARPKIT_FN u32 read_flags(const Predicate& predicate, Otherwise otherwise) const {
    if (!can_fetch(predicate)) {
      look_back_.acquire_epoch();
      return otherwise();
    }
    decltype(predicate.fetch(0)) fetched[STEPS];
#pragma unroll
    for (u32 step = 0; step < STEPS; step++) fetched[step] = predicate.fetch(place(step));
    look_back_.acquire_epoch();
    u32 bytes = 0;
#pragma unroll
    for (u32 step = 0; step < STEPS; step++) bytes |= predicate.eight(fetched[step], place(step)) << 8 * step;
    return collect(bytes);
  }

  // The same marks in less code and fewer registers, for `otherwise`.
  template <class Predicate>
  WARPKIT_FN u32 flags_step_by_step(const Predicate& predicate) const {
    if (!can_fetch(predicate)) return flags_one_by_one(predicate);
    u32 bytes = 0;
#pragma unroll 1
    for (u32 step = 0; step < STEPS; step++)
      bytes |= predicate.eight(predicate.fetch(place(step)), place(step)) << 8 * step;
    return collect(bytes);
  }

  // The same for a stretch of any length and alignment.
  template <class Predicate>
  WARPKIT_FN u32 flags_one_by_one(const Predicate& predicate) const {
    u32 flags = 0;
#pragma unroll 1
    for (u32 first = 0; first < count; first += 4 * WARP_SIZE) {
      bool is_flagged[4];
#pragma unroll
      for (u32 i = 0; i < 4; i++)
        is_flagged[i] = predicate(begin + min(first + i * WARP_SIZE + lane_index(), count - 1));
#pragma unroll
      for (u32 i = 0; i < 4; i++) {
        const u32 word = __ballot_sync(ALL_LANES, is_flagged[i]);
        if (lane_index() * SHARE / WARP_SIZE == first / WARP_SIZE + i) flags = word >> lane_index() * SHARE % WARP_SIZE;
      }
    }
    return flags & live();
  }

  // Keeps DRAM busy while tiles wait for their prefixes: one thread calls `start(at, count)` for a later tile.
  template <class Start>
  WARPKIT_FN void prefetch(Start start) const {
    const u64 later = (u64(tile_) + ahead_) * capacity();
    if (ahead_ && threadIdx.x == 0 && later < length) start(later, min(length - later, u64(capacity())));
  }

  // Scans a value from each thread, and tells later tiles the total. Work that follows hides the wait in `before`.
  template <class Op>
  WARPKIT_FN Prefix<T> publish(T mine, Op op, T identity) const {
    const Prefix<T> threads = scan_threads(mine, op, blockDim.x, true, storage_.warps);
    look_back_.publish(tile_, threads.total);
    return {threadIdx.x ? threads.before : identity, threads.total};
  }

  // Combines the values of all threads before this one, in this tile and in earlier ones.
  template <class Op>
  WARPKIT_FN T before(const Prefix<T>& published, Op op, T identity) const {
    return op(look_back_.before(tile_, published.total, op, identity), published.before);
  }

 private:
  static constexpr u32 STEPS = SHARE / 8;

  WARPKIT_FN static u32 capacity() { return blockDim.x * SHARE; }

  template <class Predicate>
  WARPKIT_FN bool can_fetch(const Predicate& predicate) const {
    return count == ITEMS && predicate.can_fetch();
  }

  // Lanes take turns at eight items, and keep a byte of marks from each step.
  WARPKIT_FN u64 place(u32 step) const { return begin + (step * WARP_SIZE + lane_index()) * 8; }

  // Gives each thread the bytes of its own items.
  WARPKIT_FN static u32 collect(u32 bytes) {
    u32 flags = 0;
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) {
      const u32 first = lane_index() * STEPS;
      flags |= (shuffle(bytes, first % WARP_SIZE + i) >> first / WARP_SIZE * 8 & 0xff) << 8 * i;
    }
    return flags;
  }

  u32 ahead_;
  Storage& storage_;
  const LookBack<T> look_back_;
  u32 tile_;
};

// The places of a warp's marks within its stretch, in order. The lists are at the start of dynamic shared memory.
class FlagList {
 public:
  u32 start;  // The marks before this warp's.
  u32 count;

  // `before` counts the marks before this thread's. If that is only within the tile, `start` must be set later.
  WARPKIT_FN FlagList(u32 flags, u32 before, u32 share = COMPACT_FULL_SHARE)
      : start(shuffle(before, 0)), count(shuffle(before + __popc(flags), WARP_SIZE - 1) - start) {
    __syncwarp();
    // The highest bit is the quickest to find.
#pragma unroll 1
    for (u32 i = before - start + __popc(flags); flags;) {
      const u32 bit = bit_width(flags) - 1;
      (*this)[--i] = lane_index() * share + bit;
      flags ^= 1u << bit;
    }
    __syncwarp();
  }

  // A word of padding after every 32 spreads evenly spaced writers over the banks.
  WARPKIT_FN u16& operator[](u32 i) const {
    return dynamic_shared<u16>()[warp_index() * (WARP_SIZE * FLAG_LIST_BYTES_PER_THREAD / 2) + i + i / 64 * 2];
  }
};

// The warp writes `result(i)` for each i below `count` to place `start + i`, as far as there is room.
template <u32 BATCH = 9, class Result>
WARPKIT_FN void write_results(const BoundedOutput& output, u32 start, u32 count, Result result) {
  using T = decltype(result(0));
  T* const to = static_cast<T*>(output.items) + start;
  count = min(count, output.room - min(output.room, start));
  if (count <= WARP_SIZE) {
    if (lane_index() < count) to[lane_index()] = result(lane_index());
    return;
  }

  // The first row starts early, so that each fills whole cache lines. Lanes with nothing to write read the last result.
#pragma unroll 1
  for (i32 row = -i32(start % WARP_SIZE); row < i32(count); row += BATCH * WARP_SIZE) {
    const i32 first = row + lane_index();
    Array<T, BATCH> held;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) held[i] = result(min(first + i * WARP_SIZE, count - 1));
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) store_if(first + i * WARP_SIZE < count, to + first + i * WARP_SIZE, held[i]);
  }
}

// Copies `count` listed items from number `first` on. They have so many bytes, and their stretch starts at `begin`.
WARPKIT_FN void copy_listed(const BoundedOutput& output, const FlagList& list, u32 first, u32 count, const void* items,
                            u32 bytes, u64 begin) {
  with_width(bytes, [&](auto width) {
    const auto* const from = static_cast<const decltype(width)*>(items) + begin;
    write_results(output, list.start + first, count, [&](u32 i) { return from[list[first + i]]; });
  });
}

}  // namespace warpkit::detail
