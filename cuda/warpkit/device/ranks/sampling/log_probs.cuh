// Log-probabilities under the raw logits of a split vocabulary. Each rank offers its shard's online softmax, and the
// drawn token's logit if it holds that. After an all-gather, every rank combines those in the ranks' order.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/device/ranks/sampling/shard.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SoftmaxOffer {
  f32 max;
  f32 sum_of_exps;
  f32 logit;
  u32 has_token;
};

WARPKIT_MIRROR struct SplitLogProbArguments {
  ShardRows rows;
  SoftmaxOffer* offers;    // [ranks][rows]
  const void* top_logits;  // The merged best of each row.
  f32* log_probs;          // Or null.
  f32* top_log_probs;
  u32 top_count;
};

template <class T>
WARPKIT_FN void offer_softmax(const SplitLogProbArguments& a) {
  __shared__ BlockStorage<OnlineSoftmax, SHARD_THREADS> storage;
  const u32 row = blockIdx.x;
  const RawRow<T> shard = raw_row<T>(a.rows.plain, row);
  pdl_wait();
  pdl_launch_dependents();

  OnlineSoftmax softmax = OnlineSoftmax::none();
  for (u32 first = uniform_warp_index() * TILE; first < shard.length; first += SHARD_THREADS * LANE_TOKENS) {
    const LogitTile tile = shard.load(first);
    softmax = softmax.with<LANE_TOKENS>([&](u32 i) { return tile.logits[i]; },
                                        thread_reduce(tile.logits, [](f32 x, f32 y) { return fmaxf(x, y); }));
  }
  softmax = block_reduce(softmax, [](OnlineSoftmax x, OnlineSoftmax y) { return x + y; }, storage);
  if (threadIdx.x > 0) return;
  const u32 at = a.rows.plain.tokens[row] - a.rows.first_token;
  a.offers[a.rows.rank * a.rows.plain.shape.count + row] = {softmax.max, softmax.sum_of_exps,
                                                            at < shard.length ? shard.logit(at) : 0, at < shard.length};
}

// A warp takes each row.
template <class T>
WARPKIT_FN void write_split_log_probs(const SplitLogProbArguments& a) {
  const u32 row = blockIdx.x;
  pdl_wait();
  pdl_launch_dependents();

  OnlineSoftmax softmax = OnlineSoftmax::none();
  f32 logit = from_bits<f32>(~0u);
  for (u32 rank = 0; rank < a.rows.ranks; rank++) {
    const SoftmaxOffer offer = a.offers[rank * a.rows.plain.shape.count + row];
    softmax = softmax + OnlineSoftmax{offer.max, offer.sum_of_exps};
    if (offer.has_token) logit = offer.logit;
  }
  if (a.log_probs && threadIdx.x == 0) a.log_probs[row] = log_probability(logit, softmax);
  for (u64 at = u64(row) * a.top_count + threadIdx.x; at < (row + 1ull) * a.top_count; at += WARP_SIZE)
    a.top_log_probs[at] = log_probability(f32(static_cast<const T*>(a.top_logits)[at]), softmax);
}

}  // namespace warpkit::detail
