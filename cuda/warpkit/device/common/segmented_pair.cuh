// A segmented scan as an ordinary one, after Blelloch: over pairs of a total and the heads that it has passed.
//
// A head is the first item of a segment.
#pragma once
#include <warpkit/core/operators.cuh>

namespace warpkit::detail {

template <class Total>
struct SegmentedPair {
  Total total;  // Since the last head.
  u32 heads;    // How many there are or, if SegmentedOp does not count them, whether there are any.
};

// Makes an associative operator on pairs from one on totals. `Heads` is Sum to count the heads.
template <class Op, class Heads = Or>
struct SegmentedOp {
  Op op;

  template <class Pair>
  WARPKIT_FN Pair operator()(Pair earlier, Pair later) const {
    return {later.heads ? later.total : op(earlier.total, later.total), Heads{}(earlier.heads, later.heads)};
  }
};

}  // namespace warpkit::detail
