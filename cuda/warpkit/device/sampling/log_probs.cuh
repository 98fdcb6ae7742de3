// Log-probabilities under the raw logits. One read of a row finds both its likeliest tokens and its online softmax.
#pragma once
#include <warpkit/device/sampling/cluster_select.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct LogProbArguments {
  f32* log_probs;   // Of the drawn tokens; or null.
  u64* rendezvous;  // With those, one for each row. They start and end as zero.
  f32* top_log_probs;
  u32* top_tokens;  // A top-k has written them already, if they are more than a block holds.
  u32 top_count;

  WARPKIT_FN bool is_wanted() const { return log_probs || top_count; }
};

struct LogProbStorage {
  OnlineSoftmax of_warps[WARP_SIZE], of_row;
};

// A drawn token's log-probability needs its logit from one cluster, which passes that as a sum of one, and the row's
// sum from another. Neither waits: whichever comes second writes it.
WARPKIT_FN void meet(const LogProbArguments& a, u64 row, OnlineSoftmax mine, bool is_token) {
  const u64 left = atomicExch(a.rendezvous + row, bit_cast<u64>(mine));
  if (left == 0) return;
  a.rendezvous[row] = 0;
  const OnlineSoftmax theirs = bit_cast<OnlineSoftmax>(left);
  a.log_probs[row] = is_token ? log_probability(mine.max, theirs) : log_probability(theirs.max, mine);
}

// A cluster finds the log-probabilities of row `index`, which is not empty.
template <class T>
WARPKIT_FN void log_probs_of_row(const LogProbArguments& a, u64 index, ClusterSelect<LogitRow<T>> selector,
                                 LogProbStorage& storage) {
  const MonoidArguments unused = {};
  const LogSumExp<T> monoid{unused};
  const LogitRow<T>& row = selector.row;
  const Cluster cluster = selector.cluster;

  // Read the row, and sum each warp's part of it.
  OnlineSoftmax sum = monoid.identity();
  selector.read([&](PackedVector<T> logits, u32 best_key) {
    sum = sum.with<VECTOR_ITEMS<T>>([&](u32 i) { return logits.number(i); }, f32(row.item_with(best_key)));
  });
  if (cluster.rank == 0 && threadIdx.x < row.scalars)
    sum = monoid(sum, monoid.map(row.item(row.scalar_position(threadIdx.x)), 0));
  sum = monoid.across_lanes(sum, WARP_SIZE);
  if (lane_index() == 0) storage.of_warps[warp_index()] = sum;

  // The selection's barriers also serve to add up those sums.
  const bool ranks = a.top_count <= selector.capacity();
  const u32 k = ranks ? max(a.top_count, 1u) : 1;
  KeyRange<u64> range = selector.find_threshold(k);
  if (cluster.rank == 0 && warp_index() == 0) {
    sum = monoid.identity();
    for (u32 block = 0; block < cluster.size && lane_index() < blockDim.x / WARP_SIZE; block++)
      sum = monoid(sum, *cluster.peer(storage.of_warps + lane_index(), block));
    sum = monoid.across_lanes(sum, WARP_SIZE);
    if (lane_index() == 0) storage.of_row = sum;
  }
  selector.list_groups(range.low);
  const u32 count = selector.gather_best(range, k);
  if (cluster.rank > 0) return;

  // Write the results.
  selector.sort(range, count, k);
  if (a.log_probs && threadIdx.x == blockDim.x - 1) meet(a, index, storage.of_row, false);
  for (u32 rank = threadIdx.x; rank < a.top_count; rank += blockDim.x) {
    const u64 at = index * a.top_count + rank;
    if (ranks) a.top_tokens[at] = row.position_of(selector.candidates()[rank]);
    const T logit = ranks ? row.item_of(selector.candidates()[rank]) : row.item(a.top_tokens[at]);
    a.top_log_probs[at] = log_probability(f32(logit), storage.of_row);
  }
}

}  // namespace warpkit::detail
