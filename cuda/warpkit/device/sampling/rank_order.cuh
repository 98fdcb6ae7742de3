// The draw in rank order: inverse transform sampling with rejection, over the tokens laid end to end, best first.
//
// Top-p keeps the tokens that start before the nucleus. Where the last of them ends is costly to learn, so a point is
// drawn from a range that surely covers it, and drawn again if it lands on a token that is not kept.
//
// A CDF has its `total` weight, the `likely` part of it that min-p keeps, and `locate(point, limit)`. This file has
// that of a few sorted tokens, and row_cdf.cuh that of a whole row.
#pragma once
#include <warpkit/device/sampling/cdf.cuh>
#include <warpkit/device/sampling/storage.cuh>
#include <warpkit/device/sampling/tile.cuh>

namespace warpkit::detail {

// A token and its interval of the CDF.
struct Located {
  u64 key, begin, end;
};

// The first `count` of `SampleStorage::sorted()`, for one warp.
class SortedCdf {
  Cdf cdf_;

  WARPKIT_FN static u64* ends() { return Candidates<u64>::workspace(); }

 public:
  u64 total, likely;

  // The whole block calls this first. It ends in a barrier.
  WARPKIT_FN static void lay_out(u32 count, f32 best, SampleStorage& storage) {
    const auto gap = [&](u32 rank) {
      return logit_gap(best, logit_of(SampleStorage::sorted()[rank]), storage.slot.scale);
    };
    Cdf::lay_out(ends(), count, [&](u32 rank) {
      const f32 max_gap = storage.slot.max_gap;
      if (gap(rank) <= max_gap && (rank + 1 == count || gap(rank + 1) > max_gap)) storage.last_likely = rank;
      return weight_at(gap(rank));
    });
    __syncthreads();
  }

  WARPKIT_FN SortedCdf(u32 count, const SampleStorage& storage)
      : cdf_(ends(), count), total(cdf_.total), likely(cdf_.end_of(storage.last_likely)) {}

  WARPKIT_FN Located locate(u64 point, u64) const {
    const auto [rank, begin, end] = cdf_.locate(point);
    return {SampleStorage::sorted()[rank], begin, end};
  }
};

// The token that the slot draws or, if it `finds_cut`, the last one that starts before the nucleus. Then the key is 0
// if that cuts off nothing likely, and `end` is in any case the weight that is kept.
template <class RankedCdf>
WARPKIT_FN Located pick_by_rank(RankedCdf& cdf, const RandomStream& random, u64 nucleus, bool finds_cut) {
  if (finds_cut && nucleus >= cdf.likely) return {0, 0, cdf.likely};
  const u64 range = min(cdf.likely, nucleus + (1ull << WEIGHT_BITS));
#pragma unroll 1
  for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
    const Located token = cdf.locate(finds_cut ? nucleus - 1 : random.point(attempt, range), nucleus);
    if (token.begin < nucleus) return token;
  }
  return {};
}

}  // namespace warpkit::detail
