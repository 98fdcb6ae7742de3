// The one total order, as a map from an element's bits to an unsigned key.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// A key of T's width, in a type that fills a register.
template <class T>
using Key = Conditional<sizeof(T) == 8, u64, u32>;

// Keys rise with the values: -inf < ... < -0.0 = +0.0 < ... < +inf < NaN. The map is data, so that one kernel serves
// every type of a width, in either direction.
WARPKIT_MIRROR struct KeyOrder {
  u64 sign;        // The sign bit; 0 for unsigned integers.
  u64 float_sign;  // The sign bit; 0 for all integers.
  u64 infinity;    // Greater magnitudes are NaN; all ones for integers.
  u64 flip;        // All ones to reverse the order.

  template <class T>
  WARPKIT_FN Key<T> key(T item) const {
    using K = Key<T>;
    constexpr K ALL = Bits<T>(~0ull);
    const K bits = bit_cast<Bits<T>>(item);
    // Negating, where most sorts complement, puts both zeros on one key.
    const K rising = bits & K(float_sign) ? ALL - bits + 1 : bits ^ K(sign);
    return ((bits & ALL >> 1) > K(infinity) ? ALL : rising) ^ K(flip);
  }

  // An item with this key: +0.0 for either zero, and one NaN for all.
  template <class T>
  WARPKIT_FN T item(Key<T> key) const {
    using K = Key<T>;
    const K rising = key ^ K(flip);
    return bit_cast<T>(Bits<T>(~rising & K(float_sign) ? 0 - rising : rising ^ K(sign)));
  }

  // Whether items with different bits share this key (the two zeros, or the NaNs), so that `item` cannot restore them.
  template <class T>
  WARPKIT_FN bool is_shared(Key<T> key) const {
    const Key<T> rising = key ^ Key<T>(flip);
    return float_sign && (rising == Key<T>(float_sign) || rising == Bits<T>(~0ull));
  }

  // The same question, asked of a float's bits.
  template <class T>
  WARPKIT_FN bool is_zero_or_nan(T bits) const {
    return (bits & Key<T>(Bits<T>(~0ull) >> 1)) - 1 >= Key<T>(infinity);
  }
};

}  // namespace warpkit::detail
