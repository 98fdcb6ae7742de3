// What the kernels of a sampling step are told of this rank's shard of the vocabulary. Every rank has a copy of each
// slot, and they stay equal because every rank draws the same tokens.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/arguments.cuh>
#include <warpkit/device/sampling/history.cuh>

namespace warpkit::detail {

// The block of each kernel that takes a whole row.
WARPKIT_MIRROR constexpr u32 SHARD_THREADS = 1024;

// The requests without a top-k that a plan takes.
WARPKIT_MIRROR constexpr u32 TAKES_NONE = 0;
WARPKIT_MIRROR constexpr u32 TAKES_TEMPERATURE = 1;
WARPKIT_MIRROR constexpr u32 TAKES_ANY = 2;

enum class Method { IDLE, CANDIDATES, ONE_ATTEMPT, SEARCH };

WARPKIT_MIRROR struct ShardRows {
  SampleArguments plain;  // Its shape is the shard's SHAPE_ROWS. It has no teams.
  HistoryTables histories;
  u32 rank;
  u32 ranks;
  u32 first_token;
  u32 vocabulary;
  u32 largest_k;
  u32 candidates;  // The largest k, or 0 if it is left to a search.
  u32 takes;
  u32 is_single_pass;

  // Or 0 for none.
  WARPKIT_FN u32 top_k_of(const Slot& slot) const { return slot.top_k == BY_INDEX ? 0 : min(slot.top_k, vocabulary); }

  // A request that the plan does not take is idle too.
  WARPKIT_FN Method method(u32 row) const {
    const u32 index = plain.slot_index(row);
    if (index >= plain.slot_count || histories.is_full(index)) return Method::IDLE;
    const Slot& slot = plain.slots[index];
    if (is_single_pass && !slot.is_single_pass()) return Method::IDLE;
    if (const u32 k = top_k_of(slot))
      return k > largest_k ? Method::IDLE : candidates ? Method::CANDIDATES : Method::SEARCH;
    if (slot.is_single_pass()) return takes >= TAKES_TEMPERATURE ? Method::ONE_ATTEMPT : Method::IDLE;
    return takes == TAKES_ANY ? Method::SEARCH : Method::IDLE;
  }

  // Rows that share a slot take its positions in their own order, as they must on every rank. The whole warp calls it.
  WARPKIT_FN RandomStream random(u32 row) const {
    const u32 index = plain.slot_index(row);
    u32 earlier = 0;
    for (u32 other = lane_index(); plain.slot_of_row && other < row; other += WARP_SIZE)
      earlier += plain.slot_of_row[other] == index;
    return RandomStream::at(plain.slots[index].seed, plain.slots[index].position + warp_reduce(earlier, Sum{}));
  }
};

WARPKIT_MIRROR struct ProcessShardArguments {
  ShardRows rows;
  const u32* mask;  // For the whole vocabulary; or null.
  f32* processed;
};

// Writes the shard after the logits processors.
template <class T>
WARPKIT_FN void process_shard(const ProcessShardArguments& a) {
  const u32 row = blockIdx.x, first = a.rows.first_token;
  const RawRow<T> raw = raw_row<T>(a.rows.plain, row);
  f32* const processed = a.processed + u64(row) * raw.length;
  const u32* const mask = a.mask + u64(row) * div_ceil(a.rows.vocabulary, 32u);
  const auto is_allowed = [&](u32 token) { return !a.mask || mask[token / 32] >> token % 32 & 1; };
  pdl_wait();
  pdl_launch_dependents();

#pragma unroll 4
  for (u32 i = threadIdx.x; i < raw.length; i += SHARD_THREADS) {
    const f32 logit = raw.logit(i);
    processed[i] = is_allowed(first + i) ? logit : minus_infinity();
  }
  const HistoryTables& histories = a.rows.histories;
  if (!histories.marks || a.rows.method(row) == Method::IDLE) return;
  __syncthreads();

  const u32 slot = a.rows.plain.slot_index(row);
  const HistorySummary summary = histories.summaries[slot];
  for (u32 place = threadIdx.x; place < summary.records; place += SHARD_THREADS) {
    const TokenRecord record = histories.records_of(slot)[place];
    if (const u32 i = record.token - first; i < raw.length && is_allowed(record.token))
      processed[i] = summary.process(raw.logit(i), record);
  }
}

}  // namespace warpkit::detail
