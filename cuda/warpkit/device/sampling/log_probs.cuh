// Log-probabilities under the raw logits. One read of a row finds both its likeliest tokens and its online softmax.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/device/sampling/best_tokens.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct LogProbArguments {
  f32* log_probs;   // Of the drawn tokens; or null.
  u64* rendezvous;  // With those, one for each row. They start and end as zero.
  f32* top_log_probs;
  u32* top_tokens;  // A top-k has written them already, if they are more than MAX_BEST_TOKENS.
  u32 top_count;

  WARPKIT_FN bool is_wanted() const { return log_probs || top_count; }
};

// A drawn token's log-probability needs its logit from one team, which passes that as a sum of one, and the row's
// sum from another. Neither waits: whichever comes second writes it.
WARPKIT_FN void meet(const LogProbArguments& a, u64 row, OnlineSoftmax mine, bool is_token) {
  const u64 left = atomicExch(a.rendezvous + row, bit_cast<u64>(mine));
  if (left == 0) return;
  a.rendezvous[row] = 0;
  const OnlineSoftmax theirs = bit_cast<OnlineSoftmax>(left);
  a.log_probs[row] = is_token ? log_probability(mine.max, theirs) : log_probability(theirs.max, mine);
}

// A team finds the log-probabilities of row `index`, which is not empty. It is out of line to spare the draw's
// registers.
template <class T>
__device__ __noinline__ void log_probs_of_row(const LogProbArguments& a, u64 index, const RawRow<T> logits,
                                              const Teams& teams, SampleStorage& storage) {
  constexpr f32 ONE = 1u << WEIGHT_BITS;
  const Team team = teams.mine();
  u64* const published = teams.my_published();

  // Here a chunk's weight is the sum of its exponentials.
  const u32 ticket = team.size > 1 && threadIdx.x == 0 ? team.take_ticket() : 0;
  ChunkedRow<RawRow<T>> row(logits, storage);
  row.summarize(
      team, published, [] { return true; },
      [](const LogitTile& tile, f32 best) {
        return u64(OnlineSoftmax::none().with<LANE_TOKENS>([&](u32 i) { return tile.logits[i]; }, best).sum_of_exps *
                   ONE);
      },
      [](const LogitTile&, f32, u64) { return EarlyDraw{}; });
  if (!__syncthreads_or(ticket == team.size - 1)) return;
  row.collect(team, published, true);
  row.find_best();
  if (team.size > 1) row.clear(published);

  f32 sum = 0;
  for (u32 chunk = threadIdx.x; chunk < row.chunks; chunk += blockDim.x)
    sum += f32(row.weight(chunk)) / ONE * quick_exp(row.best_of(chunk) - row.best());
  const OnlineSoftmax softmax = {row.best(), block_reduce<DYNAMIC>(sum, Sum{}, storage.float_sums)};
  if (a.log_probs && threadIdx.x == blockDim.x - 1) meet(a, index, softmax, false);

  const bool sorts = a.top_count - 1 < MAX_BEST_TOKENS;
  if (sorts) sort_best_tokens(row, a.top_count, pack_token(minus_infinity(), NO_TOKEN));
  for (u32 rank = threadIdx.x; rank < a.top_count; rank += blockDim.x) {
    const u64 at = index * a.top_count + rank, key = sorts ? SampleStorage::sorted()[rank] : 0;
    if (sorts) a.top_tokens[at] = token_of(key);
    a.top_log_probs[at] = log_probability(sorts ? logit_of(key) : logits.logit(a.top_tokens[at]), softmax);
  }
}

}  // namespace warpkit::detail
