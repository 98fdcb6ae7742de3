// What reductions and scans combine their items with: a monoid, which is an associative operator with an identity.
//
// A monoid has the types `Item` and `Total`, and
//   Total identity()
//   Total map(Item, u64 index)                            the total of one item
//   Total operator()(Total earlier, Total later)
// To reduce rows or segments straight from memory it must be commutative, and also have
//   Total accumulate(Total, Array<Item, N>, u64 index)    adds a vector of items, the first of which is at `index`
//   Total across_lanes(Total, u32 lanes)                  `warp_reduce`, or something quicker
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// Makes a monoid of an operator that has no identity, by adding one that the operator never sees.
template <class T, class Op>
struct WithIdentity {
  using Item = T;
  struct Total {
    T value;
    u32 exists;

    WARPKIT_FN explicit operator T() const { return value; }
  };
  Op op;

  WARPKIT_FN Total identity() const { return {}; }
  WARPKIT_FN Total map(T item, u64) const { return {item, true}; }

  WARPKIT_FN Total operator()(Total a, Total b) const {
    return a.exists && b.exists ? Total{op(a.value, b.value), true} : a.exists ? a : b;
  }

  template <u32 N>
  WARPKIT_FN Total accumulate(Total total, const Array<T, N>& items, u64) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) total = (*this)(total, {items[i], true});
    return total;
  }

  WARPKIT_FN Total across_lanes(Total total, u32 lanes) const { return warp_reduce(total, *this, lanes); }
};

}  // namespace warpkit::detail
