// The reduction of an expression along a middle axis (reduce/axis.cuh).
#pragma once
#include <warpkit/device/jit/evaluate.cuh>
#include <warpkit/device/reduce/axis.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedAxisArguments {
  ExpressionArguments items;
  AxisArguments axis;
};

template <class Formula, class Item>
struct ComputedLines {
  using Cursor = u64;
  Evaluate<Formula, Item> load;

  WARPKIT_FN Cursor first() const { return 0; }
  WARPKIT_FN Item operator[](Cursor at) const { return load(at); }
};

template <class Formula, class Monoid>
WARPKIT_FN void transform_reduce_axis(const FusedAxisArguments& a) {
  using Item = typename Monoid::Item;
  const ComputedLines<Formula, Item> lines = {{a.items}};
  const MonoidArguments& m = a.axis.monoid;
  const Monoid monoid = {m};
  reduce_lines<AXIS_REDUCE_LOADS>(a.axis, lines, monoid, [&](u64 at, u64 first, typename Monoid::Total total) {
    if constexpr (is_same<Monoid, ArgGreatest<Item>>) {
      // The least or the greatest item is in no buffer, so it is computed again.
      const AxisGrid& grid = a.axis.grid;
      static_cast<Item*>(m.results)[at] =
          grid.length ? lines[first + total.index() * grid.inner] : from_bits<Item>(m.identity);
    } else {
      monoid.store(at, total);
    }
  });
}

}  // namespace warpkit::detail
