// An item's key and position in one unsigned number, so that one comparison also breaks ties.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/detail/key_order.cuh>

namespace warpkit::detail {

// As much of a 128-bit integer as standings need. Not every host compiler has one.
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

// A key above a 32-bit place that falls as the position rises. No two items of a row have the same standing, the
// greater one is the better, and none has standing 0.
template <class T>
using PackedKey = Conditional<sizeof(T) == 8, u128, u64>;

constexpr u32 BEST_TIEBREAK = ~0u;

WARPKIT_FN u64 pack_key(u32 key, u32 tiebreak) { return u64(key) << 32 | tiebreak; }
WARPKIT_FN u128 pack_key(u64 key, u32 tiebreak) { return {key << 32 | tiebreak, key >> 32}; }
WARPKIT_FN u32 key_of(u64 packed_key) { return packed_key >> 32; }
WARPKIT_FN u64 key_of(u128 packed_key) { return u64(packed_key >> 32); }

// The standings from `low` to `high`, both included.
template <class S>
struct KeyRange {
  S low, high;

  WARPKIT_FN bool holds(S packed_key) const { return low <= packed_key && packed_key <= high; }
};

// Cuts a window into at most `bins` bins, a power of two, from the best down. The last eighth of them is for the
// window's lowest key alone, since a mask or a quantised row puts most of its items there.
template <class S>
struct Binning {
  KeyRange<S> range;
  S first_tie;  // The best standing with that key.
  u32 tie_bins, shift, tie_shift;

  WARPKIT_FN Binning(KeyRange<S> range, u32 bins) : range(range) {
    const u32 bits = bit_width(bins - 1);
    const S span = range.high - range.low;
    first_tie = Min{}(range.low | S(BEST_TIEBREAK), range.high);
    const bool is_one_key = first_tie == range.high;
    tie_bins = is_one_key ? 0 : bins - bins / 8;
    shift = max(i32(bit_width(span - (span >> 2) - (span >> 3)) + 1 - bits), 0);
    tie_shift = max(i32(bit_width(u32(first_tie - range.low)) + (is_one_key ? 0 : 3) - bits), 0);
  }

  WARPKIT_FN u32 bin_of(S packed_key) const {
    const u32 tie_bin = tie_bins + ((u32(first_tie) - u32(packed_key)) >> tie_shift);
    return packed_key <= first_tie ? tie_bin : u32((range.high - packed_key) >> shift);
  }

  WARPKIT_FN KeyRange<S> range_of(u32 bin) const {
    const bool tied = bin >= tie_bins;
    const u32 bits = tied ? tie_shift : shift;
    const S high = (tied ? first_tie : range.high) - (S(tied ? bin - tie_bins : bin) << bits);
    const S low = tied ? range.low : first_tie + S(1), span = (S(1) << bits) - S(1);
    return {high - low < span ? low : high - span, high};
  }
};

}  // namespace warpkit::detail
