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
