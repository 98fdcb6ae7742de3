// Aligns up to 32 routes, as a token or two have, by comparing all pairs. Every warp holds all the routes, a lane for
// each, so the warps share nothing: the first places the routes, and the others write the experts' offsets.
#pragma once
#include <warpkit/detail/early_prefetch.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/moe/alignment.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

// Called by warp number `warp` of `warps`, at least two. The first must see the results padded from the start.
WARPKIT_FN void align_by_pairs(const AlignArguments& a, u32 expert, u32 warp, u32 warps) {
  constexpr u32 BATCH = 8;
  const u32 route = lane_index();
  u32 wanted = warp == 0 ? expert : (warp - 1) * WARP_SIZE + lane_index();
#pragma unroll 1
  do {
    // The routes of this lane's expert, and those of the experts before the one whose run it looks for.
    u32 same = 0, before = 0, first = 0;
#pragma unroll 1
    do {
      u32 same_bits = 0, before_bits = 0;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        const u32 theirs = shuffle(expert, first + i);
        same_bits |= theirs == expert ? 1 << i : 0, before_bits |= theirs < wanted ? 1 << i : 0;
      }
      same |= same_bits << first, before |= before_bits << first;
    } while ((first += BATCH) < a.routes);
    const u32 rank = __popc(same & lanes_before());
    const u32 first_block = __popc(before & __ballot_sync(ALL_LANES, a.whole_blocks(rank) * a.block_size == rank));
    if (warp == 0) {
      if (expert != DROPPED) {
        a.place(route, expert, first_block, rank);
      } else if (route < a.routes) {
        a.places[route] = DROPPED;
      }
      return;
    }
    if (wanted <= a.experts) a.write_offset(wanted, first_block);
    wanted += (warps - 1) * WARP_SIZE;
  } while (wanted - lane_index() <= a.experts);
}

// Each warp is a block, so that it has a scheduler to itself.
WARPKIT_FN void align_in_warps(const AlignArguments& a) {
  if (lane_index() < a.routes) prefetch_early(static_cast<const u32*>(a.ids) + (lane_index() << a.wide_ids));
  pdl_wait();
  pdl_launch_dependents();
  const SplitIndex id = a.id(lane_index(), a.routes);
  if (blockIdx.x == 0) a.pad_from(0, lane_index(), WARP_SIZE);
  __syncwarp();
  align_by_pairs(a, a.local_expert(id), blockIdx.x, gridDim.x);
}

}  // namespace warpkit::detail
