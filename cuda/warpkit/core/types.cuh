// Numbers spelled as in Rust, the per-thread array, and the few traits that the headers need.
#pragma once

// The macros are warpkit's own, like what is in `detail`.
#define WARPKIT_FN __device__ __forceinline__

// Marks a struct or a constant that the build mirrors in Rust.
#define WARPKIT_MIRROR

// Defines a kernel that passes its one struct of arguments to `body`. `bounds` are its launch bounds, in parentheses.
#define WARPKIT_KERNEL(name, Arguments, bounds, ...)                                                      \
  extern "C" __global__ void __launch_bounds__ bounds name(const __grid_constant__ Arguments arguments) { \
    __VA_ARGS__(arguments);                                                                               \
  }

namespace warpkit {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

constexpr u32 WARP_SIZE = 32;
constexpr u32 ALL_LANES = ~0u;

// In place of a block's thread count: take it from the launch.
constexpr u32 DYNAMIC = 0;

// A thread's items. They stay in registers as long as every index is known at compile time.
template <class T, u32 N>
struct Array {
  T items[N];

  WARPKIT_FN T& operator[](u32 i) { return items[i]; }
  WARPKIT_FN const T& operator[](u32 i) const { return items[i]; }
};

namespace detail {

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool CONDITION, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};

template <bool CONDITION, class Then, class Else>
using Conditional = typename Choice<CONDITION, Then, Else>::Type;

// The unsigned integer as wide as T.
template <class T>
using Bits = Conditional<sizeof(T) <= 2, Conditional<sizeof(T) == 1, u8, u16>, Conditional<sizeof(T) == 4, u32, u64>>;

// Room for N items that runs no constructor, as shared memory requires.
template <class T, u32 N = 1>
struct Uninitialized {
  alignas(T) u8 bytes[N * sizeof(T)];

  WARPKIT_FN T* data() { return reinterpret_cast<T*>(bytes); }
  WARPKIT_FN T& operator[](u32 i) { return data()[i]; }
};

template <class To, class From>
WARPKIT_FN To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  Uninitialized<To> to;
  memcpy(to.bytes, &from, sizeof(To));
  return to[0];
}

template <class T>
WARPKIT_FN constexpr T div_ceil(T a, T b) {
  return (a + b - 1) / b;
}

// The bits that it takes to write x.
WARPKIT_FN u32 bit_width(u32 x) { return 32 - __clz(x); }
WARPKIT_FN u32 bit_width(u64 x) { return 64 - __clzll(x); }

}  // namespace detail
}  // namespace warpkit
