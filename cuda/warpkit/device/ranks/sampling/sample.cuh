// Draws a token from each row of a split vocabulary: the very one that sampling/sample.cuh draws from the whole row.
//
// One all-gather brings each rank's best k tokens and its chunks' offers. A block then takes each row:
//
//   the request                 method        with
//   a top-k of up to 1,024      CANDIDATES    the merged best tokens
//   a temperature alone         ONE_ATTEMPT   chunk_offers.cuh
//   any other                   SEARCH        radix_search.cuh: a launch and an all-reduce for each round
//
// A search in index order also has the holder of each attempt's chunk draw its token. The first all-reduce shares
// those.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/core/barrier.cuh>
#include <warpkit/device/ranks/sampling/chunk_offers.cuh>
#include <warpkit/device/ranks/sampling/radix_search.cuh>
#include <warpkit/device/sampling/cut.cuh>

namespace warpkit::detail {

static_assert(SHARD_THREADS == MAX_CDF && SHARD_THREADS == MAX_CHUNKS && SHARD_THREADS == INDEX_ATTEMPTS * WARP_SIZE);

// The most candidates in all the lists of a row.
WARPKIT_MIRROR constexpr u32 MAX_LISTED = 2048;

WARPKIT_MIRROR struct SplitSampleArguments {
  ChunkArguments chunks;
  const void* best_logits;  // The candidates: [lists][rows][candidates], best first.
  const u32* best_tokens;
  void* progress;  // These three are for a plan with rounds, and have a part for each row.
  u64* attempts;
  u64* sums;
  f32* processed_log_probs;  // Or null.
  u32* finished;             // Counts rows, and starts and ends as zero.
  u32 lists;                 // One for each rank, or 1 if they are too many for a block and have been merged.
  u32 key_bytes;
  u32 rounds;
  u32 launch;  // How many rounds have been summed.

  // If there are rounds for two searches, the first is for the top-k.
  WARPKIT_FN Round round(u32 number) const { return {number % key_bytes, key_bytes, number + key_bytes < rounds}; }
};

struct CandidateKeys {
  u64 listed[MAX_LISTED], best[MAX_CDF];
};

struct SplitSampleStorage {
  Progress progress;
  u64 ends[2 * MAX_CDF];  // With room for a Cdf of wrong sums to stray.
  BlockStorage<u32, SHARD_THREADS> best;
  union {
    CandidateKeys candidates;
    ChunkOffer offers[MAX_CHUNKS];
    SearchHistograms histograms;
  };
};

// Puts the best k of a row's lists in `storage.candidates.best`. A candidate's rank is how many are ahead of it in all
// the lists. This ends in a barrier.
template <class T>
WARPKIT_FN void merge_lists(const SplitSampleArguments& a, u32 row, u32 k, SplitSampleStorage& storage) {
  for (u32 i = threadIdx.x; i < a.lists * k; i += SHARD_THREADS) {
    const u64 at = a.chunks.part(i / k, row) * a.chunks.rows.candidates + i % k;
    storage.candidates.listed[i] = pack_token(f32(static_cast<const T*>(a.best_logits)[at]), a.best_tokens[at]);
  }
  __syncthreads();
  for (u32 i = threadIdx.x; i < a.lists * k; i += SHARD_THREADS) {
    const u64 key = storage.candidates.listed[i];
    u32 rank = 0;
#pragma unroll 4
    for (u32 list = 0; list < a.lists; list++) {
      u32 ahead = 0;
#pragma unroll
      for (u32 step = MAX_CDF; step > 0; step /= 2) {
        if (ahead + step <= k && storage.candidates.listed[list * k + ahead + step - 1] > key) ahead += step;
      }
      rank += ahead;
    }
    if (rank < k) storage.candidates.best[rank] = key;
  }
  __syncthreads();
}

// The next three are called by the whole block, and leave the progress in its first warp.

template <class T>
WARPKIT_FN void draw_from_candidates(const SplitSampleArguments& a, u32 row, Progress& progress,
                                     SplitSampleStorage& storage) {
  const u32 k = a.chunks.rows.top_k_of(progress.slot);
  merge_lists<T>(a, row, k, storage);
  progress.best = logit_of(storage.candidates.best[0]);
  const f32 gap = progress.gap_of(logit_of(storage.candidates.best[min(threadIdx.x, k - 1)]));
  Cdf::lay_out(storage.ends, k, [&](u32) { return weight_at(gap); });
  const u32 likely = __syncthreads_count(threadIdx.x < k && gap <= progress.slot.max_gap);
  if (uniform_warp_index() > 0 || !(progress.best > minus_infinity())) return;

  const Cdf cdf(storage.ends, k);
  progress.aim(cdf.end_of(max(likely, 1u) - 1), cdf.total);
  for (auto& [point, found] : progress.searches.items) {
    const auto [rank, begin, end] = locate_safely(cdf, k, point);
    found = {storage.candidates.best[rank], begin, end};
  }
  progress.draw_by_rank();
}

// Draws the token, or else starts a search.
template <class T>
WARPKIT_FN void draw_from_chunks(const SplitSampleArguments& a, u32 row, Method method, Progress& progress,
                                 SplitSampleStorage& storage) {
  const ChunkArguments& chunks = a.chunks;
  const Slot& slot = progress.slot;
  const u32 count = chunks.chunks(), attempt = uniform_warp_index();
  collect_offers<T>(chunks, row, slot.scale, progress.random, storage.offers);
  const ChunkOffer mine = storage.offers[min(threadIdx.x, count - 1)];
  progress.best = logit_of_key(block_reduce(mine.best_key, Max{}, storage.best));
  Cdf::lay_out(storage.ends, count,
               [&](u32) { return weigh_chunk(mine.weight, progress.gap_of(logit_of_key(mine.best_key)), slot); });
  __syncthreads();
  if (!(progress.best > minus_infinity())) return;

  const Cdf cdf(storage.ends, count);
  const u32 chunk = locate_safely(cdf, count, progress.random.point(DRAW_ATTEMPTS + 2 * attempt, cdf.total)).index;
  const ChunkOffer& offer = storage.offers[chunk];
  progress.is_searching = method == Method::SEARCH;
  if (!progress.is_searching) {
    progress.drawn = offer.drawn, progress.total = cdf.total;
  } else if (slot.top_k == BY_INDEX &&
             chunk * chunks.chunk_tokens - chunks.rows.first_token < chunks.rows.plain.shape.longest) {
    // This rank holds the chunk's first token.
    const ChunkLogits<T> logits = offer.seam == NO_SEAM ? ChunkLogits<T>::of_shard(chunks, row, chunk)
                                                        : ChunkLogits<T>::of_seam(chunks, row, offer.seam);
    const u64 key = logits.draw(offer, slot.scale, progress.random, attempt);
    if (lane_index() == 0) a.attempts[u64(row) * INDEX_ATTEMPTS + attempt] = key;
  }
}

WARPKIT_FN void end_round(const SplitSampleArguments& a, u32 row, Round round, Progress& progress,
                          SplitSampleStorage& storage) {
  Cdf::lay_out(storage.ends, SEARCH_SUMS, [&](u32 bin) { return a.sums[u64(row) * SEARCH_SUMS + bin]; });
  __syncthreads();
  if (uniform_warp_index() > 0) return;
  choose_bytes(progress, round, a.chunks.rows.top_k_of(progress.slot), storage.ends);
  if (round.counts || !round.is_last()) return;

  progress.draw_by_rank();
  const u64 key = a.attempts[u64(row) * INDEX_ATTEMPTS + lane_index()];
  const bool is_kept = progress.slot.top_p == 1 ? progress.gap_of(logit_of(key)) <= progress.slot.max_gap
                                                : key >= progress.searches[0].found.key;
  if (const u32 kept = __ballot_sync(ALL_LANES, key && is_kept)) progress.drawn = shuffle(key, __ffs(kept) - 1);
}

// Writes the row's results from thread 0's progress, and moves its slot on.
WARPKIT_FN void conclude_row(const SplitSampleArguments& a, u32 row, const Progress& progress) {
  const ShardRows& rows = a.chunks.rows;
  const u32 token = token_of(progress.drawn) < rows.vocabulary ? token_of(progress.drawn) : NO_TOKEN;
  if (threadIdx.x == 0) {
    const Cut cut = {0, progress.total, progress.best, progress.slot.scale};
    rows.plain.tokens[row] = token;
    if (a.processed_log_probs)
      a.processed_log_probs[row] =
          token == NO_TOKEN ? __uint_as_float(~0u) : cut.log_probability(logit_of(progress.drawn));
  }

  // Mapped rows may share a slot and must all see it as it was, so the last of them goes on for all.
  const bool is_mapped = rows.plain.slot_of_row;
  if (is_mapped && !is_last_block(a.finished, rows.plain.shape.count)) return;
  const u32 first = is_mapped ? 0 : row, end = is_mapped ? rows.plain.shape.count : row + 1;
  __syncthreads();
  for (u64 other = u64(first) + threadIdx.x; other < end; other += SHARD_THREADS) {
    if (rows.method(other) != Method::IDLE) atomicAdd(&rows.plain.slots[rows.plain.slot_index(other)].position, 1);
  }
  __syncthreads();
  if (rows.histories.marks) add_tokens(rows.plain, rows.histories, first, end);
}

template <class T>
WARPKIT_FN void sample_split(const SplitSampleArguments& a) {
  __shared__ SplitSampleStorage storage;
  const ShardRows& rows = a.chunks.rows;
  const u32 row = blockIdx.x;
  Progress* const saved = static_cast<Progress*>(a.progress) + row;
  pdl_wait();
  pdl_launch_dependents();

  Progress progress = {};
  const auto takes_part = [&](const Progress& progress, u32 round) {
    return progress.is_searching && (!a.round(round).counts || rows.top_k_of(progress.slot));
  };
  if (a.launch > 0) {
    progress = *saved;
    if (takes_part(progress, a.launch - 1)) end_round(a, row, a.round(a.launch - 1), progress, storage);
  } else {
    if (a.rounds && threadIdx.x < INDEX_ATTEMPTS) a.attempts[u64(row) * INDEX_ATTEMPTS + threadIdx.x] = 0;
    if (const Method method = rows.method(row); method != Method::IDLE) {
      progress.slot = rows.plain.slots[rows.plain.slot_index(row)], progress.random = rows.random(row);
      if (method == Method::CANDIDATES) {
        draw_from_candidates<T>(a, row, progress, storage);
      } else {
        draw_from_chunks<T>(a, row, method, progress, storage);
      }
    }
  }
  if (a.launch == a.rounds) return conclude_row(a, row, progress);

  __syncthreads();
  if (threadIdx.x == 0) *saved = storage.progress = progress;
  __syncthreads();
  if (takes_part(storage.progress, a.launch)) {
    weigh_bytes(raw_row<T>(rows.plain, row), rows.first_token, storage.progress, a.round(a.launch), storage.histograms,
                a.sums + u64(row) * SEARCH_SUMS);
  }
}

}  // namespace warpkit::detail
