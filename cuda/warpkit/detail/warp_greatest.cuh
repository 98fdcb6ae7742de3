// The greatest float of a warp, by the hardware's reduction, which takes only integers.
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// Floats compare as signed integers do, once the negative ones are complemented. So +0 beats -0, and a NaN counts as
// beyond the infinity of its sign.
WARPKIT_FN f32 warp_greatest(f32 value, u32 lanes = WARP_SIZE) {
  const auto reflect = [](i32 bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; };
  return __int_as_float(reflect(warp_reduce(reflect(__float_as_int(value)), Max{}, lanes)));
}

}  // namespace warpkit::detail
