// A row of logits as the sampler sees it after the bias, the penalties and the mask. It is never written out.
//
// In the row's vectors, a token that is masked or has a history reads as -inf. Each token with a history comes again as
// one more edge, with its adjusted logit. What it leaves behind has no weight, so it is never drawn.
#pragma once
#include <warpkit/device/draw.cuh>
#include <warpkit/device/history.cuh>
#include <warpkit/device/ranked_row.cuh>

namespace warpkit::detail {

// It leaves a place's lowest bit free, to tell a token's edge from what it left behind.
WARPKIT_MIRROR constexpr u64 MAX_ADJUSTED_ROW = 0x7fffffff;

template <class T>
class AdjustedRow : public LogitRow<T, f32> {
 public:
  using Raw = LogitRow<T, f32>;
  using Raw::WIDTH;
  static constexpr u32 EDGES_AT_ONCE = 4;

  // With the words of both bitmaps that the vector starts in.
  struct Loaded {
    PackedVector<T> logits;
    u32 allowed, marked;
  };

  // The mask may be null, and so may the tables' pointers.
  WARPKIT_FN AdjustedRow(Raw raw, const u32* mask, const HistoryTables& histories, u32 slot)
      : Raw(raw),
        mask_(mask),
        marks_(histories.marks ? histories.marks_of(slot) : nullptr),
        histories_(histories),
        slot_(slot) {
    if (marks_) this->edges += histories.summaries[slot].records;
  }

  WARPKIT_FN Loaded load(u32 index) const {
    const u32 word = this->vector_start(index) / 32;
    return {Raw::load(index), allowed(word), marked(word)};
  }

  WARPKIT_FN PackedVector<T> vector(Loaded loaded, u32 index) const {
    // Only in a row that is not aligned can a vector reach into the next word.
    const u32 start = this->vector_start(index), word = start / 32, bit = start % 32;
    u32 shown = (loaded.allowed & ~loaded.marked) >> bit;
    if (bit > 32 - WIDTH) shown |= (allowed(word + 1) & ~marked(word + 1)) << (32 - bit);
    return hide(loaded.logits, shown);
  }

  WARPKIT_FN Array<u64, EDGES_AT_ONCE> edge_standings(u32 first, u32 step) const {
    // Find the tokens. Those of the history come after the row's own edges.
    const u32 own = this->length - this->vectors * WIDTH;
    Array<TokenRecord, EDGES_AT_ONCE> records = {};
#pragma unroll
    for (u32 i = 0, edge = first; i < EDGES_AT_ONCE; i++, edge += step) {
      if (edge < own) records[i].token = this->edge_position(edge);
      if (edge >= own && edge < this->edges) records[i] = histories_.record(slot_, edge - own);
    }

    // Start every load before the first is needed.
    const Penalties penalties = marks_ ? histories_.summaries[slot_].penalties : Penalties{};
    Array<T, EDGES_AT_ONCE> logits;
    Array<u32, EDGES_AT_ONCE> words;
#pragma unroll
    for (u32 i = 0; i < EDGES_AT_ONCE; i++)
      logits[i] = this->item(records[i].token), words[i] = allowed(records[i].token / 32);

    // Adjust them.
    Array<u64, EDGES_AT_ONCE> standings = {};
#pragma unroll
    for (u32 i = 0, edge = first; i < EDGES_AT_ONCE; i++, edge += step) {
      if (edge >= this->edges) break;
      const bool is_own = edge < own;
      const u32 token = records[i].token;
      const u32 shown = is_own ? words[i] & ~marked(token / 32) : words[i];
      const f32 logit = is_own ? f32(logits[i]) : penalties.apply(f32(logits[i]), records[i]);
      const u32 key = this->key(shown >> token % 32 & 1 ? logit : minus_infinity());
      standings[i] = this->standing(key, token) - !is_own;
    }
    return standings;
  }

 private:
  const u32 *mask_, *marks_;
  const HistoryTables& histories_;
  u32 slot_;

  WARPKIT_FN u32 allowed(u32 word) const { return mask_ ? mask_[word] : ~0u; }
  WARPKIT_FN u32 marked(u32 word) const { return marks_ ? marks_[word] : 0; }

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
