// What a request remembers of each token of the vocabulary, and what that does to the token's logit.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 USE_IN_PROMPT = 1;
WARPKIT_MIRROR constexpr u32 USE_IN_OUTPUT = 2;  // Is added for each time.

WARPKIT_MIRROR struct TokenRecord {
  u32 token;
  f32 bias;
  u32 uses;
};

WARPKIT_MIRROR struct Penalties {
  f32 repetition;
  f32 frequency;
  f32 presence;

  // Each step rounds once, as in the CPU reference. A ban holds whatever the logit, and nothing else moves an infinite
  // one, where it might meet the opposite infinity and give a NaN.
  WARPKIT_FN f32 apply(f32 logit, TokenRecord record) const {
    if (record.bias < 0 && isinf(record.bias)) return record.bias;
    if (isinf(logit)) return logit;
    logit = __fadd_rn(logit, record.bias);
    if (record.uses) logit = logit < 0 ? __fmul_rn(logit, repetition) : __fdiv_rn(logit, repetition);
    const u32 count = record.uses / USE_IN_OUTPUT;
    return count ? __fsub_rn(__fsub_rn(logit, __fmul_rn(frequency, f32(count))), presence) : logit;
  }
};

WARPKIT_MIRROR struct HistorySummary {
  Penalties penalties;
  u32 records;
};

// Arrays with a part for each slot. Only the tokens that have been used or biased have a record, and a step reads just
// those and the marks.
WARPKIT_MIRROR struct HistoryTables {
  HistorySummary* summaries;
  TokenRecord* records;  // In no order.
  u32* marks;            // A bit for each token that has a record.
  u32* places;           // For each marked token, which record that is.
  u32 vocabulary;
  u32 words;  // Of marks, for each slot.

  WARPKIT_FN TokenRecord* records_of(u64 slot) const { return records + slot * vocabulary; }
  WARPKIT_FN u32& place_of(u64 slot, u32 token) const { return places[slot * vocabulary + token]; }
  WARPKIT_FN u32* marks_of(u64 slot) const { return marks + slot * words; }

  // Returns whether the mark is new.
  WARPKIT_FN bool mark(u64 slot, u32 token) const {
    return ~atomicOr(marks_of(slot) + token / 32, 1u << token % 32) >> token % 32 & 1;
  }

  WARPKIT_FN void put(u64 slot, u32 place, TokenRecord added) const {
    records_of(slot)[place] = added;
    place_of(slot, added.token) = place;
  }

  // Each thread of a block that `has_token` adds it to a slot's output. They may share slots and tokens.
  WARPKIT_FN void add_to_output(bool has_token, u64 slot, u32 token) const {
    const bool is_new = has_token && mark(slot, token);
    if (is_new) put(slot, atomicAdd(&summaries[slot].records, 1), {token, 0, USE_IN_OUTPUT});
    __syncthreads();
    if (has_token && !is_new) atomicAdd(&records_of(slot)[place_of(slot, token)].uses, USE_IN_OUTPUT);
  }
};

WARPKIT_MIRROR struct FillHistoryArguments {
  HistoryTables tables;
  const TokenRecord* records;  // Each for another token.
  u64 slot;
  u32 count;
  u32 sets_penalties;
  Penalties penalties;
};

// The slot's marks start as zeros.
WARPKIT_FN void fill_history_of_slot(const FillHistoryArguments& a) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index == 0) a.tables.summaries[a.slot].records = a.count;
  if (index == 0 && a.sets_penalties) a.tables.summaries[a.slot].penalties = a.penalties;
  if (index >= a.count) return;
  a.tables.put(a.slot, index, a.records[index]);
  a.tables.mark(a.slot, a.records[index].token);
}

}  // namespace warpkit::detail
