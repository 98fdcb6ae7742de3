// An expression as the input of a user's operator (custom.cuh).
#pragma once
#include <warpkit/device/jit/custom.cuh>
#include <warpkit/device/jit/evaluate.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedCustomArguments {
  ExpressionArguments items;
  CustomArguments custom;
};

// The formula's results have the bits of the user's type.
template <class Formula>
struct ComputedInput {
  using Arguments = FusedCustomArguments;

  WARPKIT_FN static const CustomArguments& custom(const Arguments& a) { return a.custom; }

  template <class Item>
  WARPKIT_FN static Evaluate<Formula, Item> loader(const Arguments& a) {
    return {a.items};
  }
};

}  // namespace warpkit::detail
