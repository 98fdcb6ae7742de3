// Ranks that depend on a segment's length, as quantiles do.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 RANKS_PER_LAUNCH = 8;

// Stands for fraction * (length - 1), rounded, plus an offset. Ranks count from 0.
WARPKIT_MIRROR struct RankFormula {
  f64 fraction;
  i64 offset;
  u32 rounds_up;

  // It is `length` or more if the segment has no such rank.
  WARPKIT_FN u64 of(u64 length) const {
    const f64 exact = fraction * f64(length - 1);
    return length ? u64(rounds_up ? ceil(exact) : exact) + offset : 0;
  }
};

// Results `first` to `first + count` of each segment. With a count of 0, the results are instead the best k.
WARPKIT_MIRROR struct Ranks {
  RankFormula formulas[RANKS_PER_LAUNCH];
  u32 first;
  u32 count;

  // Where a segment's job `which` has to search to, given the k of a top-k. Past the length, there is no such rank.
  WARPKIT_FN u32 depth(u32 which, u32 length, u32 k) const {
    return count ? min(formulas[which].of(length), u64(length)) + 1 : min(length, k);
  }
};

}  // namespace warpkit::detail
