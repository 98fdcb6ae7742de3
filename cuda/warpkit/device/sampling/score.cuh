// The log-probability and the rank of a given token in each row, in one read: a reduction (reduce/rows.cuh) whose total
// is the row's online softmax and the number of tokens that come before the given one.
#pragma once
#include <warpkit/device/reduce/rows.cuh>
#include <warpkit/device/sampling/draw.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct ScoreArguments {
  MonoidArguments monoid;  // Its items are the logits, and its results the log-probabilities.
  const u32* tokens;
  u32* ranks;
};

WARPKIT_MIRROR constexpr u32 SCORE_TOTAL_BYTES = 16;

template <class T>
struct TokenScore {
  using Item = T;
  struct Total {
    OnlineSoftmax softmax;
    u32 ahead;
  };
  static_assert(sizeof(Total) == SCORE_TOTAL_BYTES);

  LogSumExp<T> softmax;
  u64 index;  // The token's, among all the logits.
  f32 logit;

  WARPKIT_FN Total identity() const { return {softmax.identity(), 0}; }
  WARPKIT_FN Total map(T item, u64 at) const { return accumulate(identity(), Array<T, 1>{item}, at); }
  WARPKIT_FN Total operator()(Total x, Total y) const { return {softmax(x.softmax, y.softmax), x.ahead + y.ahead}; }

  template <u32 N>
  WARPKIT_FN Total accumulate(Total total, const Array<T, N>& items, u64 at) const {
    // The items before the token win a tie with it.
    const u32 before = index > at ? min(index - at, u64(N)) : 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) total.ahead += i < before ? f32(items[i]) >= logit : f32(items[i]) > logit;
    return {softmax.accumulate(total.softmax, items, at), total.ahead};
  }

  WARPKIT_FN Total across_lanes(Total total, u32 lanes) const {
    return {softmax.across_lanes(total.softmax, lanes), warp_reduce(total.ahead, Sum{}, lanes)};
  }
};

template <class T>
WARPKIT_FN void score_tokens(const ScoreArguments& a) {
  pdl_wait();
  const RowGroup group(a.monoid.plan);
  const Load<T> logits = {static_cast<const T*>(a.monoid.items)};
  const u64 token = group.has_row ? a.tokens[group.row] : NO_TOKEN, index = group.span.begin + token;
  const f32 logit = token < group.span.length ? f32(logits(index)) : from_bits<f32>(~0u);
  reduce_rows(a.monoid.plan, logits, TokenScore<T>{{a.monoid}, index, logit}, [&](u64 row, auto total) {
    const f32 log_prob = log_probability(logit, total.softmax);
    static_cast<f32*>(a.monoid.results)[row] = log_prob;
    a.ranks[row] = isnan(log_prob) ? NO_TOKEN : total.ahead;
  });
}

}  // namespace warpkit::detail
