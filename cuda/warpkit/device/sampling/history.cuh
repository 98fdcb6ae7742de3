// What a request remembers of each token of the vocabulary, and what that does to the token's logit.
#pragma once
#include <warpkit/device/sampling/arguments.cuh>

namespace warpkit::detail {

// A record's uses:  | times in the output: 30 | stops: 1 | in the prompt: 1 |
WARPKIT_MIRROR constexpr u32 USE_IN_PROMPT = 1;
WARPKIT_MIRROR constexpr u32 USE_AS_STOP = 2;
WARPKIT_MIRROR constexpr u32 USE_IN_OUTPUT = 4;

WARPKIT_MIRROR struct TokenRecord {
  u32 token;
  f32 bias;
  u32 uses;
};

WARPKIT_MIRROR struct Penalties {
  f32 repetition;
  f32 frequency;
  f32 presence;
};

WARPKIT_MIRROR struct HistorySummary {
  Penalties penalties;
  u32 records;
  i32 owed;  // How many more tokens the output needs before it may stop.

  // Each step rounds once, as in the CPU reference. A ban holds whatever the logit, and nothing else moves an infinite
  // one, where it might meet the opposite infinity and give a NaN.
  WARPKIT_FN f32 process(f32 logit, TokenRecord record) const {
    if ((record.bias < 0 && isinf(record.bias)) || (record.uses & USE_AS_STOP && owed > 0)) return minus_infinity();
    if (isinf(logit)) return logit;
    const auto [repetition, frequency, presence] = penalties;
    logit = __fadd_rn(logit, record.bias);
    if (record.uses & ~USE_AS_STOP) logit = logit < 0 ? __fmul_rn(logit, repetition) : __fdiv_rn(logit, repetition);
    const u32 count = record.uses / USE_IN_OUTPUT;
    return count ? __fsub_rn(__fsub_rn(logit, __fmul_rn(frequency, f32(count))), presence) : logit;
  }
};

// When rows are nodes of draft trees (verify.cuh), each has its request's history, with some drafts after it.
WARPKIT_MIRROR struct DraftPaths {
  u32* slots;   // Of the history. Null if the rows are not nodes.
  u32* depths;  // How many drafts.
  u32* tokens;  // Room for `stride` of them for each row.
  u32 stride;
};

constexpr u32 NO_PLACE = ~0u;

// Arrays with a part for each slot. Only the tokens that have been used or biased have a record, and a step reads just
// those and their marks.
//
// A slot's `places` lead from a marked token to its record. If there is room for every token, each has its own.
// Otherwise they are a hash table with linear probing, which is at most half full. A bucket holds its place's
// complement, so that tables of zeros are empty.
WARPKIT_MIRROR struct HistoryTables {
  HistorySummary* summaries;
  TokenRecord* records;  // In no order.
  u32* marks;  // A bit for each token that has a record, and then one for each quad (tile.cuh) with such a token.
  u32* places;
  u32 vocabulary;
  u32 words;     // Of both kinds of marks, for each slot.
  u32 capacity;  // Records, for each slot.
  u32 buckets;   // Places, for each slot.

  WARPKIT_FN TokenRecord* records_of(u64 slot) const { return records + slot * capacity; }
  WARPKIT_FN u32* marks_of(u64 slot) const { return marks + slot * words; }
  WARPKIT_FN u32* quad_marks_of(u64 slot) const { return marks_of(slot) + div_ceil(vocabulary, 32u); }
  WARPKIT_FN u32* places_of(u64 slot) const { return places + slot * buckets; }

  WARPKIT_FN bool is_hashed() const { return capacity < vocabulary; }
  WARPKIT_FN u32 first_bucket(u32 token) const { return __umulhi(token * 0x9e3779b9, buckets); }
  WARPKIT_FN u32 next_bucket(u32 bucket) const { return bucket + 1 < buckets ? bucket + 1 : 0; }

  // Whether it has no room for another token. Such a slot draws no more, so its marks may lack records.
  WARPKIT_FN bool is_full(u64 slot) const { return is_hashed() && summaries[slot].records >= capacity; }

  WARPKIT_FN bool is_marked(u64 slot, u32 token) const { return marks_of(slot)[token / 32] >> token % 32 & 1; }

  // Returns whether the mark is new.
  WARPKIT_FN bool mark(u64 slot, u32 token) const {
    atomicOr(quad_marks_of(slot) + token / STRIP, 1u << token % STRIP / QUAD);
    return ~atomicOr(marks_of(slot) + token / 32, 1u << token % 32) >> token % 32 & 1;
  }

  // Takes the place for one more record, or gives NO_PLACE if the slot has none left.
  WARPKIT_FN u32 take_place(u64 slot) const {
    const u32 place = atomicAdd(&summaries[slot].records, 1);
    if (place < capacity) return place;
    atomicSub(&summaries[slot].records, 1);
    return NO_PLACE;
  }

  WARPKIT_FN void put(u64 slot, u32 place, TokenRecord added) const {
    records_of(slot)[place] = added;
    if (!is_hashed()) return void(places_of(slot)[added.token] = place);
    u32 bucket = first_bucket(added.token);
    while (atomicCAS(places_of(slot) + bucket, 0, ~place) != 0) bucket = next_bucket(bucket);
  }

  // The place of a marked token's record, which in a full slot may be NO_PLACE.
  WARPKIT_FN u32 place_of(u64 slot, u32 token) const {
    if (!is_hashed()) return places_of(slot)[token];
    for (u32 bucket = first_bucket(token);; bucket = next_bucket(bucket)) {
      const u32 place = ~places_of(slot)[bucket];
      if (place == NO_PLACE || records_of(slot)[place].token == token) return place;
    }
  }

  // Each thread of a block that `has_token` adds it to a slot's output. They may share slots and tokens.
  WARPKIT_FN void add_to_output(bool has_token, u64 slot, u32 token) const {
    const bool is_new = has_token && mark(slot, token);
    if (has_token) atomicSub(&summaries[slot].owed, 1), atomicMax(&summaries[slot].owed, 0);
    if (is_new) {
      if (const u32 place = take_place(slot); place != NO_PLACE) put(slot, place, {token, 0, USE_IN_OUTPUT});
    }
    __syncthreads();
    if (has_token && !is_new) {
      if (const u32 place = place_of(slot, token); place != NO_PLACE)
        atomicAdd(&records_of(slot)[place].uses, USE_IN_OUTPUT);
    }
  }
};

// A block adds the tokens that some rows have drawn to their histories.
WARPKIT_FN void add_tokens(const SampleArguments& a, const HistoryTables& histories, u32 first_row, u32 end_row) {
  for (u32 row = first_row + threadIdx.x; row - threadIdx.x < end_row; row += blockDim.x) {
    const u32 at = min(row, end_row - 1), token = a.tokens[at];
    histories.add_to_output(at == row && token != NO_TOKEN, a.slot_index(at), token);
  }
}

}  // namespace warpkit::detail
