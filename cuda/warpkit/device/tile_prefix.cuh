// What comes before a tile, in one pass and with the same bits on every run.
//
// Tiles publish their totals as the leaves of a tree with 32 children to a node, and the last tile under a node
// publishes that node. A tile's prefix is at most 31 nodes from each level, always combined in the same order, so
// nothing ripples from tile to tile. Blocks draw their tiles from a counter, so a tile only waits for blocks that run.
//
// The state starts as zeros and needs no clearing between launches: every word carries the tag of the launch that
// wrote it. It is a counter, a high-water mark, and a u64 for each four bytes of each node.
#pragma once
#include <warpkit/core/atomic.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 TILE_STATE_HEADER = 16;  // Words.

template <class T>
class TilePrefix {
  static constexpr u32 WORDS = (sizeof(T) + 3) / 4, DIGIT = 5, MAX_LEVELS = 7;
  // Tags come round after 2^31 launches. Sweeping twice as often leaves no word that old.
  static constexpr u32 TAGGED = 1u << 31, SWEEP_PERIOD = 1u << 30;

 public:
  struct Storage {
    u64 ticket;
    Uninitialized<T, MAX_LEVELS> levels;
  };

  // The first `tiles` of the grid's blocks get work. Every block must `draw`.
  WARPKIT_FN TilePrefix(void* state, u32 tiles, Storage& storage)
      : state_(static_cast<u64*>(state)), tiles_(tiles), storage_(storage) {}

  // This block's tile. The whole block calls it. If all blocks are `resident` there is no need to wait for the
  // counter, and a barrier must come before `exclusive`.
  WARPKIT_FN u32 draw(bool resident) const {
    if (gridDim.x == 1) return 0;
    if (threadIdx.x == blockDim.x - 1) {
      const u64 ticket = storage_.ticket = Atomic<u64>(state_).fetch_add(1);
      if (u32(ticket) == gridDim.x - 1) prepare_next_launch(ticket >> 32);
    }
    if (resident) return blockIdx.x;
    __syncthreads();
    return u32(storage_.ticket);
  }

  // Publishes this tile's total, and combines those of the tiles before it. The whole block calls it, in whole warps.
  template <class Op>
  WARPKIT_FN T exclusive(u32 tile, T total, Op op, T identity) const {
    if (gridDim.x == 1) return identity;
    if (threadIdx.x == 0) publish(tile, total);

    // A warp to a level. The first takes those that this tile completes, since each builds on the one below.
    const u32 levels = div_ceil(bit_width(tile), DIGIT), completed = (__ffs(~tile) - 1) / DIGIT;
    u32 first_node = 0;
#pragma unroll 1
    for (u32 level = 0, turn = 0; level < levels; level++) {
      const u32 node = tile >> DIGIT * level, next_level = first_node + (tiles_ >> DIGIT * level);
      if (warp_index() == (level < completed ? 0 : turn)) {
        const T sibling = lane_index() < node % 32 ? await(first_node + node / 32 * 32 + lane_index()) : identity;
        const T siblings = warp_reduce(sibling, op);
        if (lane_index() == 0) {
          storage_.levels[level] = siblings;
          if (level < completed) publish(next_level + node / 32, total = op(siblings, total));
        }
      }
      first_node = next_level;
      turn = (turn + 1) * WARP_SIZE < blockDim.x ? turn + 1 : 0;
    }
    __syncthreads();

    T before = identity;
#pragma unroll 1
    for (u32 level = 0; level < levels; level++) before = op(storage_.levels[level], before);
    return before;
  }

 private:
  WARPKIT_FN u32 tag() const { return storage_.ticket >> 32 | TAGGED; }
  WARPKIT_FN Atomic<u64> word(u64 index) const { return Atomic<u64>(state_ + TILE_STATE_HEADER + index); }

  WARPKIT_FN void publish(u32 node, T value) const {
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) word(u64(node) * WORDS + i).store(u64(tag()) << 32 | words[i]);
  }

  WARPKIT_FN T await(u32 node) const {
    const u32 expected = tag();
    u32 words[WORDS];
    for (bool ready = false; !ready;) {
      ready = true;
#pragma unroll
      for (u32 i = 0; i < WORDS; i++) {
        const u64 seen = word(u64(node) * WORDS + i).load();
        ready &= seen >> 32 == expected;
        words[i] = u32(seen);
      }
    }
    Uninitialized<T> value;
    memcpy(value.bytes, words, sizeof(T));
    return value[0];
  }

  // Run by whoever draws the last ticket.
  WARPKIT_FN void prepare_next_launch(u32 launch) const {
    Atomic<u64>(state_).store(u64(launch + 1) << 32);
    u64 used = 0;
#pragma unroll 1
    for (u32 nodes = tiles_; nodes > 0; nodes /= 32) used += u64(nodes) * WORDS;
    const Atomic<u64> most_used(state_ + 1);
    most_used.fetch_max(used);
    if ((launch + 1) % SWEEP_PERIOD == 0) {
#pragma unroll 1
      for (u64 stale = most_used.load(); stale > used; stale--) word(stale - 1).store(0);
    }
  }

  u64* state_;
  u32 tiles_;
  Storage& storage_;
};

}  // namespace warpkit::detail
