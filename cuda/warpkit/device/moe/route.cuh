// Top-k gating for a mixture of experts, a warp to a token: score the experts, drop those outside the best groups
// (as DeepSeek-V3 does), pick the best k, and weigh them.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/detail/packed_key.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/warp_select.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MAX_EXPERTS = 512;
WARPKIT_MIRROR constexpr u32 ROUTE_WARPS = 4;

WARPKIT_MIRROR struct RouteArguments {
  KeyOrder order;  // Of f32.
  const void* logits;
  const f32* bias;  // Or null.
  f32* weights;
  u32* experts;
  u64 rows;
  u64 stride;
  u32 columns;
  u32 k;
  u32 groups;
  u32 kept_groups;
  u32 ranks_by_pair;   // Whether a group counts as the sum of its best two, and not as its best.
  u32 ranks_by_logit;  // Whether logits order the experts as scores would, but without rounding.
  u32 sigmoid;
  u32 renormalizes;
  f32 scale;
};

// The greatest two of some keys. No float has key 0.
struct BestPair {
  u32 first, second;

  WARPKIT_FN static BestPair join(BestPair x, BestPair y) {
    return {max(x.first, y.first), max(min(x.first, y.first), max(x.second, y.second))};
  }
};

// Gives the experts outside the best groups key 0. Each group has some lanes.
WARPKIT_FN void drop_groups(const RouteArguments& a, u32* keys) {
  const u32 lanes = WARP_SIZE >> bit_width(a.groups - 1), group = lane_index() / lanes, size = a.columns / a.groups;
  const u32 begin = group * size + lane_index() % lanes, end = min((group + 1) * size, a.columns);
  __syncwarp();
  BestPair best = {};
  for (u32 at = begin; at < end; at += lanes) best = BestPair::join(best, {keys[at], 0});
  best = warp_reduce(best, [](BestPair x, BestPair y) { return BestPair::join(x, y); }, lanes);

  const f32 pair = a.order.item<f32>(best.first) + a.order.item<f32>(best.second);
  const u32 key = a.ranks_by_pair ? a.order.key(pair) : best.first;
  u32 rank = 0;
  for (u32 other = 0; other < a.groups; other++)
    rank += pack_key(shuffle(key, other * lanes), ~other) > pack_key(key, ~group);
  if (rank >= a.kept_groups) {
    for (u32 at = begin; at < end; at += lanes) keys[at] = 0;
  }
  __syncwarp();
}

// Gives lane i < k the i-th best expert.
template <u32 ITEMS>
WARPKIT_FN u32 best_expert(const RouteArguments& a, const u32* keys) {
  Array<u64, ITEMS> packed_keys;
#pragma unroll
  for (u32 i = 0, at = lane_index(); i < ITEMS; i++, at += WARP_SIZE)
    packed_keys[i] = at < a.columns ? pack_key(keys[at], ~at) : 0;
  return ~u32(warp_select(packed_keys, a.k));
}

template <class T>
WARPKIT_FN void route(const RouteArguments& a) {
  __shared__ f32 logits_of_warp[ROUTE_WARPS][MAX_EXPERTS];
  __shared__ u32 keys_of_warp[ROUTE_WARPS][MAX_EXPERTS];
  pdl_wait();
  pdl_launch_dependents();
  const u64 row = u64(blockIdx.x) * ROUTE_WARPS + warp_index();
  if (row >= a.rows) return;
  f32* logits = logits_of_warp[warp_index()];
  u32* keys = keys_of_warp[warp_index()];
  const auto for_each_expert = [&](auto visit) {
#pragma unroll 4
    for (u32 at = lane_index(); at < a.columns; at += WARP_SIZE) visit(at);
  };

  // Read the row, and find what softmax divides by.
  u32 greatest = 0;
  for_each_expert([&](u32 at) {
    logits[at] = f32(static_cast<const T*>(a.logits)[row * a.stride + at]);
    greatest = max(greatest, keys[at] = a.order.key(logits[at]));
  });
  f32 peak = 0, total = 0;
  if (!a.sigmoid) {
    peak = a.order.item<f32>(warp_reduce(greatest, Max{}));
    for_each_expert([&](u32 at) { total += expf(logits[at] - peak); });
    total = warp_reduce(total, Sum{});
  }
  const auto score = [&](u32 at) { return a.sigmoid ? 1 / (1 + expf(-logits[at])) : expf(logits[at] - peak) / total; };

  // Choose the groups, and then the experts.
  if (!a.ranks_by_logit)
    for_each_expert([&](u32 at) { keys[at] = a.order.key(score(at) + (a.bias ? a.bias[at] : 0)); });
  if (a.kept_groups < a.groups) drop_groups(a, keys);
  const u32 expert = a.columns <= 64    ? best_expert<2>(a, keys)
                     : a.columns <= 256 ? best_expert<8>(a, keys)
                                        : best_expert<MAX_EXPERTS / WARP_SIZE>(a, keys);

  // Weigh them. Scores that all underflow stay 0.
  __syncwarp();
  f32 weight = lane_index() < a.k ? score(expert) : 0;
  if (a.renormalizes) {
    const f32 chosen = warp_reduce(weight, Sum{});
    if (chosen != 0) weight /= chosen;
  }
  if (lane_index() >= a.k) return;
  a.weights[row * a.k + lane_index()] = weight * a.scale;
  a.experts[row * a.k + lane_index()] = expert;
}

}  // namespace warpkit::detail
