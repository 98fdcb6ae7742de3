// How far one row's draw has come, and the draw in rank order (sampling/rank_order.cuh) as two searches of the CDF.
//
// The first search finds the last token that top-p and min-p keep. A point before the nucleus is surely on a kept
// token, so the second search takes the first such point. An earlier attempt can then have been kept only by that last
// token. Neither search needs the other's answer, so they share their collectives.
#pragma once
#include <warpkit/device/sampling/rank_order.cuh>

namespace warpkit::detail {

struct Search {
  u64 point;
  Located found;
};

WARPKIT_MIRROR constexpr u32 PROGRESS_BYTES = 152;

struct Progress {
  Slot slot;
  RandomStream random;
  u64 low;  // Top-k drops lesser packed keys.
  u64 nucleus, range;
  Array<Search, 2> searches;  // For the last kept token, and for the drawn one.
  u64 drawn, total;           // The result: a packed key or 0, and the weight of the tokens that are kept.
  f32 best;
  bool is_searching;

  WARPKIT_FN f32 gap_of(f32 logit) const { return logit_gap(best, logit, slot.scale); }

  // `total` is the weight that top-k keeps, and `likely` the part of it that min-p keeps.
  WARPKIT_FN void aim(u64 likely, u64 total) {
    nucleus = nucleus_of(total, slot.top_p), range = min(likely, nucleus + (1ull << WEIGHT_BITS));
    searches[0].point = min(nucleus, likely) - 1, searches[1].point = first_point_below(nucleus);
  }

  // Once both searches have ended.
  WARPKIT_FN void draw_by_rank() {
    const Located last = searches[0].found;
    const u64 point = first_point_below(max(nucleus, last.end));
    drawn = point < nucleus ? searches[1].found.key : point < last.end ? last.key : 0, total = last.end;
  }

 private:
  // It is not below the limit if no attempt's is.
  WARPKIT_FN u64 first_point_below(u64 limit) const {
#pragma unroll 1
    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt += WARP_SIZE) {
      const u64 point = random.point(attempt + lane_index(), range);
      if (const u32 hits = __ballot_sync(ALL_LANES, point < limit)) return shuffle(point, __ffs(hits) - 1);
    }
    return ~0ull;
  }
};

static_assert(sizeof(Progress) == PROGRESS_BYTES);

// `Cdf::locate` for any point, and for any numbers from the other ranks. Its index is below `count`.
WARPKIT_FN Interval locate_safely(const Cdf& cdf, u32 count, u64 point) {
  const Interval interval = point < cdf.total ? cdf.locate(point) : Interval{};
  return interval.index < count ? interval : Interval{};
}

}  // namespace warpkit::detail
