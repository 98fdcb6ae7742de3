// The best k of the merits that a warp has in registers, for a k of up to 32: a quick guess, and a check of it.
//
// The hardware reduces 32 bits across a warp, which is too few for a float and its expert. So:
//   1. Round each merit to a level on a scale below the greatest, and pack it:  | level | ~expert |
//   2. Pop the best k, at one reduction each. The greatest number below p is p + max(x - p) in unsigned arithmetic,
//      since those below p wrap around to the top. So nothing is sorted or removed, and a round costs an addition and
//      a maximum for each number, which sm_90 does in one instruction.
//   3. Check the guess against the merits themselves. Equal merits have equal levels, so their order is always right.
//   4. If two merits on one level came out in the wrong order, or the k-th is off the scale, select by exact keys.
#pragma once
#include <warpkit/device/moe/lane_experts.cuh>
#include <warpkit/device/moe/merit.cuh>

namespace warpkit::detail {

// The whole warp calls each method. A lane gets the expert of rank `lane`, or any expert from k on.
template <u32 N>
class RegisterSelect {
  static constexpr u32 EXPERTS = N * WARP_SIZE;

 public:
  // A lane's experts compete only if it `is_kept`. At least k do.
  WARPKIT_FN RegisterSelect(const LaneExperts<N>& merits, bool is_kept, u32 k)
      : merits_(merits), is_kept_(is_kept), k_(k) {}

  // Steps 1 and 2. `peak` is the greatest of all the merits, and the scale ends 1 / `steepness` below it.
  WARPKIT_FN u32 guess(f32 peak, f32 steepness) {
    // A merit is scaled to fall from 1 - SPAN to 1, and its level is how many floats lie between it and 1. The spans
    // are those of 2^24, 2^23 and 2^22 floats, less a margin for rounding.
    constexpr f32 SPAN = 0.99f * (N <= 8 ? 0.75f : N == 16 ? 0.5f : 0.25f);
    constexpr u32 ONE = 0x3f800000, BATCH = 4;
    static_assert(N <= 32);
    const f32 slope = SPAN * steepness, offset = is_kept_ ? fmaf(peak, slope, 1 - SPAN) : -least_merit();

    // These leave out the lane's first expert, which is subtracted along with p.
    Array<u32, N> packed;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      packed[i] = (ONE - __float_as_uint(__saturatef(fmaf(merits_.values[i], -slope, offset)))) * EXPERTS +
                  (EXPERTS - 1 - merits_.offset(i));
      asm("" : "+r"(packed[i]));  // Else the compiler regroups the sum, and packs again in each round.
    }
    u32 own = 0 - merits_.first();
    asm("" : "+r"(own));
    u32 addend = own, popped = own, rank = 0;
#pragma unroll 1
    do {
      u32 turn = lane_index() - rank;
      asm("" : "+r"(turn));
#pragma unroll
      for (u32 round = 0; round < BATCH; round++) {
        addend -= warp_reduce(greatest(packed, addend), Max{});
        popped = turn == round ? addend : popped;
      }
    } while ((rank += BATCH) < k_);
    // Level 0 has the padding, the experts that do not compete, and the merits that are off the scale.
    popped = own - popped;
    is_on_scale_ = (popped >= EXPERTS) & (fabsf(peak) < -least_merit());
    return is_on_scale_ ? ~popped % EXPERTS : 0;
  }

  // Step 3, given the merit of the expert that this lane guessed.
  WARPKIT_FN bool is_right(f32 merit) const {
    const f32 last = shuffle(merit, k_ - 1), previous = shuffle_up(merit, 1);
    // Every merit that beats the last must have been chosen. The sign may also count a zero, which costs only time.
    const u32 better = merits_.reduce(0u, [&](f32 other) { return __float_as_uint(last - other) >> 31; }, Sum{});
    // A chosen one cancels its own count, and any other fault outweighs them all.
    const u32 chosen = !is_on_scale_ || merit > previous ? EXPERTS : 0 - u32(merit > last);
    return warp_reduce((is_kept_ ? better : 0) + (lane_index() < k_ ? chosen : 0), Sum{}) == 0;
  }

  // Step 4.
  WARPKIT_FN u32 select_exactly() const {
    Array<u32, N> keys;
#pragma unroll
    for (u32 i = 0; i < N; i++) keys[i] = is_kept_ && merits_.exists(i) ? merit_key(merits_.values[i]) : 0;
    u32 chosen = 0;
#pragma unroll 1
    for (u32 rank = 0; rank < k_; rank++) {
      const u32 best = warp_reduce(greatest(keys, 0), Max{});
      u32 own = EXPERTS;
#pragma unroll
      for (u32 i = N; i-- > 0;) own = keys[i] == best ? merits_.offset(i) : own;
      const u32 expert = warp_reduce(merits_.first() + own, Min{});
#pragma unroll
      for (u32 i = 0; i < N; i++) keys[i] = expert - merits_.first() == merits_.offset(i) ? 0 : keys[i];
      chosen = rank == lane_index() ? expert : chosen;
    }
    return chosen;
  }

 private:
  const LaneExperts<N>& merits_;
  const bool is_kept_;
  const u32 k_;
  bool is_on_scale_;

  // Of the numbers, each plus `addend`. Several short chains take less time than one long one.
  WARPKIT_FN static u32 greatest(const Array<u32, N>& numbers, u32 addend) {
    constexpr u32 CHAINS = N <= 4 ? 1 : 3;
    Array<u32, CHAINS> chains = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) chains[i % CHAINS] = max(chains[i % CHAINS], numbers[i] + addend);
    return thread_reduce(chains, Max{});
  }
};

}  // namespace warpkit::detail
