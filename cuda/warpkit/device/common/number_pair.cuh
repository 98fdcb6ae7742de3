// Two neighbouring 16-bit floats as one item, so that an axis's kernels take two lines at once. With one, they spend
// more time on addresses than memory does on the items.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

template <class T, bool ALIGNED>
struct alignas(ALIGNED ? 2 * sizeof(T) : sizeof(T)) NumberPair {
  T first, second;

  template <class U>
  WARPKIT_FN explicit operator NumberPair<U, ALIGNED>() const {
    return {U(first), U(second)};
  }

  WARPKIT_FN NumberPair operator+(NumberPair other) const { return {first + other.first, second + other.second}; }
  WARPKIT_FN NumberPair operator*(NumberPair other) const { return {first * other.first, second * other.second}; }
};

// Buffers that are not ALIGNED for pairs are taken in pairs too, so that sums round alike wherever they lie.
template <class T, bool ALIGNED>
using PairArithmetic = Arithmetic<NumberPair<T, ALIGNED>, NumberPair<f32, ALIGNED>>;

}  // namespace warpkit::detail
