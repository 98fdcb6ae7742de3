// The built-in operators. An operator is any associative functor; its operands keep their order unless it declares
// `static constexpr bool COMMUTATIVE = true`.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {
namespace detail {

template <class Op, class = void>
constexpr bool is_commutative = false;
template <class Op>
constexpr bool is_commutative<Op, decltype(void(Op::COMMUTATIVE))> = Op::COMMUTATIVE;

template <class T>
constexpr bool is_integer = is_same<T, u32> || is_same<T, i32> || is_same<T, u64> || is_same<T, i64>;

// Whether b is a NaN and a is not.
template <class T>
WARPKIT_FN bool is_first_nan(T a, T b) {
  if constexpr (is_same<T, f32> || is_same<T, f64>) {
    return b != b && a == a;
  } else {
    return false;
  }
}

// One predicated instruction, where the compiler would use two or three.
WARPKIT_FN void add_if(bool wanted, u32& sum, u32 step) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }" : "+r"(sum) : "r"(u32(wanted)), "r"(step));
}

}  // namespace detail

#define WARPKIT_OPERATOR(Name, symbol)        \
  struct Name {                               \
    static constexpr bool COMMUTATIVE = true; \
    template <class T>                        \
    WARPKIT_FN T operator()(T a, T b) const { \
      return a symbol b;                      \
    }                                         \
  };
WARPKIT_OPERATOR(Sum, +)
WARPKIT_OPERATOR(Product, *)
WARPKIT_OPERATOR(And, &)
WARPKIT_OPERATOR(Or, |)
WARPKIT_OPERATOR(Xor, ^)
#undef WARPKIT_OPERATOR

// Min and Max return a NaN if there is one, and the earlier of two equal values.
struct Min {
  template <class T>
  WARPKIT_FN T operator()(T a, T b) const {
    return b < a || detail::is_first_nan(a, b) ? b : a;
  }
};

struct Max {
  template <class T>
  WARPKIT_FN T operator()(T a, T b) const {
    return a < b || detail::is_first_nan(a, b) ? b : a;
  }
};

struct Less {
  template <class T>
  WARPKIT_FN bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

struct Greater {
  template <class T>
  WARPKIT_FN bool operator()(const T& a, const T& b) const {
    return b < a;
  }
};

}  // namespace warpkit
