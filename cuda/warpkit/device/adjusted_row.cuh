// A row of logits as the sampler sees it after the bias, the penalties and the mask. It is never written out.
//
// In the row's vectors, a token that is masked or has a history reads as -inf. Each token with a history comes again as
// one more edge, with its adjusted logit. What it leaves behind has no weight, so it is never drawn.
#pragma once
#include <warpkit/device/draw.cuh>
#include <warpkit/device/history.cuh>
#include <warpkit/device/ranked_row.cuh>
#include <warpkit/warp/pending.cuh>

namespace warpkit::detail {

// It leaves a place's lowest bit free, to tell a token's edge from what it left behind.
WARPKIT_MIRROR constexpr u64 MAX_ADJUSTED_ROW = 0x7fffffff;

template <class T>
class AdjustedRow : public LogitRow<T, f32> {
 public:
  using Raw = LogitRow<T, f32>;
  using Raw::WIDTH;
  static constexpr u32 EDGES_AT_ONCE = 4;

  // With the bytes of both bitmaps that the vector starts in.
  struct Loaded {
    PackedVector<T> logits;
    u32 allowed, marked;
  };

  // The masks may be null, and so may the tables' pointers.
  WARPKIT_FN AdjustedRow(Raw raw, const u32* masks, u64 row, const HistoryTables& histories, u32 slot)
      : Raw(raw),
        has_mask_(masks),
        has_history_(histories.marks),
        mask_(reinterpret_cast<const u8*>(masks + row * div_ceil(raw.length, 32u))),
        marks_(reinterpret_cast<const u8*>(histories.marks_of(slot))),
        records_(histories.records_of(slot)),
        summary_(has_history_ ? histories.summaries + slot : nullptr) {}

  // The whole warp calls it, and `edge_standings` too.
  WARPKIT_FN u32 edge_count() const { return this->edges + summary_.get().records; }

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

  WARPKIT_FN Array<u64, EDGES_AT_ONCE> edge_standings(u32 first, u32 step) const {
    // Find the tokens. Those of the history come after the row's own edges.
    const HistorySummary summary = summary_.get();
    const u32 own = this->edges, count = own + summary.records;
    Array<TokenRecord, EDGES_AT_ONCE> records = {};
#pragma unroll
    for (u32 i = 0, edge = first; i < EDGES_AT_ONCE; i++, edge += step) {
      if (edge < own) records[i].token = this->edge_position(edge);
      if (edge >= own && edge < count) records[i] = records_[edge - own];
    }

    // Start every load before the first is needed.
    Array<T, EDGES_AT_ONCE> logits;
    Array<u32, EDGES_AT_ONCE> bytes;
#pragma unroll
    for (u32 i = 0; i < EDGES_AT_ONCE; i++)
      logits[i] = this->item(records[i].token), bytes[i] = allowed(records[i].token / 8);

    // Adjust them.
    Array<u64, EDGES_AT_ONCE> standings = {};
#pragma unroll
    for (u32 i = 0, edge = first; i < EDGES_AT_ONCE; i++, edge += step) {
      if (edge >= count) break;
      const bool is_own = edge < own;
      const u32 token = records[i].token;
      const u32 shown = is_own ? bytes[i] & ~marked(token / 8) : bytes[i];
      const f32 logit = is_own ? f32(logits[i]) : summary.penalties.apply(f32(logits[i]), records[i]);
      const u32 key = this->key(shown >> token % 8 & 1 ? logit : minus_infinity());
      standings[i] = this->standing(key, token) - !is_own;
    }
    return standings;
  }

 private:
  static constexpr u32 VECTORS_IN_BYTE = 8 / WIDTH;

  bool has_mask_, has_history_;
  const u8 *mask_, *marks_;
  const TokenRecord* records_;
  Pending<HistorySummary> summary_;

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
