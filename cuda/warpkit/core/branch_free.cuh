// Steps of inner loops that the compiler would give a branch, or more instructions than they need.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Stores an unsigned integer to global memory, if `wanted`.
template <class T>
WARPKIT_FN void store_if(bool wanted, T* to, T value) {
#define WARPKIT_STORE_IF(type, ...)                                                                                   \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global." type " [%1], %2; }" ::"r"(u32(wanted)), "l"(to), \
               __VA_ARGS__)
  if constexpr (sizeof(T) == 1) WARPKIT_STORE_IF("u8", "r"(u32(value)));
  if constexpr (sizeof(T) == 2) WARPKIT_STORE_IF("u16", "h"(value));
  if constexpr (sizeof(T) == 4) WARPKIT_STORE_IF("u32", "r"(value));
  if constexpr (sizeof(T) == 8) WARPKIT_STORE_IF("u64", "l"(value));
#undef WARPKIT_STORE_IF
}

// If `wanted`, adds 1 to `count` if the pair (*other_key, *other_tie) in shared memory is less than (key, tie). The tie
// is read only if the keys are equal.
template <class K>
WARPKIT_FN void count_if_less(u32& count, bool wanted, const K* other_key, const u16* other_tie, K key, u32 tie) {
  K their_key = 0;
  u32 their_tie = 0;
#define WARPKIT_COUNT_IF_LESS(type, in, out)                             \
  asm volatile(                                                          \
      "{ .reg .pred less, equal; setp.ne.u32 less, %3, 0;"               \
      "@less ld.shared." type                                            \
      " %1, [%4];"                                                       \
      "setp.eq.and." type " equal, %1, %6, less; setp.lt.and." type      \
      " less, %1, %6, less;"                                             \
      "@equal ld.shared.u16 %2, [%5]; @equal setp.lt.u32 less, %2, %7;"  \
      "@less add.u32 %0, %0, 1; }"                                       \
      : "+r"(count), out(their_key), "+r"(their_tie)                     \
      : "r"(u32(wanted)), "r"(u32(__cvta_generic_to_shared(other_key))), \
        "r"(u32(__cvta_generic_to_shared(other_tie))), in(key), "r"(tie))
  if constexpr (sizeof(K) == 4) WARPKIT_COUNT_IF_LESS("u32", "r", "+r");
  if constexpr (sizeof(K) == 8) WARPKIT_COUNT_IF_LESS("u64", "l", "+l");
#undef WARPKIT_COUNT_IF_LESS
}

// The lanes, of `among`, whose value has the same low BITS bits as this lane's. All 32 lanes call it. The hardware's
// own match takes time for each distinct value.
template <u32 BITS>
WARPKIT_FN u32 lanes_matching(u32 value, u32 among) {
#pragma unroll
  for (u32 bit = 0; bit < BITS; bit++) {
    u32 alike;
    asm volatile(
        "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
        : "=r"(alike)
        : "r"(value & 1 << bit));
    among &= alike;
  }
  return among;
}

}  // namespace warpkit::detail
