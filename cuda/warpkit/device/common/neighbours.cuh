// Neighbouring floats as one item, so that an axis's kernels take several lines at once. With one, they spend more time
// on addresses than memory does on the items.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

template <class T, u32 N, bool ALIGNED>
struct alignas(ALIGNED ? N * sizeof(T) : sizeof(T)) Neighbours {
  T numbers[N];

  template <class F>
  WARPKIT_FN static Neighbours of(F number) {
    Neighbours all;
#pragma unroll
    for (u32 i = 0; i < N; i++) all.numbers[i] = number(i);
    return all;
  }

  template <class U>
  WARPKIT_FN explicit operator Neighbours<U, N, ALIGNED>() const {
    return Neighbours<U, N, ALIGNED>::of([&](u32 i) { return U(numbers[i]); });
  }

  WARPKIT_FN Neighbours operator+(Neighbours other) const {
    return of([&](u32 i) { return numbers[i] + other.numbers[i]; });
  }
  WARPKIT_FN Neighbours operator*(Neighbours other) const {
    return of([&](u32 i) { return numbers[i] * other.numbers[i]; });
  }
};

// Buffers that are not ALIGNED for so many are taken that way too, so that sums round alike wherever they lie.
template <class T, u32 N, bool ALIGNED>
struct NeighbourArithmetic : Arithmetic<Neighbours<T, N, ALIGNED>, Neighbours<f32, N, ALIGNED>> {
  using Total = Neighbours<f32, N, ALIGNED>;

  WARPKIT_FN Total identity() const {
    return Total::of([&](u32) { return from_bits<f32>(this->a.identity); });
  }
};

}  // namespace warpkit::detail
