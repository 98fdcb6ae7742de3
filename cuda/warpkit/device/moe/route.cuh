// Top-k gating for a mixture of experts, a warp to a token: score the experts, drop those outside the best groups
// (as DeepSeek-V3 does), pick the best k, and weigh them.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/detail/packed_key.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/moe/warp_select.cuh>

namespace warpkit::detail {

// The narrow kernel selects in registers, and has a lane for each chosen expert. The wide one selects in shared memory.
WARPKIT_MIRROR constexpr u32 NARROW_EXPERTS = 512;
WARPKIT_MIRROR constexpr u32 MAX_EXPERTS = 2048;
WARPKIT_MIRROR constexpr u32 MAX_CHOSEN = 64;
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

// Gives the experts of ranks `lane`, `lane + 32` and so on. The warp keeps the best of every 32 experts. Each round
// takes the best of those, gives it key 0, and looks at its 32 again.
WARPKIT_FN Array<u32, MAX_CHOSEN / WARP_SIZE> best_experts(const RouteArguments& a, u32* keys) {
  const auto hand_to_its_lane = [](auto& items, u32 index, auto value) {
#pragma unroll
    for (u32 i = 0; i < sizeof(items) / sizeof(value); i++) {
      if (index == i * WARP_SIZE + lane_index()) items[i] = value;
    }
  };
  Array<u64, MAX_EXPERTS / WARP_SIZE / WARP_SIZE> maxima = {};
  const auto find_maximum = [&](u32 tile) {
    const u32 at = tile * WARP_SIZE + lane_index();
    hand_to_its_lane(maxima, tile, warp_reduce(at < a.columns ? pack_key(keys[at], ~at) : 0, Max{}));
  };
  for (u32 tile = 0; tile * WARP_SIZE < a.columns; tile++) find_maximum(tile);

  Array<u32, MAX_CHOSEN / WARP_SIZE> experts = {};
  for (u32 rank = 0; rank < a.k; rank++) {
    const u32 expert = ~u32(warp_reduce(thread_reduce(maxima, Max{}), Max{}));
    hand_to_its_lane(experts, rank, expert);
    if (lane_index() == expert % WARP_SIZE) keys[expert] = 0;
    find_maximum(expert / WARP_SIZE);
  }
  return experts;
}

// Writes a token's experts and their weights. A lane has the experts of ranks `lane`, `lane + 32` and so on.
template <u32 N, class Score>
WARPKIT_FN void weigh(const RouteArguments& a, u64 row, const Array<u32, N>& experts, const f32* logits, Score score) {
  constexpr f32 LEAST_NORMAL = 0x1p-126f;
  const f32 minus_infinity = __uint_as_float(0xff800000);
  const auto for_each_chosen = [&](auto visit) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i * WARP_SIZE + lane_index() < a.k) visit(i);
    }
  };
  __syncwarp();
  Array<f32, N> weights = {};
  bool underflows = false;
  for_each_chosen([&](u32 i) { weights[i] = score(experts[i]), underflows |= weights[i] < LEAST_NORMAL; });

  if (a.renormalizes) {
    // Only the scores' ratios matter, so if one underflows, all are computed again on the scale of the best. For that,
    // the sigmoid of x is written as exp(min(x, 0)) / (1 + exp(-|x|)).
    if (__any_sync(ALL_LANES, underflows)) {
      f32 best = minus_infinity;
      for_each_chosen([&](u32 i) { best = Max{}(best, logits[experts[i]]); });
      best = warp_reduce(best, Max{});
      for_each_chosen([&](u32 i) {
        const f32 x = logits[experts[i]];
        if (x == minus_infinity) return;
        weights[i] = a.sigmoid ? expf(fminf(x, 0) - fminf(best, 0)) / (1 + expf(-fabsf(x))) : expf(x - best);
      });
    }
    const f32 total = warp_reduce(thread_reduce(weights, Sum{}), Sum{});
    if (total != 0) for_each_chosen([&](u32 i) { weights[i] /= total; });
  }
  for_each_chosen([&](u32 i) {
    const u64 at = row * a.k + i * WARP_SIZE + lane_index();
    a.weights[at] = weights[i] * a.scale;
    a.experts[at] = experts[i];
  });
}

// Each warp has a logit and a key for each expert in shared memory, which is dynamic if IS_WIDE.
template <class T, bool IS_WIDE>
WARPKIT_FN void route(const RouteArguments& a) {
  pdl_wait();
  pdl_launch_dependents();
  const u64 row = u64(blockIdx.x) * ROUTE_WARPS + warp_index();
  if (row >= a.rows) return;
  f32* logits;
  u32* keys;
  if constexpr (IS_WIDE) {
    logits = dynamic_shared<f32>() + warp_index() * a.columns;
    keys = dynamic_shared<u32>() + (ROUTE_WARPS + warp_index()) * a.columns;
  } else {
    __shared__ f32 logits_of_warp[ROUTE_WARPS][NARROW_EXPERTS];
    __shared__ u32 keys_of_warp[ROUTE_WARPS][NARROW_EXPERTS];
    logits = logits_of_warp[warp_index()], keys = keys_of_warp[warp_index()];
  }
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

  // Choose the groups and then the experts, and weigh those.
  if (!a.ranks_by_logit)
    for_each_expert([&](u32 at) { keys[at] = a.order.key(score(at) + (a.bias ? a.bias[at] : 0)); });
  if (a.kept_groups < a.groups) drop_groups(a, keys);
  if constexpr (IS_WIDE) {
    weigh(a, row, best_experts(a, keys), logits, score);
  } else {
    const u32 expert = a.columns <= 64    ? best_expert<2>(a, keys)
                       : a.columns <= 256 ? best_expert<8>(a, keys)
                                          : best_expert<NARROW_EXPERTS / WARP_SIZE>(a, keys);
    weigh<1>(a, row, {expert}, logits, score);
  }
}

}  // namespace warpkit::detail
