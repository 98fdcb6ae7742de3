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

// `Index` is unsigned.
template <class Items, class Indices, class Index, class Monoid, class Result, u32 FIELDS>
WARPKIT_FN void fused_reduce_few_groups(const FusedScatterReduceArguments& a) {
  const auto fields_of = [&](u64 row, u64 column) {
    const auto item = Evaluate<Items, Array<typename Monoid::Item, FIELDS>>{a.items}(row * a.reduce.stride + column);
    Array<typename Monoid::Total, FIELDS> totals;
#pragma unroll
    for (u32 i = 0; i < FIELDS; i++) totals[i] = Monoid{a.reduce.monoid}.map(item[i], 0);
    return totals;
  };
  reduce_few_groups_of<Monoid, Result, FIELDS, div_ceil(FEW_GROUPS_BATCH, FIELDS)>(
      a.reduce, Evaluate<Indices, Index>{a.indices}, fields_of);
}

}  // namespace warpkit::detail
