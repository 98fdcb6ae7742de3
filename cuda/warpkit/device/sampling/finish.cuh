// What follows the first pass over a row that has a token: the draw, or the search for its cut, by each of the methods.
#pragma once
#include <warpkit/device/sampling/cut.cuh>
#include <warpkit/device/sampling/index_order.cuh>
#include <warpkit/device/sampling/row_cdf.cuh>

namespace warpkit::detail {

// One block of each team concludes its row. Its first warp has the token or the cut.
struct Outcome {
  bool concludes;
  u32 token = NO_TOKEN;
  Cut cut = {};
};

WARPKIT_FN Outcome outcome_of(Located token, u64 low, f32 best, const Slot& slot) {
  return {true, token_of(token.key), {max(token.key, low), token.end, best, slot.scale, slot.max_gap}};
}

// The draw or the cut in index order, with a temperature alone.
template <class Row>
WARPKIT_FN Outcome finish_in_one_attempt(const ChunkedRow<Row>& row, bool finds_cut) {
  const IndexOrder<Row> order(row);
  if (finds_cut) return outcome_of({0, 0, order.total()}, above_minus_infinity(), row.best(), row.storage.slot);
  return {true, row.warp == 0 ? order.only_attempt() : NO_TOKEN};
}

// The draw or the cut from the best k tokens.
template <class Row>
WARPKIT_FN Outcome finish_among_best(const ChunkedRow<Row>& row, u32 k, bool finds_cut) {
  SampleStorage& storage = row.storage;
  if (k == 1) return outcome_of({best_token(row), 0, 1ull << WEIGHT_BITS}, 0, row.best(), storage.slot);
  const u32 count = sort_best_tokens(row, k, above_minus_infinity());
  SortedCdf::lay_out(count, row.best(), storage);
  if (row.warp > 0) return {true};
  const SortedCdf cdf(count, storage);
  const Located token = pick_by_rank(cdf, storage.random, nucleus_of(cdf.total, storage.slot.top_p), finds_cut);
  return outcome_of(token, SampleStorage::sorted()[count - 1], row.best(), storage.slot);
}

// Any other, which may take more passes. `k` is the top-k, or else the row's length. It is out of line, so that its
// many values leave the other methods' registers alone.
template <class Row>
__device__ __noinline__ Outcome finish_in_passes(const Row logits, u32 best_key, Team team, u32 k, bool finds_cut,
                                                 SampleStorage& storage) {
  ChunkedRow<Row> row(logits, storage);
  row.best_key = best_key;
  const Slot& slot = storage.slot;
  if (shuffle(slot.top_k == BY_INDEX && !finds_cut, 0)) {
    if (const u64 key = IndexOrder<Row>(row).draw_with_cuts(team)) return {true, token_of(key)};
  }

  // A large top-k is a cut too: of a CDF in which every token weighs 1.
  u64 low = above_minus_infinity();
#pragma unroll 1
  for (bool counts = k < logits.length;; counts = false) {
    RowCdf<Row> cdf(row, team, low, counts);
    const Located token =
        pick_by_rank(cdf, storage.random, counts ? k : nucleus_of(cdf.total, slot.top_p), counts || finds_cut);
    if (!counts) return outcome_of(token, low, row.best(), slot);
    low = max(low, token.key);
  }
}

}  // namespace warpkit::detail
