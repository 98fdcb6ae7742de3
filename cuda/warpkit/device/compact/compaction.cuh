// Stream compaction in a single pass, with decoupled look-back: what selections and runs of keys share.
//
//   1. A predicate flags some items. Each thread keeps the flags of its consecutive items as the bits of one word.
//   2. A scan counts the flags before each thread, in this tile and in earlier ones.
//   3. Each warp lists the places of its flags (flag_list.cuh), and writes a result for each.
//
// A predicate has
//   bool operator()(u64 at)         whether one item is flagged
//   fetch(u64 at)                   starts to load what it needs for eight items, from a multiple of eight
//   u32 eight(fetched, u64 at)      their flags, from the lowest bit
//   bool can_fetch()                whether its buffers allow those two
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/device/common/load_store.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 COMPACT_MAX_THREADS = 512;
// Each thread has a word of flags, for a SHARE of consecutive items. A half or a quarter of the full share spreads a
// small input over more warps, which hide each other's latency.
WARPKIT_MIRROR constexpr u32 COMPACT_FULL_SHARE = 32;
WARPKIT_MIRROR constexpr u32 FLAG_LIST_BYTES_PER_THREAD = 66;

// The most threads on a multiprocessor that launch bounds ask for. These kernels mostly wait, so more are quicker.
#if __CUDA_ARCH__ >= 800
constexpr u32 COMPACT_RESIDENT_THREADS = 1536;
#else
constexpr u32 COMPACT_RESIDENT_THREADS = 1024;
#endif

// A warp's part of a tile whose threads scan a T. The tiles cover one place more than the items, so that some warp
// always holds the end of the input, even an empty one, and writes the count.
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

  // Whether the whole block has no work. It must still call `read_flags`, which takes its ticket.
  WARPKIT_FN bool is_idle() const { return u64(tile_) * capacity() > length; }

  // The flags of this thread's items, from the lowest bit. Every thread of the grid calls it once. Where `predicate`
  // cannot fetch the warp's items, `otherwise()` gives them.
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
    return collect(bytes, predicate);
  }

  // The same flags in less code and fewer registers, for `otherwise`.
  template <class Predicate>
  WARPKIT_FN u32 flags_step_by_step(const Predicate& predicate) const {
    if (!can_fetch(predicate)) return flags_one_by_one(predicate);
    u32 bytes = 0;
#pragma unroll 1
    for (u32 step = 0; step < STEPS; step++)
      bytes |= predicate.eight(predicate.fetch(place(step)), place(step)) << 8 * step;
    return collect(bytes, predicate);
  }

  // The same for any number of items, at any alignment.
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
    return count >= 8 && predicate.can_fetch();
  }

  // Lanes take turns at eight items, and keep a byte of flags from each step. Those that would pass the end of the
  // input repeat its last whole eight.
  WARPKIT_FN u64 place(u32 step) const { return begin + min(step * WARP_SIZE + lane_index(), count / 8 - 1) * 8; }

  // Gives each thread the bytes of its own items, and the flags of any items after the last whole eight.
  template <class Predicate>
  WARPKIT_FN u32 collect(u32 bytes, const Predicate& predicate) const {
    u32 flags = 0;
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) {
      const u32 first = lane_index() * STEPS;
      flags |= (shuffle(bytes, first % WARP_SIZE + i) >> first / WARP_SIZE * 8 & 0xff) << 8 * i;
    }
    if (count == ITEMS) return flags;
    const u32 fetched = count / 8 * 8, shift = fetched % SHARE;
    const u32 rest = __ballot_sync(ALL_LANES, predicate(begin + min(fetched + lane_index(), count - 1)));
    if (lane_index() == fetched / SHARE) flags = (flags & ~(~0u << shift)) | rest << shift;
    return flags & live();
  }

  u32 ahead_;
  Storage& storage_;
  const LookBack<T> look_back_;
  u32 tile_;
};

}  // namespace warpkit::detail
