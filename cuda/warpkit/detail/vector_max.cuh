// The greatest key among a vector's items, in as few instructions as the card allows.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/key_order.cuh>

namespace warpkit::detail {

#if __CUDA_ARCH__ >= 800
template <class T>
constexpr bool HAS_NATIVE_MAX = is_same<T, f32> || is_same<T, f16> || is_same<T, bf16>;
#else
template <class T>
constexpr bool HAS_NATIVE_MAX = false;
#endif

// The larger or the smaller of each T in two words. NaN is the largest value, so max keeps it and min drops it.
template <class T, bool SMALLER>
WARPKIT_FN u32 packed_min_or_max(u32 a, u32 b) {
#define WARPKIT_EXTREME(type)                               \
  if constexpr (SMALLER) {                                  \
    asm("min." type " %0, %0, %1;" : "+r"(a) : "r"(b));     \
  } else {                                                  \
    asm("max.NaN." type " %0, %0, %1;" : "+r"(a) : "r"(b)); \
  }
  if constexpr (is_same<T, f32>) {
    WARPKIT_EXTREME("f32")
  } else if constexpr (is_same<T, f16>) {
    WARPKIT_EXTREME("f16x2")
  } else {
    WARPKIT_EXTREME("bf16x2")
  }
#undef WARPKIT_EXTREME
  return a;
}

template <class T, bool SMALLER>
WARPKIT_FN T vector_min_or_max(Vector<T> items) {
  const auto words = bit_cast<Array<u32, 4>>(items);
  const auto pick = [](u32 a, u32 b) { return packed_min_or_max<T, SMALLER>(a, b); };
  u32 word = pick(pick(words[0], words[1]), pick(words[2], words[3]));
  if constexpr (sizeof(T) == 2) word = pick(word, word >> 16);
  return bit_cast<T>(Bits<T>(word));
}

// The items are compared as the type As, which holds every T exactly, and which `order` is for.
template <class T, class As = T>
WARPKIT_FN Key<T> greatest_key(Vector<T> items, const KeyOrder& order) {
  if constexpr (HAS_NATIVE_MAX<T>) {
    return order.key(As(u32(order.flip) ? vector_min_or_max<T, true>(items) : vector_min_or_max<T, false>(items)));
  } else {
    Key<T> greatest = 0;
#pragma unroll
    for (u32 i = 0; i < VECTOR_ITEMS<T>; i++) greatest = max(greatest, order.key(As(items[i])));
    return greatest;
  }
}

}  // namespace warpkit::detail
