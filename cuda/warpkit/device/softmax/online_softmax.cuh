// Online softmax: the maximum of some logits and the sum of their exponentials, found together in one pass.
//
// It follows Milakov and Gimelshein, "Online normalizer calculation for softmax": the sum is kept relative to the
// maximum so far, and is rescaled whenever that grows.
#pragma once
#include <warpkit/detail/warp_greatest.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

WARPKIT_FN f32 quick_exp(f32 x) {
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
  return power;
}

// Stands for exp(max) * sum_of_exps. `max` is clamped to the finite floats, so that infinite items make no NaN of their
// own.
struct alignas(8) OnlineSoftmax {
  f32 max, sum_of_exps;

  static constexpr f32 LARGEST = 3.40282347e38f;

  WARPKIT_FN static OnlineSoftmax none() { return {-LARGEST, 0}; }

  WARPKIT_FN OnlineSoftmax operator+(OnlineSoftmax other) const {
    const f32 both = fmaxf(max, other.max);
    return {both, sum_of_exps * quick_exp(max - both) + other.sum_of_exps * quick_exp(other.max - both)};
  }

  // What a softmax divides by: NaN if the row has a NaN or +inf, or nothing but -inf.
  WARPKIT_FN f32 divisor() const {
    return sum_of_exps > 0 && sum_of_exps <= LARGEST ? sum_of_exps : from_bits<f32>(~0u);
  }

  // With N more items, `item(i)`, of which `greatest` is the greatest.
  template <u32 N, class Items>
  WARPKIT_FN OnlineSoftmax with(Items item, f32 greatest) const {
    const f32 new_max = fminf(fmaxf(max, greatest), LARGEST);
    f32 sum = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) sum += quick_exp(item(i) - new_max);
    return {new_max, sum_of_exps * quick_exp(max - new_max) + sum};
  }
};

// NaN if the row has a NaN or +inf.
WARPKIT_FN f32 log_probability(f32 logit, OnlineSoftmax sum) {
  return logit - sum.max - (sum.sum_of_exps <= sum.LARGEST ? logf(sum.sum_of_exps) : from_bits<f32>(~0u));
}

template <class T>
struct LogSumExp {
  using Item = T;
  using Total = OnlineSoftmax;
  const MonoidArguments& a;

  WARPKIT_FN OnlineSoftmax identity() const { return OnlineSoftmax::none(); }
  WARPKIT_FN OnlineSoftmax map(T item, u64) const { return accumulate(identity(), Array<T, 1>{item}, 0); }
  WARPKIT_FN OnlineSoftmax operator()(OnlineSoftmax x, OnlineSoftmax y) const { return x + y; }

  template <u32 N>
  WARPKIT_FN OnlineSoftmax accumulate(OnlineSoftmax total, const Array<T, N>& items, u64) const {
    f32 greatest = f32(items[0]);
#pragma unroll
    for (u32 i = 1; i < N; i++) greatest = fmaxf(greatest, f32(items[i]));
    return total.with<N>([&](u32 i) { return f32(items[i]); }, greatest);
  }

  WARPKIT_FN OnlineSoftmax across_lanes(OnlineSoftmax total, u32 lanes) const {
    const f32 max = warp_greatest(total.max, lanes);
    return {max, warp_reduce(__fmul_rn(total.sum_of_exps, quick_exp(total.max - max)), Sum{}, lanes)};
  }

  // Stores the log-sum-exp, or the state itself for `normalize`.
  WARPKIT_FN void store(u64 segment, OnlineSoftmax total) const {
    if (a.result_bytes == sizeof(OnlineSoftmax)) {
      static_cast<OnlineSoftmax*>(a.results)[segment] = total;
    } else {
      Arithmetic<T, f32>{a}.store(segment, total.max + logf(total.sum_of_exps));
    }
  }
};

}  // namespace warpkit::detail
