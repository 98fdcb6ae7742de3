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

// Each attempt succeeds at least half the time.
WARPKIT_MIRROR constexpr u32 DRAW_ATTEMPTS = 128;

constexpr u32 NO_TOKEN = ~0u;

// A request's options and progress.
WARPKIT_MIRROR struct Slot {
  u64 seed;
  u64 position;
  f32 scale;  // From a difference of logits to a gap.
  f32 top_p;
  f32 max_gap;  // What min-p keeps.
  u32 top_k;    // 0 keeps every token.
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

// Inverse transform sampling with rejection. The CDF lays the tokens end to end, best first, each as long as its
// weight. Top-p keeps those that start before `nucleus`. Where the last of them ends is costly to learn, so a point is
// drawn from a range that surely covers it, and drawn again if it lands on a token that is not kept.
struct Draw {
  u64 nucleus, range, stream;

  // `total` is the weight that top-k kept, and `likely` the part of it that min-p keeps.
  WARPKIT_FN Draw(u64 total, u64 likely, f32 top_p, u64 seed, u64 position)
      : nucleus(max(u64(ceil(f64(total) * f64(top_p))), 1ull)),
        range(min(likely, nucleus + (1ull << WEIGHT_BITS))),
        stream(mix(mix(seed) + position)) {}

  WARPKIT_FN u64 point(u32 attempt) const { return __umul64hi(mix(stream + attempt), range); }

  // One step of SplitMix64.
  WARPKIT_FN static u64 mix(u64 x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }
};

}  // namespace warpkit::detail
