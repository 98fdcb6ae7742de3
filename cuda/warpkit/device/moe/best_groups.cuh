// Keeps the best groups of experts, as DeepSeek-V2 and V3 do. The smaller index wins a tie.
#pragma once
#include <warpkit/device/moe/routing.cuh>

namespace warpkit::detail {

struct BestTwo {
  f32 best;
  f32 second;  // A NaN for none. If the best is a NaN, this is anything.

  WARPKIT_FN static BestTwo of(f32 merit) { return {merit, __uint_as_float(0x7fffffff)}; }

  WARPKIT_FN static BestTwo join(BestTwo a, BestTwo b) {
    return {max_merit(a.best, b.best), fmaxf(fminf(a.best, b.best), fmaxf(a.second, b.second))};
  }
};

// Whether this lane's group is among the best. The whole warp calls it.
template <u32 N>
WARPKIT_FN bool is_group_kept(const RouteArguments& a, const LaneExperts<N>& merits) {
  if (a.layout.groups == 1) return true;
  const u32 log_lanes = a.layout.log_lanes, lanes = 1 << log_lanes, group = lane_index() >> log_lanes;
  BestTwo two = merits.reduce(BestTwo::of(least_merit()), BestTwo::of, BestTwo::join);
#pragma unroll
  for (u32 distance = 1; distance < WARP_SIZE / 2; distance *= 2) {
    if (distance < lanes) two = BestTwo::join(two, shuffle_xor(two, distance));
  }
  const u32 key = merit_key(a.ranks_by_pair ? two.best + two.second : two.best);

  // A group's lanes share the work of comparing it with every group.
  const u32 own_lanes = ALL_LANES >> (WARP_SIZE - lanes) << (group << log_lanes);
  u32 rank = 0;
  for (u32 first = 0; first < a.layout.groups; first += 2 * lanes) {
#pragma unroll
    for (u32 i = 0; i < 2; i++) {
      const u32 other = first + i * lanes + (lane_index() & (lanes - 1));
      const bool is_better = shuffle(key, other << log_lanes) > key - (other < group);
      rank += __popc(__ballot_sync(ALL_LANES, is_better && other < a.layout.groups) & own_lanes);
    }
  }
  return rank < a.kept_groups;
}

}  // namespace warpkit::detail
