// What a request remembers of each token of the vocabulary, and what that does to the token's logit.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 USE_IN_PROMPT = 1;
WARPKIT_MIRROR constexpr u32 USE_IN_OUTPUT = 2;  // Is added for each time.

WARPKIT_MIRROR struct TokenRecord {
  f32 bias;
  u32 uses;
};

WARPKIT_MIRROR struct Penalties {
  f32 repetition;
  f32 frequency;
  f32 presence;

  // Each step rounds once, as in the CPU reference.
  WARPKIT_FN f32 apply(f32 logit, TokenRecord record) const {
    logit = __fadd_rn(logit, record.bias);
    if (record.uses) logit = logit < 0 ? __fmul_rn(logit, repetition) : __fdiv_rn(logit, repetition);
    const u32 count = record.uses / USE_IN_OUTPUT;
    return count ? __fsub_rn(__fsub_rn(logit, __fmul_rn(frequency, f32(count))), presence) : logit;
  }
};

// Arrays with a part for each slot. A step reads the marks, and only the few records that they point to.
WARPKIT_MIRROR struct HistoryTables {
  Penalties* penalties;
  TokenRecord* records;
  u32* marks;  // A bit for each record that is not zero.
  u32 vocabulary;
  u32 words;  // Of marks, for each slot.

  WARPKIT_FN TokenRecord& record(u64 slot, u32 token) const { return records[slot * vocabulary + token]; }
  WARPKIT_FN u32& marks_around(u64 slot, u32 token) const { return marks[slot * words + token / 32]; }
  WARPKIT_FN void mark(u64 slot, u32 token) const { atomicOr(&marks_around(slot, token), 1u << token % 32); }
};

WARPKIT_MIRROR struct HistoryEntry {
  u32 token;
  TokenRecord record;
};

WARPKIT_MIRROR struct FillHistoryArguments {
  HistoryTables tables;
  const HistoryEntry* entries;  // Each for another token.
  u64 slot;
  u32 count;
  u32 sets_penalties;
  Penalties penalties;
};

// The slot's records and marks start as zeros.
WARPKIT_FN void fill_history_of_slot(const FillHistoryArguments& a) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index == 0 && a.sets_penalties) a.tables.penalties[a.slot] = a.penalties;
  if (index >= a.count) return;
  const HistoryEntry entry = a.entries[index];
  a.tables.record(a.slot, entry.token) = entry.record;
  a.tables.mark(a.slot, entry.token);
}

}  // namespace warpkit::detail
