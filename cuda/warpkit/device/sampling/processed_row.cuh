// A row of logits as the sampler sees it after the logits processors: the bias, the penalties and the mask. It is never
// written out.
//
// In the row's vectors, a token that is masked or has a history reads as -inf, and so has no weight. Each token with a
// history then comes a second time, as one more of the row's scalars, with its processed logit.
#pragma once
#include <warpkit/detail/deferred_load.cuh>
#include <warpkit/device/sampling/draw.cuh>
#include <warpkit/device/sampling/history.cuh>
#include <warpkit/device/top_k/ranked_row.cuh>

namespace warpkit::detail {

// Rows this short leave the lowest bit of a tiebreak free. It tells a token's second appearance from its first, so that
// their packed keys differ even when both are -inf.
WARPKIT_MIRROR constexpr u64 MAX_PROCESSED_ROW = 0x7fffffff;

template <class T>
class ProcessedRow : public LogitRow<T, f32> {
 public:
  using Raw = LogitRow<T, f32>;
  using Raw::WIDTH;
  static constexpr u32 SCALARS_AT_ONCE = 4;

  // With the bytes of both bitmaps that the vector starts in.
  struct Loaded {
    PackedVector<T> logits;
    u32 allowed, marked;
  };

  // The masks may be null, and so may the tables' pointers.
  WARPKIT_FN ProcessedRow(Raw raw, const u32* masks, u64 row, const HistoryTables& histories, u32 slot)
      : Raw(raw),
        has_mask_(masks),
        has_history_(histories.marks),
        mask_(reinterpret_cast<const u8*>(masks + row * div_ceil(raw.length, 32u))),
        marks_(reinterpret_cast<const u8*>(histories.marks_of(slot))),
        records_(histories.records_of(slot)),
        summary_(has_history_ ? histories.summaries + slot : nullptr) {}

  // The whole warp calls it, and `scalar_keys` too.
  WARPKIT_FN u32 scalar_count() const { return this->scalars + summary_.get().records; }

  WARPKIT_FN Loaded load(u32 index) const {
    return {Raw::load(index), allowed(index / VECTORS_IN_BYTE), marked(index / VECTORS_IN_BYTE)};
  }

  WARPKIT_FN PackedVector<T> vector(Loaded loaded, u32 index) const {
    // Only in a row that is not aligned can a vector reach into the next byte.
    const u32 next = index / VECTORS_IN_BYTE + 1, bit = this->head + index % VECTORS_IN_BYTE * WIDTH;
    u32 shown = loaded.allowed & ~loaded.marked;
    if (this->head > 0 && bit + WIDTH > 8) shown |= (allowed(next) & ~marked(next)) << 8;
    return hide(loaded.logits, shown >> bit);
  }

  WARPKIT_FN Array<u64, SCALARS_AT_ONCE> scalar_keys(u32 first, u32 step) const {
    // Find the tokens. Those of the history come after the row's own head and tail.
    const HistorySummary summary = summary_.get();
    const u32 own = this->scalars, count = own + summary.records;
    Array<TokenRecord, SCALARS_AT_ONCE> records = {};
#pragma unroll
    for (u32 i = 0, scalar = first; i < SCALARS_AT_ONCE; i++, scalar += step) {
      if (scalar < own) records[i].token = this->scalar_position(scalar);
      if (scalar >= own && scalar < count) records[i] = records_[scalar - own];
    }

    // Start every load before the first is needed.
    Array<T, SCALARS_AT_ONCE> logits;
    Array<u32, SCALARS_AT_ONCE> bytes;
#pragma unroll
    for (u32 i = 0; i < SCALARS_AT_ONCE; i++)
      logits[i] = this->item(records[i].token), bytes[i] = allowed(records[i].token / 8);

    // Process them.
    Array<u64, SCALARS_AT_ONCE> packed_keys = {};
#pragma unroll
    for (u32 i = 0, scalar = first; i < SCALARS_AT_ONCE; i++, scalar += step) {
      if (scalar >= count) break;
      const bool is_own = scalar < own;
      const u32 token = records[i].token;
      const u32 shown = is_own ? bytes[i] & ~marked(token / 8) : bytes[i];
      const f32 logit = is_own ? f32(logits[i]) : summary.process(f32(logits[i]), records[i]);
      const u32 key = this->key(shown >> token % 8 & 1 ? logit : minus_infinity());
      packed_keys[i] = this->packed_key(key, token) - !is_own;
    }
    return packed_keys;
  }

 private:
  static constexpr u32 VECTORS_IN_BYTE = 8 / WIDTH;

  bool has_mask_, has_history_;
  const u8 *mask_, *marks_;
  const TokenRecord* records_;
  DeferredLoad<HistorySummary> summary_;

  WARPKIT_FN u32 allowed(u32 byte) const { return has_mask_ ? mask_[byte] : 0xff; }
  WARPKIT_FN u32 marked(u32 byte) const { return has_history_ ? marks_[byte] : 0; }

  // Makes -inf of each logit whose bit is 0. Narrow ones stay packed.
  WARPKIT_FN static PackedVector<T> hide(PackedVector<T> logits, u32 shown) {
    const u32 hidden = bit_cast<Bits<T>>(T(minus_infinity()));
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++) {
      u32& word = logits.words[i * sizeof(T) / 4];
      if (!(shown >> i & 1)) word = sizeof(T) == 4 ? hidden : __byte_perm(word, hidden, i % 2 ? 0x5410 : 0x3254);
    }
    return logits;
  }
};

}  // namespace warpkit::detail
