// As much of a 128-bit unsigned integer as packed 64-bit keys need. Not every host compiler has one.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

struct alignas(16) u128 {
  u64 low, high;

  u128() = default;
  WARPKIT_FN u128(u64 low, u64 high = 0) : low(low), high(high) {}
  WARPKIT_FN explicit operator u32() const { return u32(low); }
  WARPKIT_FN explicit operator u64() const { return low; }
};

WARPKIT_FN bool operator==(u128 a, u128 b) { return a.low == b.low && a.high == b.high; }
WARPKIT_FN bool operator<(u128 a, u128 b) { return a.high < b.high || (a.high == b.high && a.low < b.low); }
WARPKIT_FN bool operator<=(u128 a, u128 b) { return !(b < a); }
WARPKIT_FN u128 operator|(u128 a, u128 b) { return {a.low | b.low, a.high | b.high}; }
WARPKIT_FN u128 operator+(u128 a, u128 b) { return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)}; }
WARPKIT_FN u128 operator-(u128 a, u128 b) { return {a.low - b.low, a.high - b.high - (a.low < b.low)}; }

WARPKIT_FN u128 operator<<(u128 a, u32 n) {
  return n >= 64 ? u128(0, a.low << (n - 64)) : u128(a.low << n, a.high << n | a.low >> 1 >> (63 - n));
}

WARPKIT_FN u128 operator>>(u128 a, u32 n) {
  return n >= 64 ? u128(a.high >> (n - 64)) : u128(a.low >> n | a.high << 1 << (63 - n), a.high >> n);
}

WARPKIT_FN u32 bit_width(u128 x) { return x.high ? 64 + bit_width(x.high) : bit_width(x.low); }

}  // namespace warpkit::detail
