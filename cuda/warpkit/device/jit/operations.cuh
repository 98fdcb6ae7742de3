// The operations of an expression, with Rust's meaning: integers wrap, casts saturate, and nothing is undefined.
// Half-precision operands arrive as f32, and the caller converts each result to its type.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/core/operators.cuh>
#include <warpkit/device/jit/called.cuh>

namespace warpkit::detail::operations {

template <class T>
constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;

template <class T>
using Operand = Conditional<is_same<T, f16> || is_same<T, bf16>, f32, T>;

template <class T>
WARPKIT_FN Operand<T> operand(T x) {
  return Operand<T>(x);
}

// A type in which T's arithmetic cannot overflow.
template <class T>
using Wrapping = Conditional<is_real<T>, T, Conditional<sizeof(T) == 8, u64, u32>>;

#define WARPKIT_UNARY(name, ...) \
  template <class T>             \
  WARPKIT_FN auto name(T a) {    \
    return __VA_ARGS__;          \
  }
#define WARPKIT_BINARY(name, ...)  \
  template <class T>               \
  WARPKIT_FN auto name(T a, T b) { \
    return __VA_ARGS__;            \
  }

WARPKIT_BINARY(add, Wrapping<T>(a) + Wrapping<T>(b))
WARPKIT_BINARY(sub, Wrapping<T>(a) - Wrapping<T>(b))
WARPKIT_BINARY(mul, Wrapping<T>(a) * Wrapping<T>(b))
WARPKIT_UNARY(neg, -Wrapping<T>(a))

WARPKIT_BINARY(bit_and, (a & b))
WARPKIT_BINARY(bit_or, a | b)
WARPKIT_BINARY(bit_xor, a ^ b)
WARPKIT_UNARY(bit_not, is_same<T, bool> ? T(!a) : T(~Wrapping<T>(a)))
WARPKIT_BINARY(shl, Wrapping<T>(a) << u32(b) % (8 * sizeof(T)))
WARPKIT_BINARY(shr, a >> u32(b) % (8 * sizeof(T)))

WARPKIT_BINARY(less, a < b)
WARPKIT_BINARY(at_most, a <= b)
WARPKIT_BINARY(equal, a == b)
WARPKIT_BINARY(least, Min{}(a, b))
WARPKIT_BINARY(greatest, Max{}(a, b))

WARPKIT_UNARY(exp, ::exp(a))
WARPKIT_UNARY(ln, ::log(a))
WARPKIT_UNARY(sqrt, ::sqrt(a))
WARPKIT_UNARY(sin, ::sin(a))
WARPKIT_UNARY(cos, ::cos(a))
WARPKIT_UNARY(tanh, ::tanh(a))
WARPKIT_UNARY(floor, ::floor(a))
WARPKIT_BINARY(powf, ::pow(a, b))

#undef WARPKIT_UNARY
#undef WARPKIT_BINARY

template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <class T>
WARPKIT_FN T div(T a, T b) {
  if constexpr (is_real<T>) {
    return a / b;
  } else {
    return b == 0 ? 0 : is_signed<T> && b == T(-1) ? T(neg(a)) : T(a / b);
  }
}

template <class T>
WARPKIT_FN T rem(T a, T b) {
  if constexpr (is_real<T>) {
    return ::fmod(a, b);
  } else {
    return T(sub(a, T(mul(div(a, b), b))));
  }
}

template <class T>
WARPKIT_FN T abs(T a) {
  if constexpr (is_real<T>) {
    return ::fabs(a);
  } else {
    return is_signed<T> && a <= 0 ? T(neg(a)) : a;
  }
}

template <class T>
WARPKIT_FN T mul_add(T a, T b, T c) {
  return ::fma(a, b, c);
}

template <class T>
WARPKIT_FN T select(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

template <class To, class From>
WARPKIT_FN Operand<To> cast(From a) {
  if constexpr (is_real<From> && !is_real<Operand<To>>) {
    constexpr To MOST = ~0ull >> (64 - 8 * sizeof(To) + is_signed<To>), LEAST = To(~Wrapping<To>(MOST));
    return a != a ? 0 : a >= From(MOST) ? MOST : a <= From(LEAST) ? LEAST : To(a);
  } else {
    return Operand<To>(a);
  }
}

template <class To, class From>
WARPKIT_FN To with_bits(From a) {
  return bit_cast<To>(a);
}

// An array of one field, and an array with one more.
template <class T>
WARPKIT_FN Array<T, 1> zip(T field) {
  return {field};
}

template <class T, u32 N>
WARPKIT_FN Array<T, N + 1> zip(const Array<T, N>& earlier, T field) {
  Array<T, N + 1> fields;
#pragma unroll
  for (u32 i = 0; i < N; i++) fields[i] = earlier[i];
  fields[N] = field;
  return fields;
}

// A buffer that is read at computed indices.
template <class T>
struct Table {
  const T* items;
  u64 length;
};

// A negative index becomes one beyond any buffer, and so does the u32 that means "none".
template <class Index>
WARPKIT_FN u64 widened(Index index) {
  return is_same<Index, u32> && index == Index(-1) ? ~0ull : u64(index);
}

template <class T, class Index>
WARPKIT_FN T gather(Table<T> table, Index index, T fill = bit_cast<T>(Bits<T>(0))) {
  return widened(index) < table.length ? table.items[index] : fill;
}

template <class Index>
WARPKIT_FN bool bit(Table<u8> bitmap, Index index) {
  return gather(bitmap, widened(index) / 8) >> (index & 7) & 1;
}

// The long operations again, as functions that a kernel has one copy of.
namespace called {

#define WARPKIT_CALLED(name)                   \
  template <class... T>                        \
  WARPKIT_CALLED_FN auto name(T... operands) { \
    return operations::name(operands...);      \
  }

WARPKIT_CALLED(div)
WARPKIT_CALLED(rem)
WARPKIT_CALLED(exp)
WARPKIT_CALLED(ln)
WARPKIT_CALLED(sqrt)
WARPKIT_CALLED(sin)
WARPKIT_CALLED(cos)
WARPKIT_CALLED(tanh)
WARPKIT_CALLED(powf)

#undef WARPKIT_CALLED

}  // namespace called
}  // namespace warpkit::detail::operations
