// Steps of inner loops that the compiler would give a branch, a wait, or more instructions than they need.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Stores the unsigned integer `bits` at `to`, if `wanted`. The arguments are PTX's state space, and any clobbers.
#define WARPKIT_STORE_AS(type, operand, ...)                                                                  \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st" type " [%1], %2; }" ::"r"(u32(wanted)), "l"(to), \
               operand __VA_ARGS__)
#define WARPKIT_STORE_IF(space, ...)                                                           \
  if constexpr (sizeof(bits) == 1) WARPKIT_STORE_AS(space ".u8", "r"(u32(bits)), __VA_ARGS__); \
  if constexpr (sizeof(bits) == 2) WARPKIT_STORE_AS(space ".u16", "h"(bits), __VA_ARGS__);     \
  if constexpr (sizeof(bits) == 4) WARPKIT_STORE_AS(space ".u32", "r"(bits), __VA_ARGS__);     \
  if constexpr (sizeof(bits) == 8) WARPKIT_STORE_AS(space ".u64", "l"(bits), __VA_ARGS__)

// Stores an unsigned integer to global memory, if `wanted`.
template <class T>
WARPKIT_FN void store_if(bool wanted, T* to, T bits) {
  WARPKIT_STORE_IF(".global", );
}

// The same of any number, and to shared memory too.
template <class T>
WARPKIT_FN void store_anywhere_if(bool wanted, T* to, T value) {
  if constexpr (alignof(T) < sizeof(T)) {
    if (wanted) *to = value;
  } else {
    const Bits<T> bits = bit_cast<Bits<T>>(value);
    WARPKIT_STORE_IF("", : "memory");
  }
}

#undef WARPKIT_STORE_IF
#undef WARPKIT_STORE_AS

// Hides where a pointer came from, so that adding a 32-bit index to it stays one instruction.
template <class T>
WARPKIT_FN T* opaque(T* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

// An array of zeros that is written once. With `= {}`, the compiler writes the zeros again before each branch that may
// leave them in place.
template <class T, u32 N>
WARPKIT_FN Array<T, N> zeros() {
  Array<T, N> items;
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    Conditional<sizeof(T) == 8, u64, u32> zero = 0;
    if constexpr (sizeof(T) == 8) asm volatile("" : "+l"(zero));
    if constexpr (sizeof(T) < 8) asm volatile("" : "+r"(zero));
    items[i] = zero;
  }
  return items;
}

// PTX's `red`: an atomic addition in global memory that the thread does not wait for. In a kernel with fences,
// `atomicAdd` waits even if its result is unused.
WARPKIT_FN void red_add(u32* to, u32 value) {
  asm volatile("red.global.add.u32 [%0], %1;" ::"l"(to), "r"(value) : "memory");
}
WARPKIT_FN void red_add(u64* to, u64 value) {
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

// Adds `step` to `sum` if a >= b.
WARPKIT_FN void add_if_at_least(u32& sum, u32 step, u32 a, u32 b) {
  asm("{ .reg .pred p; setp.ge.u32 p, %2, %3; @p add.u32 %0, %0, %1; }" : "+r"(sum) : "r"(step), "r"(a), "r"(b));
}
WARPKIT_FN void add_if_at_least(u32& sum, u32 step, u64 a, u64 b) {
  asm("{ .reg .pred p; setp.ge.u64 p, %2, %3; @p add.u32 %0, %0, %1; }" : "+r"(sum) : "r"(step), "l"(a), "l"(b));
}

// The lanes whose value has the same low BITS bits as this lane's. All 32 lanes call it. The hardware's own match takes
// time for each distinct value.
template <u32 BITS>
WARPKIT_FN u32 lanes_matching(u32 value) {
  // The votes and the logic share one pipe, so a complement is done on another, as -x - 1. For that, ptxas must not
  // know the constant.
  u32 minus_one;
  asm("{ .reg .u32 le, gt; mov.u32 le, %%lanemask_le; mov.u32 gt, %%lanemask_gt; or.b32 %0, le, gt; }"
      : "=r"(minus_one));
  const auto alike_in = [&](u32 bit) {
    u32 alike;
    asm volatile(
        "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, 0xffffffff;"
        "  @!set mad.lo.u32 %0, %0, %2, %2; }"
        : "=&r"(alike)
        : "r"(value & 1 << bit), "r"(minus_one));
    return alike;
  };
  // An explicit `lop3` would join two of these steps, but ptxas can then run out of predicates.
  u32 among = ALL_LANES;
#pragma unroll
  for (u32 bit = 0; bit < BITS; bit++) among &= alike_in(bit);
  return among;
}

}  // namespace warpkit::detail
