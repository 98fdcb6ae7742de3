// Log-probabilities under the raw logits. One read of a row finds both its likeliest tokens and its sum of
// exponentials.
#pragma once
#include <warpkit/device/sieve.cuh>
#include <warpkit/device/softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct ReportArguments {
  f32* log_probs;  // Of the drawn tokens; or null.
  u64* meetings;   // With those, one for each row. They start and end as zero.
  f32* top_log_probs;
  u32* top_tokens;  // Are there already, if the sieve cannot hold so many.
  u32 top_count;

  WARPKIT_FN bool is_wanted() const { return log_probs || top_count; }
};

struct ReportStorage {
  ExpSum of_warps[WARP_SIZE], of_row;
};

// NaN if the row has a NaN or +inf.
WARPKIT_FN f32 log_probability(f32 logit, ExpSum sum) {
  return logit - sum.peak - (sum.scaled <= SumOfExps<f32>::LARGEST ? logf(sum.scaled) : from_bits<f32>(~0u));
}

// A drawn token's log-probability needs its logit from one cluster, which passes that as a sum of one, and the row's
// sum from another. Neither waits: whichever comes second writes it.
WARPKIT_FN void meet(const ReportArguments& a, u64 row, ExpSum mine, bool is_token) {
  const u64 left = atomicExch(a.meetings + row, bit_cast<u64>(mine));
  if (left == 0) return;
  a.meetings[row] = 0;
  const ExpSum theirs = bit_cast<ExpSum>(left);
  a.log_probs[row] = is_token ? log_probability(mine.peak, theirs) : log_probability(theirs.peak, mine);
}

// A cluster reports on row `index`, which is not empty.
template <class T>
WARPKIT_FN void report_row(const ReportArguments& a, u64 index, Sieve<LogitRow<T>> sieve, ReportStorage& storage) {
  const FoldArguments unused = {};
  const SumOfExps<T> fold{unused};
  const LogitRow<T>& row = sieve.row;
  const Cluster cluster = sieve.cluster;

  // Read the row, and sum each warp's part of it.
  ExpSum sum = fold.identity();
  sieve.read([&](PackedVector<T> logits, u32 best_key) {
    const f32 peak = fminf(fmaxf(sum.peak, f32(row.item_with(best_key))), fold.LARGEST);
    f32 scaled = 0;
#pragma unroll
    for (u32 i = 0; i < row.WIDTH; i++) scaled += quick_exp(logits.number(i) - peak);
    sum = {peak, sum.scaled * quick_exp(sum.peak - peak) + scaled};
  });
  if (cluster.rank == 0 && threadIdx.x < row.edges)
    sum = fold(sum, fold.lift(row.item(row.edge_position(threadIdx.x)), 0));
  sum = fold.across_lanes(sum, WARP_SIZE);
  if (lane_index() == 0) storage.of_warps[warp_index()] = sum;

  // The sieve's barriers also serve to add up those sums.
  const bool ranks = a.top_count <= sieve.capacity();
  const u32 k = ranks ? max(a.top_count, 1u) : 1;
  Window<u64> window = sieve.survey(k);
  if (cluster.rank == 0 && warp_index() == 0) {
    sum = fold.identity();
    for (u32 block = 0; block < cluster.size && lane_index() < blockDim.x / WARP_SIZE; block++)
      sum = fold(sum, *cluster.peer(storage.of_warps + lane_index(), block));
    sum = fold.across_lanes(sum, WARP_SIZE);
    if (lane_index() == 0) storage.of_row = sum;
  }
  sieve.list_cells(window.low);
  const u32 count = sieve.gather_best(window, k);
  if (cluster.rank > 0) return;

  // Write the results.
  sieve.sort(window, count, k);
  if (a.log_probs && threadIdx.x == blockDim.x - 1) meet(a, index, storage.of_row, false);
  for (u32 rank = threadIdx.x; rank < a.top_count; rank += blockDim.x) {
    const u64 at = index * a.top_count + rank;
    if (ranks) a.top_tokens[at] = row.position_of(sieve.survivors()[rank]);
    const T logit = ranks ? row.item_of(sieve.survivors()[rank]) : row.item(a.top_tokens[at]);
    a.top_log_probs[at] = log_probability(f32(logit), storage.of_row);
  }
}

}  // namespace warpkit::detail
