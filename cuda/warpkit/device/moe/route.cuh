// Top-k gating for a mixture of experts, a warp to a token.
//
//   1. Each lane reads its experts' logits (lane_experts.cuh). An expert's merit is its logit, or its score and bias.
//   2. The lanes of the groups that are not among the best drop out (best_groups.cuh).
//   3. The warp selects the best k (select_in_registers.cuh, select_in_shared.cuh).
//   4. Lane r looks up the logit of the r-th best, and weighs it.
//
// The options and the logits' type are data, so there is a kernel only for each number of experts in a lane.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/detail/early_prefetch.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/moe/best_groups.cuh>
#include <warpkit/device/moe/select_in_registers.cuh>
#include <warpkit/device/moe/select_in_shared.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ROUTE_WARPS = 4;

// Like `quick_exp`, it flushes what underflows to zero.
WARPKIT_FN f32 quick_reciprocal(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

// Routes one token with a warp. The constructor can run ahead of `pdl_wait`.
template <u32 N>
class TokenRouter {
  // A lane has the chosen experts of ranks `lane`, `lane + 32` and so on.
  static constexpr u32 RANKS = N == DYNAMIC ? MAX_CHOSEN / WARP_SIZE : 1;
  template <class T>
  using Ranked = Array<T, RANKS>;

 public:
  // In shared memory, so that a lane can look up any expert. It is not used if N is DYNAMIC.
  struct Storage {
    alignas(16) f32 logits[N == DYNAMIC ? 4 : N * WARP_SIZE], merits[N == DYNAMIC ? 4 : N * WARP_SIZE];
  };

  WARPKIT_FN TokenRouter(const RouteArguments& a, u64 token, Storage* storage)
      : a_(a),
        mine_(a.layout),
        token_(token),
        row_(static_cast<const u8*>(a.logits) + token * a.row_bytes +
             (mine_.first() << (a.format == LOGITS_F32 ? 2 : 1))),
        storage_(storage) {
    prefetch_early(row_);
  }

  // Writes the token's routes, and calls `also(route, expert)` for each.
  template <class Also>
  WARPKIT_FN void run(Also also) {
    // Every load is under way before any is used.
    const auto bias = mine_.read(a_.bias + mine_.first(), a_.bias != nullptr);
    const u32 live_tokens = a_.live_tokens ? *a_.live_tokens : 0;
    read_logits();

    if (!a_.sigmoid) peak_ = greatest_value();
    if (a_.sums_row) sum_row();
    if (!a_.ranks_by_logit) {
      if (a_.sigmoid) {
        mine_.map([&](f32 logit, u32 i) { return sigmoid_score(logit) + bias[i]; });
      } else {
        // A plain sum might be fused with the score's product for only some experts, which would break their ties.
        mine_.map([&](f32 logit, u32 i) { return __fadd_rn(softmax_score(logit), bias[i]); });
      }
      mine_.pad();
      if constexpr (N != DYNAMIC) mine_.write(storage_->merits), __syncwarp();
    }

    Ranked<u32> experts;
    Ranked<f32> weights;
    choose(experts, weights);

    const bool is_live = !a_.live_tokens || token_ < live_tokens;
    for_each_rank([&](u32 i, bool is_chosen) {
      if (!is_chosen) return;
      const u64 route = token_ * a_.k + (i * WARP_SIZE + lane_index());
      const u32 expert = is_live ? experts[i] : NO_EXPERT;
      also(route, expert);
      a_.experts[route] = expert;
      a_.weights[route] = is_live ? weights[i] * a_.scale : 0;
    });
  }

 private:
  const RouteArguments& a_;
  LaneExperts<N> mine_;
  const u64 token_;
  const void* const row_;  // From this lane's first expert on.
  Storage* const storage_;
  f32 peak_ = 0, inverse_total_ = 1;  // A softmax score is exp(logit - peak_) * inverse_total_.

  WARPKIT_FN f32 widen(u16 bits) const {
    const f32 brain = f32(bit_cast<bf16>(bits)), half = f32(bit_cast<f16>(bits));
    return a_.format == LOGITS_BF16 ? brain : half;
  }

  WARPKIT_FN void read_logits() {
    if (a_.format == LOGITS_F32) {
      const auto logits = mine_.read(static_cast<const f32*>(row_));
      mine_.map([&](f32, u32 i) { return logits[i]; });
    } else {
      const auto bits = mine_.read(static_cast<const u16*>(row_));
      mine_.map([&](f32, u32 i) { return widen(bits[i]); });
    }
    mine_.pad();
    if constexpr (N != DYNAMIC) mine_.write(storage_->logits), __syncwarp();
  }

  WARPKIT_FN f32 logit_of(u32 expert) const {
    if (N != DYNAMIC) return storage_->logits[expert];
    return a_.format == LOGITS_F32 ? static_cast<const f32*>(row_)[expert]
                                   : widen(static_cast<const u16*>(row_)[expert]);
  }

  WARPKIT_FN static f32 sigmoid_score(f32 logit) { return quick_reciprocal(1 + quick_exp(-logit)); }
  WARPKIT_FN f32 softmax_score(f32 logit) const { return quick_exp(logit - peak_) * inverse_total_; }

  WARPKIT_FN f32 score(f32 logit) const { return a_.sigmoid ? sigmoid_score(logit) : softmax_score(logit); }

  WARPKIT_FN f32 greatest_value() const {
    return warp_max_merit(mine_.reduce(least_merit(), [](f32 x) { return x; }, max_merit));
  }

  WARPKIT_FN void sum_row() {
    const f32 total = mine_.reduce(0.f, [&](f32 logit) { return quick_exp(logit - peak_); }, Sum{});
    inverse_total_ = quick_reciprocal(warp_reduce(total, Sum{}));
  }

  // Steps 2 to 4.
  WARPKIT_FN void choose(Ranked<u32>& experts, Ranked<f32>& weights) {
    if constexpr (N == DYNAMIC) {
      const bool is_kept = is_group_kept(a_, mine_);
      mine_.map([&](f32 merit, u32) { return __uint_as_float(is_kept ? merit_key(merit) : 0); });
      experts = select_in_shared<ROUTE_WARPS>(reinterpret_cast<u32*>(mine_.values), a_.layout.experts, a_.k);
      Ranked<f32> logits;
      for_each_rank([&](u32 i, bool is_chosen) { logits[i] = logit_of(is_chosen ? experts[i] : 0); });
      weights = weigh(logits);
    } else {
      // How far below the best merit the k-th may be for the quick way. Scores lie between 0 and 1, before a bias.
      constexpr f32 LOGIT_DEPTH = 32, SCORE_DEPTH = 1.25f;
      const f32 best = a_.ranks_by_logit && !a_.sigmoid ? peak_ : greatest_value();
      RegisterSelect<N> select(mine_, is_group_kept(a_, mine_), a_.k);
      experts[0] = select.guess(best, a_.ranks_by_logit ? 1 / LOGIT_DEPTH : 1 / SCORE_DEPTH);
      const f32 logit = logit_of(experts[0]);
      // The weights need not wait for the check.
      const bool is_right = select.is_right(a_.ranks_by_logit ? logit : storage_->merits[experts[0]]);
      weights = weigh({logit});
      if (__builtin_expect(is_right, true)) return;
      experts[0] = select.select_exactly();
      weights = weigh({logit_of(experts[0])});
    }
  }

  // Calls `visit(i, whether it is among the first k)` for each of this lane's ranks.
  template <class Visit>
  WARPKIT_FN void for_each_rank(Visit visit) const {
#pragma unroll
    for (u32 i = 0; i < RANKS; i++) visit(i, i * WARP_SIZE + lane_index() < a_.k);
  }

  // The sum of the chosen experts' numbers, in their lanes. The others' must be 0.
  WARPKIT_FN f32 sum_chosen(const Ranked<f32>& numbers) const {
    const f32 sum = warp_reduce(thread_reduce(numbers, Sum{}), Sum{}, 8);
    if (a_.k <= 8) return sum;
    const f32 half = sum + shuffle_xor(sum, 8);
    return half + shuffle_xor(half, 16);
  }

  WARPKIT_FN Ranked<f32> weigh(const Ranked<f32>& logits) const {
    // Below this, a quick score has lost precision.
    constexpr f32 TINY = 0x1p-40f;
    Ranked<f32> weights;
    bool is_tiny = false;
    for_each_rank([&](u32 i, bool is_chosen) {
      weights[i] = is_chosen ? score(logits[i]) : 0;
      is_tiny |= is_chosen & (weights[i] < TINY);
    });
    f32 total = a_.renormalizes ? sum_chosen(weights) : 1;
    if (__builtin_expect(__any_sync(ALL_LANES, is_tiny), false)) {
      // If only their ratios matter, the scores are put on the scale of the best, so that they cannot all underflow.
      // For that, the sigmoid of x is written as exp(min(x, 0)) / (1 + exp(-|x|)).
      f32 best = least_merit();
      for_each_rank([&](u32 i, bool is_chosen) { best = is_chosen ? max_merit(best, logits[i]) : best; });
      best = a_.renormalizes ? warp_max_merit(best) : peak_;
      for_each_rank([&](u32 i, bool is_chosen) {
        const f32 x = logits[i], power = expf(a_.sigmoid ? fminf(x, 0) - fminf(best, 0) : x - best);
        if (is_chosen && x > least_merit())
          weights[i] = power * (a_.sigmoid ? quick_reciprocal(1 + quick_exp(-fabsf(x))) : inverse_total_);
      });
      if (a_.renormalizes) total = sum_chosen(weights);
    }
    const f32 inverse = total == 0 ? 0 : quick_reciprocal(total);
    for_each_rank([&](u32 i, bool) { weights[i] *= inverse; });
    return weights;
  }
};

// Waits for the kernel ahead, and routes a token with this warp, which is one of the block's first WARPS. It calls
// `also(route, expert)` for each route.
template <u32 N, u32 WARPS, class Also>
WARPKIT_FN void route_token(const RouteArguments& a, u64 token, Also also) {
  using Storage = typename TokenRouter<N>::Storage;
  const auto work = [&](const RouteArguments& a, Storage* storage) {
    TokenRouter<N> router(a, token, storage);
    pdl_wait();
    pdl_launch_dependents();
    router.run(also);
  };
  if constexpr (N == DYNAMIC) {
    work(a, nullptr);
  } else {
    __shared__ Storage storage[WARPS];
    with_constant_options(a, [&](const RouteArguments& a) { work(a, storage + warp_index()); });
  }
}

template <u32 N>
WARPKIT_FN void route(const RouteArguments& a) {
  const u64 first = u64(blockIdx.x) * ROUTE_WARPS;
  if (first + uniform_warp_index() < a.tokens) route_token<N, ROUTE_WARPS>(a, first + warp_index(), [](u64, u32) {});
}

}  // namespace warpkit::detail
