// The lower and upper bounds (search/search.cuh) of queries that are an expression.
#pragma once
#include <warpkit/device/jit/evaluate.cuh>
#include <warpkit/device/search/search.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedSearchArguments {
  ExpressionArguments queries;
  SearchArguments search;
};

template <class Formula, class T, bool IS_FLOAT>
WARPKIT_FN void fused_search(const FusedSearchArguments& a) {
  search_for<T, IS_FLOAT>(a.search, [&] { return ComputedIterator<Formula, T>{{a.queries}}; });
}

}  // namespace warpkit::detail
