// Several reductions in one pass: each field of a zipped expression by an operator of its own.
#pragma once
#include <warpkit/device/jit/axis.cuh>
#include <warpkit/device/reduce/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MAX_REDUCED_FIELDS = 12;

WARPKIT_MIRROR struct ReduceEachArguments {
  ExpressionArguments items;  // With the plan, unless there is an axis.
  AxisArguments axis;
  void* results[MAX_REDUCED_FIELDS];
  u64 identities[MAX_REDUCED_FIELDS];  // As in MonoidArguments: an item's bits for a min or a max, and else a total's.
};

// An item's fields. A thread computes AT_ONCE items from a vector of each buffer, however many fields they have.
template <class T, u32 COUNT, u32 AT_ONCE>
struct Fields : Array<T, COUNT> {};

template <class T, u32 COUNT, u32 AT_ONCE>
constexpr u32 REDUCED_AT_ONCE<Fields<T, COUNT, AT_ONCE>> = AT_ONCE;

// The monoid, and the storer, of fields of type T. A min or a max keeps no index, so any one of equal items may win.
template <class T, u32 AT_ONCE, class... Ops>
struct EachField {
  static constexpr bool COMMUTATIVE = true;
  static constexpr u32 COUNT = sizeof...(Ops);
  using Number = decltype(+operations::operand(T()));  // It has at least 32 bits.
  using Item = Fields<T, COUNT, AT_ONCE>;
  using Total = Array<Number, COUNT>;
  const ReduceEachArguments& a;

  template <class Op>
  static constexpr bool PICKS = is_same<Op, Min> || is_same<Op, Max>;

  // Makes each field by `make(op, i)`.
  template <class Make>
  WARPKIT_FN static Total each(Make make) {
    u32 i = 0;
    return {Number(make(Ops{}, i++))...};
  }

  WARPKIT_FN Total identity() const {
    return each(
        [&](auto op, u32 i) { return from_bits<Conditional<PICKS<decltype(op)>, T, Number>>(a.identities[i]); });
  }

  WARPKIT_FN Total map(const Item& item, u64) const {
    return each([&](auto, u32 i) { return item[i]; });
  }

  WARPKIT_FN Total operator()(const Total& x, const Total& y) const {
    return each([&](auto op, u32 i) {
      using Operand = Conditional<PICKS<decltype(op)>, Number, operations::Wrapping<Number>>;
      return op(Operand(x[i]), Operand(y[i]));
    });
  }

  WARPKIT_FN Total accumulate(const Total& total, const Array<Item, AT_ONCE>& items, u64) const {
    Total sum = map(items[0], 0);
#pragma unroll
    for (u32 i = 1; i < AT_ONCE; i++) sum = (*this)(sum, map(items[i], 0));
    return (*this)(total, sum);
  }

  WARPKIT_FN Total across_lanes(const Total& total, u32 lanes) const { return warp_reduce(total, *this, lanes); }

  WARPKIT_FN void store(u64 segment, const Total& total) const {
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) static_cast<T*>(a.results[i])[segment] = T(total[i]);
  }
};

template <class Formula, class Monoid, u32 STRATEGY>
WARPKIT_FN void reduce_each(const ReduceEachArguments& a) {
  const Monoid monoid = {a};
  reduce<STRATEGY>(a.items.monoid.plan, Evaluate<Formula, typename Monoid::Item>{a.items}, monoid,
                   OwnStore<Monoid>{monoid});
}

template <class Formula, class Monoid, u32 LOADS>
WARPKIT_FN void reduce_each_along_axis(const ReduceEachArguments& a) {
  const Monoid monoid = {a};
  const auto store = [&](u64 at, u64, const typename Monoid::Total& total) { monoid.store(at, total); };
  reduce_lines<LOADS>(a.axis, ComputedLines<Formula, typename Monoid::Item>{{a.items}}, monoid, store);
}

}  // namespace warpkit::detail
