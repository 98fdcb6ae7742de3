// Writes a warp's flagged items to consecutive places of the output, with coalesced stores however sparse they are.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/compact/compaction.cuh>

namespace warpkit::detail {

// Where results go. Those past `room` are counted but not written.
WARPKIT_MIRROR struct BoundedOutput {
  void* items;
  u32* count;
  u32 room;
};

// The places of a warp's flags among its items, in order. The lists are at the start of dynamic shared memory.
class FlagList {
 public:
  u32 start;  // The flags before this warp's.
  u32 count;

  // `before` counts the flags before this thread's. If it counts only those of this tile, `start` must be set later.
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

  // The first round of stores starts early, so that each fills whole cache lines. Lanes with nothing to write read the
  // last result.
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

// Copies `count` listed items from number `first` on. Each has so many `bytes`, and the warp's first item is at
// `begin`.
WARPKIT_FN void copy_listed(const BoundedOutput& output, const FlagList& list, u32 first, u32 count, const void* items,
                            u32 bytes, u64 begin) {
  with_width(bytes, [&](auto width) {
    const auto* const from = static_cast<const decltype(width)*>(items) + begin;
    write_results(output, list.start + first, count, [&](u32 i) { return from[list[first + i]]; });
  });
}

}  // namespace warpkit::detail
