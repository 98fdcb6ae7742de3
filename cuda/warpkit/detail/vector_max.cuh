// The keys of a vector's items, and the greatest of them, in as few instructions as the card allows.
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

template <bool SMALLER, class T, u32 N>
WARPKIT_FN T vector_min_or_max(const Array<T, N>& items) {
  constexpr u32 WORDS = N * sizeof(T) / 4;
  const auto words = bit_cast<Array<u32, WORDS>>(items);
  const auto pick = [](u32 a, u32 b) { return packed_min_or_max<T, SMALLER>(a, b); };
  u32 word = pick(pick(words[0], words[1]), pick(words[2], words[3]));
#pragma unroll
  for (u32 i = 4; i < WORDS; i += 4)
    word = pick(word, pick(pick(words[i], words[i + 1]), pick(words[i + 2], words[i + 3])));
  if constexpr (sizeof(T) == 2) word = pick(word, word >> 16);
  return bit_cast<T>(Bits<T>(word));
}

// The items are whole vectors. They are compared as the type As, which holds every T exactly, and which `order` is for.
template <class T, class As = T, u32 N>
WARPKIT_FN Key<T> greatest_key(const Array<T, N>& items, const KeyOrder& order) {
  if constexpr (HAS_NATIVE_MAX<T>) {
    return order.key(As(u32(order.flip) ? vector_min_or_max<true>(items) : vector_min_or_max<false>(items)));
  } else {
    Key<T> greatest = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) greatest = max(greatest, order.key(As(items[i])));
    return greatest;
  }
}

// The keys of N items, which fill whole words. `order` is that of T.
template <class T, u32 N>
WARPKIT_FN Array<Key<T>, N> keys_of(const Array<T, N>& items, const KeyOrder& order) {
  Array<Key<T>, N> keys;
  if constexpr (HAS_NATIVE_MAX<T>) {
    // This is `order.key` on all the items of a word at once. A maximum turns every NaN into the one with the top key.
    constexpr u32 BITS = 8 * sizeof(T), IN_WORD = 32 / BITS, ONES = IN_WORD == 2 ? 0x00010001 : 1;
    constexpr u32 SIGN = 1u << (BITS - 1);
    const auto words = bit_cast<Array<u32, N / IN_WORD>>(items);
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const u32 bits = packed_min_or_max<T, false>(words[i / IN_WORD], words[i / IN_WORD]);
      const u32 negative = bits >> (BITS - 1) & ONES;
      u32 rising = (bits ^ negative * (SIGN - 1) ^ SIGN * ONES) + negative;
      if constexpr (IN_WORD == 1) rising = negative ? 0 - bits : bits + SIGN;
      keys[i] = Bits<T>((rising ^ u32(order.flip) * ONES) >> i % IN_WORD * BITS);
    }
  } else {
#pragma unroll
    for (u32 i = 0; i < N; i++) keys[i] = order.key(items[i]);
  }
  return keys;
}

}  // namespace warpkit::detail
