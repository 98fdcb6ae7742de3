// The first launch of a scatter-reduce into few groups (scatter_reduce/few_groups.cuh), of items and indices that are
// expressions.
#pragma once
#include <warpkit/device/jit/evaluate.cuh>
#include <warpkit/device/scatter_reduce/few_groups.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedScatterReduceArguments {
  ExpressionArguments items;
  ExpressionArguments indices;
  ScatterReduceArguments reduce;
};

// StoredFields for an expression.
template <class Formula, class Fields>
struct ComputedFields {
  Evaluate<Formula, Fields> load;
  u64 stride;

  WARPKIT_FN auto fetch(u32 row, u64 column) const { return load.template words<1>(row * stride + column); }

  template <class Fetched>
  WARPKIT_FN Fields unpack(const Fetched& fetched, u32 row, u64 column) const {
    return load.template unpack<1>(fetched, row * stride + column)[0];
  }
};

// `Index` is unsigned.
template <class Items, class Indices, class Index, class Monoid, class Result, u32 FIELDS, u32 BATCH>
WARPKIT_FN void fused_reduce_few_groups(const FusedScatterReduceArguments& a) {
  const ComputedFields<Items, Array<typename Monoid::Item, FIELDS>> items = {{a.items}, a.reduce.stride};
  reduce_few_groups_of<Monoid, Result, FIELDS, BATCH>(a.reduce, Evaluate<Indices, Index>{a.indices}, items);
}

}  // namespace warpkit::detail
