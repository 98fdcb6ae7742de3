// The order of merits: the floats by which a router compares experts. NaN is the greatest, and the zeros are equal.
#pragma once
#include <warpkit/detail/vector_max.cuh>
#include <warpkit/detail/warp_greatest.cuh>

namespace warpkit::detail {

// Minus infinity.
WARPKIT_FN f32 least_merit() { return __uint_as_float(0xff800000); }

// The hardware's sums are never a negative NaN, so adding 0 gives both zeros one key, and every NaN the greatest. No
// float has key 0.
WARPKIT_FN u32 merit_key(f32 merit) {
  const u32 bits = __float_as_uint(__fadd_rn(merit, 0));
  return bits ^ (u32(i32(bits) >> 31) | 0x80000000);
}

WARPKIT_FN f32 max_merit(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  return __uint_as_float(packed_min_or_max<f32, false>(__float_as_uint(a), __float_as_uint(b)));
#else
  return Max{}(a, b);
#endif
}

WARPKIT_FN f32 warp_max_merit(f32 merit) { return warp_greatest(__fadd_rn(merit, 0)); }

}  // namespace warpkit::detail
