// Cuts a block's share of a merge into tiles, by merge path (Green, McColl and Bader, "GPU Merge Path").
//
// A search of the whole runs costs several trips to DRAM for bytes that nothing else uses. So a block has several
// tiles, and searches that way only for the two ends of its share. The searches between those read what it soon loads
// anyway.
#pragma once
#include <warpkit/detail/search.cuh>

namespace warpkit::detail {

// The most tiles for a block.
WARPKIT_MIRROR constexpr u32 MERGE_MOST_TILES = 8;

// The items of two runs that make `count` consecutive results, which start at `x + y`.
struct MergeTile {
  u64 x, y;
  u32 x_count, count;
};

// How many of the first `taken` results come from x. The whole warp calls it.
template <class Run, class Before>
WARPKIT_FN u64 warp_merge_path(Run x, u64 x_count, Run y, u64 y_count, u64 taken, Before before) {
  return warp_partition_point(taken - min(taken, y_count), min(taken, x_count),
                              [&](u64 i) { return !before(y[taken - 1 - i], x[i]); });
}

// Calls `visit(tile)` for the results `begin` to `end` of the stable merge of x and y, TILE at a time. The whole block,
// of two warps or more, calls it once. The tiles lie within the runs even if those are not sorted.
template <u32 TILE, class Run, class Before, class Visit>
WARPKIT_FN void for_each_merge_tile(Run x, u64 x_count, Run y, u64 y_count, u64 begin, u64 end, Before before,
                                    Visit visit) {
  __shared__ u64 ends[2];
  __shared__ u32 splits[MERGE_MOST_TILES];
  if (warp_index() < 2) {
    const u64 split = warp_merge_path(x, x_count, y, y_count, warp_index() ? end : begin, before);
    if (lane_index() == 0) ends[warp_index()] = split;
  }
  __syncthreads();

  const u64 x_begin = ends[0], y_begin = begin - x_begin;
  const u32 count = end - begin, from_x = min(max(ends[1], x_begin) - x_begin, u64(count));
  for (u32 tile = warp_index(); tile * TILE < count; tile += blockDim.x / WARP_SIZE) {
    const u32 taken = min((tile + 1) * TILE, count);
    const u32 split = warp_merge_path(x + x_begin, from_x, y + y_begin, count - from_x, taken, before);
    if (lane_index() == 0) splits[tile] = split;
  }
  __syncthreads();

#pragma unroll 1
  for (u32 done = 0, x_done = 0; done < count; done += TILE) {
    const u32 size = min(count - done, TILE), x_size = min(max(splits[done / TILE], x_done) - x_done, size);
    visit(MergeTile{x_begin + x_done, y_begin + (done - x_done), x_size, size});
    x_done += x_size;
  }
}

}  // namespace warpkit::detail
