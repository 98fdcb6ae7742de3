// Half-precision floats as bits, with conversions to and from f32.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {

struct f16 {
  u16 bits;

  f16() = default;
  WARPKIT_FN explicit f16(f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }

  WARPKIT_FN explicit operator f32() const {
    f32 x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct bf16 {
  u16 bits;

  bf16() = default;
  WARPKIT_FN explicit bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const u32 wide = __float_as_uint(x);
    bits = x != x ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // To nearest, ties to even.
#endif
  }

  WARPKIT_FN explicit operator f32() const { return __uint_as_float(u32(bits) << 16); }
};

}  // namespace warpkit
