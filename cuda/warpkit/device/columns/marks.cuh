// What filters and groupings share. A rule marks some items, a scan counts the marks before each warp, and the warp
// lists its own, so that it writes its results side by side however sparse they are.
//
// A rule has
//   bool operator()(u64 at): whether an item is marked
//   fetch(u64 at) and u32 eight(fetched, u64 at): the same as a bit for each of eight items, from a multiple of eight
//   bool can_fetch(): whether that works here
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/core/branch_free.cuh>
#include <warpkit/device/columns/width.cuh>
#include <warpkit/device/fold.cuh>
#include <warpkit/device/tile_prefix.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MARKS_MAX_THREADS = 512;
// Each thread has a word of marks, for a SHARE of consecutive items. A half or a quarter of the full share spreads a
// small input over more warps, which hide each other's latency.
WARPKIT_MIRROR constexpr u32 MARKS_FULL_SHARE = 32;
WARPKIT_MIRROR constexpr u32 MARK_LIST_BYTES_PER_THREAD = 66;

// The most threads on a multiprocessor that launch bounds ask for. These kernels mostly wait, so more are quicker.
#if __CUDA_ARCH__ >= 800
constexpr u32 MARKS_RESIDENT_THREADS = 1536;
#else
constexpr u32 MARKS_RESIDENT_THREADS = 1024;
#endif

// Where results go. Those past `room` are counted but not written.
WARPKIT_MIRROR struct Outlet {
  void* items;
  u32* count;
  u32 room;
};

// A warp's share of a tile whose threads scan a T. The tiles cover one place more than the items, so even no items have
// a stretch that holds their end.
template <class T, u32 SHARE = MARKS_FULL_SHARE>
class Stretch {
 public:
  static constexpr u32 ITEMS = WARP_SIZE * SHARE;

  struct Storage {
    typename TilePrefix<T>::Storage prefixes;
    BlockStorage<T, MARKS_MAX_THREADS> warps;
  };

  const u64 length;  // Of the whole input.
  u64 begin;
  u32 count;

  WARPKIT_FN Stretch(const FoldPlan& plan, Storage& storage)
      : length(plan.shape.segment(0).length),
        ahead_(plan.ahead),
        storage_(storage),
        prefixes_(plan.state, u32(length) / capacity() + 1, plan.resident, storage.prefixes) {
    tile_ = prefixes_.draw();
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

  // The marks of this thread's items, from the lowest bit. Every thread of the grid calls it once. Where `rule` cannot
  // fetch the whole stretch, `otherwise()` gives them.
  template <class Rule, class Otherwise>
  WARPKIT_FN u32 read_marks(const Rule& rule, Otherwise otherwise) const {
    if (!can_fetch(rule)) {
      prefixes_.check_in();
      return otherwise();
    }
    decltype(rule.fetch(0)) fetched[STEPS];
#pragma unroll
    for (u32 step = 0; step < STEPS; step++) fetched[step] = rule.fetch(place(step));
    prefixes_.check_in();
    u32 bytes = 0;
#pragma unroll
    for (u32 step = 0; step < STEPS; step++) bytes |= rule.eight(fetched[step], place(step)) << 8 * step;
    return collect(bytes);
  }

  // The same marks in less code and fewer registers, for `otherwise`.
  template <class Rule>
  WARPKIT_FN u32 marks_step_by_step(const Rule& rule) const {
    if (!can_fetch(rule)) return marks_one_by_one(rule);
    u32 bytes = 0;
#pragma unroll 1
    for (u32 step = 0; step < STEPS; step++) bytes |= rule.eight(rule.fetch(place(step)), place(step)) << 8 * step;
    return collect(bytes);
  }

  // The same for a stretch of any length and alignment.
  template <class Rule>
  WARPKIT_FN u32 marks_one_by_one(const Rule& rule) const {
    u32 marks = 0;
#pragma unroll 1
    for (u32 first = 0; first < count; first += 4 * WARP_SIZE) {
      bool is_marked[4];
#pragma unroll
      for (u32 i = 0; i < 4; i++) is_marked[i] = rule(begin + min(first + i * WARP_SIZE + lane_index(), count - 1));
#pragma unroll
      for (u32 i = 0; i < 4; i++) {
        const u32 word = __ballot_sync(ALL_LANES, is_marked[i]);
        if (lane_index() * SHARE / WARP_SIZE == first / WARP_SIZE + i) marks = word >> lane_index() * SHARE % WARP_SIZE;
      }
    }
    return marks & live();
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
    prefixes_.publish(tile_, threads.total);
    return {threadIdx.x ? threads.before : identity, threads.total};
  }

  // Combines the values of all threads before this one, in this tile and in earlier ones.
  template <class Op>
  WARPKIT_FN T before(const Prefix<T>& published, Op op, T identity) const {
    return op(prefixes_.before(tile_, published.total, op, identity), published.before);
  }

 private:
  static constexpr u32 STEPS = SHARE / 8;

  WARPKIT_FN static u32 capacity() { return blockDim.x * SHARE; }

  template <class Rule>
  WARPKIT_FN bool can_fetch(const Rule& rule) const {
    return count == ITEMS && rule.can_fetch();
  }

  // Lanes take turns at eight items, and keep a byte of marks from each step.
  WARPKIT_FN u64 place(u32 step) const { return begin + (step * WARP_SIZE + lane_index()) * 8; }

  // Gives each thread the bytes of its own items.
  WARPKIT_FN static u32 collect(u32 bytes) {
    u32 marks = 0;
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) {
      const u32 first = lane_index() * STEPS;
      marks |= (shuffle(bytes, first % WARP_SIZE + i) >> first / WARP_SIZE * 8 & 0xff) << 8 * i;
    }
    return marks;
  }

  u32 ahead_;
  Storage& storage_;
  const TilePrefix<T> prefixes_;
  u32 tile_;
};

// The places of a warp's marks within its stretch, in order. The lists are at the start of dynamic shared memory.
class MarkList {
 public:
  u32 start;  // The marks before this warp's.
  u32 count;

  // `before` counts the marks before this thread's. If that is only within the tile, `start` must be set later.
  WARPKIT_FN MarkList(u32 marks, u32 before, u32 share = MARKS_FULL_SHARE)
      : start(shuffle(before, 0)), count(shuffle(before + __popc(marks), WARP_SIZE - 1) - start) {
    __syncwarp();
    // The highest bit is the quickest to find.
#pragma unroll 1
    for (u32 i = before - start + __popc(marks); marks;) {
      const u32 bit = bit_width(marks) - 1;
      (*this)[--i] = lane_index() * share + bit;
      marks ^= 1u << bit;
    }
    __syncwarp();
  }

  // A word of padding after every 32 spreads evenly spaced writers over the banks.
  WARPKIT_FN u16& operator[](u32 i) const {
    return dynamic_shared<u16>()[warp_index() * (WARP_SIZE * MARK_LIST_BYTES_PER_THREAD / 2) + i + i / 64 * 2];
  }
};

// The warp writes `result(i)` for each i below `count` to place `start + i`, as far as there is room.
template <u32 BATCH = 9, class Result>
WARPKIT_FN void write_results(const Outlet& outlet, u32 start, u32 count, Result result) {
  using T = decltype(result(0));
  T* const to = static_cast<T*>(outlet.items) + start;
  count = min(count, outlet.room - min(outlet.room, start));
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
WARPKIT_FN void copy_listed(const Outlet& outlet, const MarkList& list, u32 first, u32 count, const void* items,
                            u32 bytes, u64 begin) {
  with_width(bytes, [&](auto width) {
    const auto* const from = static_cast<const decltype(width)*>(items) + begin;
    write_results(outlet, list.start + first, count, [&](u32 i) { return from[list[first + i]]; });
  });
}

}  // namespace warpkit::detail
