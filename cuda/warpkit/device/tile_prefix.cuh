// What comes before a tile, in one pass and with the same bits on every run.
//
// Tiles publish their totals as the leaves of a tree with 32 children to a node, and the last tile under a node
// publishes that node. A tile's prefix is at most 31 nodes from each level, always combined in the same order, so
// nothing ripples from tile to tile. Blocks draw their tiles from a counter, so a tile only waits for blocks that run.
//
// The state starts as zeros and needs no clearing between launches: every word carries the tag of the launch that
// wrote it. It is a counter, a high-water mark, and a u64 for each four bytes of each node.
#pragma once
#include <warpkit/device/mailbox.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 TILE_STATE_HEADER = 16;  // Words.

template <class T>
class TilePrefix {
  static constexpr u32 DIGIT = 5;
  // Tags come round after 2^31 launches. Sweeping twice as often leaves no word that old.
  static constexpr u32 TAGGED = 1u << 31, SWEEP_PERIOD = 1u << 30;

 public:
  struct Storage {
    u64 ticket;
    Uninitialized<T, WARP_SIZE> groups;  // Of earlier tiles, from the nearest.
  };

  // The first `tiles` of the grid's blocks get work. `resident` says that the launch keeps all of them running.
  WARPKIT_FN TilePrefix(void* state, u32 tiles, bool resident, Storage& storage)
      : state_(static_cast<u64*>(state)), tiles_(tiles), resident_(resident), storage_(storage) {}

  // This block's tile. Every thread of the grid calls `draw`, starts its loads, and calls `check_in`.
  WARPKIT_FN u32 draw() const {
    if (resident_) return blockIdx.x;
    take_ticket();
    __syncthreads();
    return u32(storage_.ticket);
  }

  // Resident blocks need the counter only for the tag. A barrier must come between this and `exclusive`.
  WARPKIT_FN void check_in() const {
    if (resident_ && gridDim.x > 1) take_ticket();
  }

  // Publishes this tile's total, and combines those of the tiles before it. The whole block calls it, in whole warps.
  // If the operator would discard all that comes before tile `earliest`, nothing waits for that.
  template <class Op>
  WARPKIT_FN T exclusive(u32 tile, T total, Op op, T identity, u32 earliest = 0) const {
    if (gridDim.x == 1) return identity;
    const u32 tag = storage_.ticket >> 32 | TAGGED;
    if (threadIdx.x == 0) node(tile).post(total, tag);

    // With a thread for each tile, reading all the leaves saves the wait for the nodes above them. Otherwise each level
    // gets a warp, and the first takes those that this tile completes, since each builds on the one below.
    const bool is_flat = this->is_flat();
    const u32 groups = is_flat ? div_ceil(tile, WARP_SIZE) : div_ceil(bit_width(tile), DIGIT);
    const u32 completed = is_flat ? 0 : (__ffs(~tile) - 1) / DIGIT;
#pragma unroll 1
    for (u32 group = is_flat ? warp_index() : 0, level_start = 0, turn = group; group < groups; group++) {
      const u32 end = is_flat ? tile : tile >> DIGIT * group;
      const u32 first = is_flat ? (groups - 1 - group) * WARP_SIZE : end / WARP_SIZE * WARP_SIZE;
      const u32 next_level = level_start + (tiles_ >> DIGIT * group);
      if (warp_index() == (group < completed ? 0 : turn)) {
        T nodes = identity;
        const u32 mine = first + lane_index(), needed = is_flat ? earliest : earliest >> DIGIT * group;
        if (needed <= mine && mine < end) nodes = node(level_start + mine).await(tag);
        nodes = warp_reduce(nodes, op);
        if (lane_index() == 0) {
          storage_.groups[group] = nodes;
          if (group < completed) node(next_level + end / WARP_SIZE).post(total = op(nodes, total), tag);
        }
      }
      if (is_flat) break;
      level_start = next_level;
      turn = (turn + 1) * WARP_SIZE < blockDim.x ? turn + 1 : 0;
    }
    __syncthreads();

    T before = identity;
#pragma unroll 1
    for (u32 group = 0; group < groups; group++) before = op(storage_.groups[group], before);
    return before;
  }

 private:
  WARPKIT_FN bool is_flat() const { return tiles_ <= blockDim.x; }
  WARPKIT_FN Mailbox<T> node(u32 index) const { return {state_ + TILE_STATE_HEADER, index}; }

  WARPKIT_FN void take_ticket() const {
    if (threadIdx.x != blockDim.x - 1) return;
    const u64 ticket = storage_.ticket = Atomic<u64>(state_).fetch_add(1);
    if (u32(ticket) == gridDim.x - 1) prepare_next_launch(ticket >> 32);
  }

  // Run by whoever draws the last ticket.
  WARPKIT_FN void prepare_next_launch(u32 launch) const {
    Atomic<u64>(state_).store(u64(launch + 1) << 32);
    u64 used = 0;
#pragma unroll 1
    for (u32 nodes = tiles_; nodes > 0; nodes = is_flat() ? 0 : nodes / WARP_SIZE)
      used += u64(nodes) * Mailbox<T>::WORDS;
    const Atomic<u64> most_used(state_ + 1);
    most_used.fetch_max(used);
    if ((launch + 1) % SWEEP_PERIOD == 0) {
#pragma unroll 1
      for (u64 stale = most_used.load(); stale > used; stale--)
        Mailbox<u32>(state_ + TILE_STATE_HEADER + stale - 1, 0).clear();
    }
  }

  u64* state_;
  u32 tiles_;
  bool resident_;
  Storage& storage_;
};

}  // namespace warpkit::detail
