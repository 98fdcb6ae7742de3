// The arithmetic of sampling. Weights are integers, and come from operations that IEEE 754 defines to the bit. So
// their sums depend on no order of addition, and every card, every policy and the CPU reference pick the same token.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// The best token's weight is 2^WEIGHT_BITS. A token that would have half of 1, or less, has none.
WARPKIT_MIRROR constexpr u32 WEIGHT_BITS = 31;

// A token's gap is how far its logit lies below the best, scaled so that this many halvings of the probability make a
// gap of 1, where the weight is 0.
WARPKIT_MIRROR constexpr u32 OCTAVES = WEIGHT_BITS + 1;

// In rank order, each attempt succeeds at least half the time.
WARPKIT_MIRROR constexpr u32 DRAW_ATTEMPTS = 128;

// In index order, so many attempts are made before the draw is left to rank order.
WARPKIT_MIRROR constexpr u32 INDEX_ATTEMPTS = 32;

// In place of a top-k: there is none, and the draw is in index order.
WARPKIT_MIRROR constexpr u32 BY_INDEX = 0xffffffff;

// A top-k of up to this many needs no second pass, whatever the row's length.
WARPKIT_MIRROR constexpr u32 SINGLE_PASS_TOP_K = 256;

constexpr u32 NO_TOKEN = ~0u;

// A request's options and progress.
WARPKIT_MIRROR struct Slot {
  u64 seed;
  u64 position;
  f32 scale;  // From a difference of logits to a gap.
  f32 top_p;
  f32 max_gap;  // What min-p keeps.
  u32 top_k;    // Or 0 to keep every token, or BY_INDEX.

  WARPKIT_FN bool is_single_pass() const {
    return top_k == BY_INDEX ? top_p == 1 && max_gap >= 1 : top_k - 1 < SINGLE_PASS_TOP_K;
  }
};

WARPKIT_FN f32 minus_infinity() { return __uint_as_float(0xff800000); }

// Adding this leaves a float's nearest whole number in its low bits.
constexpr f32 ROUNDER = 0x1.8p23f;

// How far a token lies below the best, from 0 to 1. Saturating also makes 0 of the NaN from inf - inf or 0 * inf.
WARPKIT_FN f32 logit_gap(f32 best, f32 logit, f32 scale) {
  return __saturatef(__fmul_rn(__fsub_rn(best, logit), scale));
}

// 2^(WEIGHT_BITS - gap * OCTAVES): the nearest whole power, times a Taylor polynomial of the rest.
WARPKIT_FN u32 weight_at(f32 gap) {
  const f32 rounded = fmaf(gap, -f32(OCTAVES), ROUNDER);
  const f32 rest = fmaf(gap, -f32(OCTAVES), __fsub_rn(ROUNDER, rounded));
  constexpr f32 BEST = 1u << WEIGHT_BITS;  // Scaling the terms by it is exact, and free.
  f32 power = fmaf(BEST * 1.540353e-4f, rest, BEST * 1.3333558e-3f);
  power = fmaf(fmaf(power, rest, BEST * 9.618129e-3f), rest, BEST * 5.550411e-2f);
  power = fmaf(fmaf(fmaf(power, rest, BEST * 2.402265e-1f), rest, BEST * 6.9314718e-1f), rest, BEST);
  return __float2uint_rn(__uint_as_float(__float_as_uint(power) + (__float_as_uint(rounded) << 23)));
}

// The random numbers of one position of a request.
struct RandomStream {
  u64 first;

  WARPKIT_FN static RandomStream at(u64 seed, u64 position) { return {mix(mix(seed) + position)}; }

  // Random number `n`, as a point below `range`.
  WARPKIT_FN u64 point(u32 n, u64 range) const { return __umul64hi(mix(first + n), range); }

  // One step of SplitMix64.
  WARPKIT_FN static u64 mix(u64 x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }
};

// Top-p keeps a token if those that rank ahead of it weigh less than this. `total` is the weight that top-k kept.
WARPKIT_FN u64 nucleus_of(u64 total, f32 top_p) { return max(u64(ceil(f64(total) * f64(top_p))), 1ull); }

}  // namespace warpkit::detail
