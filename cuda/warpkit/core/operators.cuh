// The built-in operators.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {

struct Sum {
  template <class T>
  WARPKIT_FN T operator()(T a, T b) const {
    return a + b;
  }
};

struct Min {
  template <class T>
  WARPKIT_FN T operator()(T a, T b) const {
    return b < a ? b : a;
  }
};

struct Max {
  template <class T>
  WARPKIT_FN T operator()(T a, T b) const {
    return a < b ? b : a;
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
