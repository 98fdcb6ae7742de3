// What a request keeps of a row, in a few numbers from which each token's probability follows.
#pragma once
#include <warpkit/device/sampling/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct Cut {
  u64 last;   // No token with a lesser packed key is kept.
  u64 total;  // Their weight, or 0 if the row has no token. With a temperature alone, it is the chunks' weight.
  f32 best;
  f32 scale;
  f32 max_gap;

  WARPKIT_FN f32 probability(f32 logit, u32 token) const {
    const f32 gap = logit_gap(best, logit, scale), least = logit_of(last);
    const bool is_kept = total && gap <= max_gap && (logit > least || (logit == least && token <= token_of(last)));
    return is_kept ? __fmul_rn(f32(weight_at(gap)), __fdiv_rn(1, f32(total))) : 0;
  }

  // Of a token that is kept.
  WARPKIT_FN f32 log_probability(f32 logit) const {
    constexpr f32 LN_2 = 0.69314718f;
    return -logit_gap(best, logit, scale) * (OCTAVES * LN_2) - logf(f32(total) / (1u << WEIGHT_BITS));
  }
};

}  // namespace warpkit::detail
