// What a routing reads and writes, and its options.
#pragma once
#include <warpkit/device/moe/lane_experts.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 LOGITS_F32 = 0;
WARPKIT_MIRROR constexpr u32 LOGITS_BF16 = 1;
WARPKIT_MIRROR constexpr u32 LOGITS_F16 = 2;

WARPKIT_MIRROR struct RouteArguments {
  const void* logits;
  const f32* bias;         // Or null.
  const u32* live_tokens;  // Or null.
  f32* weights;
  u32* experts;
  u64 tokens;
  u64 row_bytes;  // From one token to the next.
  ExpertLayout layout;
  u32 format;  // Of the logits.
  u32 k;
  u32 kept_groups;     // Fewer than the groups, unless there is only one.
  u32 ranks_by_pair;   // Whether a group counts as the sum of its best two, and not as its best.
  u32 ranks_by_logit;  // Whether logits order the experts as scores would, but without rounding.
  u32 sigmoid;
  u32 sums_row;  // Whether softmax's denominator matters.
  u32 renormalizes;
  f32 scale;
};

// The expert of a token that is padding.
constexpr u32 NO_EXPERT = ~0u;

// Calls `work(a)`. The options that most models have get copies of it with those as constants, since a token's time is
// short enough for the branches on them to count.
template <class Work>
WARPKIT_FN void with_constant_options(RouteArguments a, Work work) {
  if (a.renormalizes && !a.sigmoid && a.ranks_by_logit && a.layout.groups == 1) {
    a.renormalizes = a.ranks_by_logit = a.layout.groups = 1, a.layout.log_lanes = 5;
    a.sigmoid = a.sums_row = 0, a.bias = nullptr;
    work(a);
  } else if (a.renormalizes && a.sigmoid && a.bias && a.layout.groups == 1) {
    a.renormalizes = a.sigmoid = a.layout.groups = 1, a.layout.log_lanes = 5;
    a.ranks_by_logit = a.sums_row = 0;
    work(a);
  } else if (a.renormalizes && a.sigmoid && a.bias && a.layout.groups == 8) {
    a.renormalizes = a.sigmoid = 1, a.layout.groups = 8, a.layout.log_lanes = 2;
    a.ranks_by_logit = a.sums_row = 0;
    work(a);
  } else {
    work(a);
  }
}

}  // namespace warpkit::detail
