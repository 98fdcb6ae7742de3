// Four neighbouring bytes as one item, so that a scan along an axis takes four lines at once in each register.
#pragma once
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

constexpr u32 EACH_BYTE = 0x01010101, TOP_BITS = 0x80 * EACH_BYTE;

// Sums and the bitwise operators.
struct PackedArithmetic : Arithmetic<u32, u32> {
  // A sum adds the top bits apart, so that no carry leaves its byte.
  WARPKIT_FN u32 operator()(u32 x, u32 y) const {
    const u32 sums = ((x & ~TOP_BITS) + (y & ~TOP_BITS)) ^ ((x ^ y) & TOP_BITS);
    return a.op == OP_SUM ? sums : Arithmetic::operator()(x, y);
  }
};

// Maxima, and minima as the maxima of mirrored bytes.
struct PackedGreatest : Greatest<u32> {
  WARPKIT_FN u32 identity() const { return u8(a.identity) * EACH_BYTE; }

  WARPKIT_FN u32 operator()(u32 x, u32 y) const {
    const u32 to_key = u32(a.mirror) ^ u32(a.order.sign) * EACH_BYTE, left = x ^ to_key, right = y ^ to_key;
    // The top bits decide if they differ, and otherwise whether subtracting the rest borrows.
    const u32 by_the_rest = (left | TOP_BITS) - (right & ~TOP_BITS), differ = x ^ y;
    const u32 keeps_x = (((differ & left) | (~differ & by_the_rest)) & TOP_BITS) >> 7;
    return y ^ (differ & keeps_x * 0xff);
  }
};

}  // namespace warpkit::detail
