// What an alignment reads and writes: routes in the order of their experts, with each expert's run padded to whole
// blocks of rows. It is the layout of vLLM's `moe_align_block_size`.
#pragma once
#include <warpkit/core/vector.cuh>
#include <warpkit/device/moe/split_index.cuh>

namespace warpkit::detail {

// The expert and the place of a route that is dropped, and the expert of a block that is not used.
constexpr u32 DROPPED = ~0u;

WARPKIT_MIRROR struct AlignArguments {
  const void* ids;  // Each route's expert.
  const void* expert_map;
  u32* sorted;
  u32* block_experts;
  u32* offsets;
  u32* total;
  u32* places;
  u32* tile_counts;  // A row of counts for each tile, or null.
  u32 wide_ids;
  u32 wide_map;
  u32 map_length;  // Or 0 for no map.
  u32 routes;
  u32 tile_routes;
  u32 experts;
  u32 capacity;
  u32 block_size;
  u32 multiplier;  // These two divide a number below 2^31 by the block size.
  u32 shift;

  WARPKIT_FN u32 whole_blocks(u32 rows) const { return u64(rows) * multiplier >> shift; }

  WARPKIT_FN SplitIndex id(u32 route, u32 end) const { return SplitIndex::load(ids, wide_ids, route, route < end); }

  WARPKIT_FN u32 local_expert(SplitIndex id) const {
    if (map_length) id = SplitIndex::load(expert_map, wide_map, id.low, id.value() < map_length);
    return id.value() < experts ? id.low : DROPPED;
  }

  // Records the route that is number `rank` of its expert's, whose run starts at `first_block`.
  WARPKIT_FN void place(u32 route, u32 expert, u32 first_block, u32 rank) const {
    const u32 at = first_block * block_size + rank, block = whole_blocks(rank);
    sorted[at] = route;
    if (block * block_size == rank) block_experts[first_block + block] = expert;
    places[route] = at;
  }

  // The experts are followed by one that has no routes, and so starts at the total.
  WARPKIT_FN void write_offset(u32 expert, u32 first_block) const {
    offsets[expert] = first_block * block_size;
    if (expert == experts) *total = first_block * block_size;
  }

  // Marks the blocks from `first_block` on as not used. It is called by thread number `thread` of `threads`. Few
  // threads need their loops unrolled.
  template <u32 UNROLL = 1>
  WARPKIT_FN void pad_from(u32 first_block, u32 thread, u32 threads) const {
    u32* const words = sorted + first_block * block_size;
    const u32 count = capacity - first_block * block_size, head = min(items_until_aligned(words), count);
    const u32 vectors = (count - head) / 4, tail = head + vectors * 4;
    const auto share = [&](u32 first, u32 end, auto write) {
#pragma unroll 1
      for (first += thread; first < end; first += UNROLL * threads) {
#pragma unroll
        for (u32 i = 0, at = first; i < UNROLL; i++, at += threads) {
          if (at < end) write(at);
        }
      }
    };
    share(0, vectors, [&](u32 i) { store_aligned<4>(words + head + 4 * i, {routes, routes, routes, routes}); });
    if (thread < head) words[thread] = routes;
    if (thread < count - tail) words[tail + thread] = routes;
    share(first_block, whole_blocks(capacity), [&](u32 block) { block_experts[block] = DROPPED; });
  }
};

}  // namespace warpkit::detail
