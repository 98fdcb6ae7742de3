// Selects by an expression, whose values are never stored.
#pragma once
#include <warpkit/device/compact/select.cuh>
#include <warpkit/device/jit/expression.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SelectWhereArguments {
  ExpressionArguments expression;
  SelectArguments select;
};

// Flags the items for which a formula is true.
template <class Formula>
struct Satisfies {
  Evaluate<Formula, u8> values;

  WARPKIT_FN bool operator()(u64 at) const { return values(at); }
  WARPKIT_FN bool can_fetch() const { return true; }
  WARPKIT_FN auto fetch(u64 at) const { return values.template words<8>(at); }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { values.prefetch(at, count); }

  template <class Fetched>
  WARPKIT_FN u32 eight(const Fetched& fetched, u64 at) const {
    return ByteFlags::eight(bit_cast<u64>(values.template unpack<8>(fetched, at)), at);
  }
};

template <class Formula>
WARPKIT_FN void select_satisfying(const SelectWhereArguments& a) {
  select_where(a.select, Satisfies<Formula>{{a.expression}});
}

}  // namespace warpkit::detail
