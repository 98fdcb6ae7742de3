// The tile: the logits that a warp holds at once, as f32. It is four strips of 128 consecutive tokens, and a lane has a
// quad of each:
//
//   a strip:  | lane 0: 4 tokens | lane 1: 4 | ... | lane 31: 4 |
#pragma once
#include <warpkit/device/sampling/draw.cuh>
#include <warpkit/device/top_k/ranked_row.cuh>
#include <warpkit/warp/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 QUAD = 4;
WARPKIT_MIRROR constexpr u32 STRIP = 32 * QUAD;
constexpr u32 STRIPS = 4, LANE_TOKENS = STRIPS * QUAD, TILE = STRIPS * STRIP;

// The first token of each strip, which is a multiple of 128. In 64 bits, the compiler can tell their distances.
using Strips = Array<u64, STRIPS>;

WARPKIT_FN Strips strips_from(u64 first) { return {first, first + STRIP, first + 2 * STRIP, first + 3 * STRIP}; }

// The warp's sum of numbers below 2^52.
WARPKIT_FN u64 warp_sum(u64 number) {
  return (u64(warp_reduce(u32(number >> 26), Sum{})) << 26) + warp_reduce(u32(number) & 0x3ffffff, Sum{});
}

WARPKIT_FN u32 key_of_logit(f32 logit) { return LogitOrder<f32>{}().key(logit); }
WARPKIT_FN f32 logit_of_key(u32 key) { return LogitOrder<f32>{}().item<f32>(key); }

// A token's packed key is greater than that of every token that it ranks ahead of:  | logit's key: 32 | ~token: 32 |
WARPKIT_FN u64 pack_token(f32 logit, u32 token) { return pack_key(key_of_logit(logit), ~token); }
WARPKIT_FN f32 logit_of(u64 packed_key) { return logit_of_key(key_of(packed_key)); }

// The packed key 0 gives NO_TOKEN.
WARPKIT_FN u32 token_of(u64 packed_key) { return ~u32(packed_key); }

// Every token reaches this packed key, unless it is at -inf.
WARPKIT_FN u64 above_minus_infinity() { return pack_key(key_of_logit(minus_infinity()) + 1, 0); }

// `items[i]`, by selects that leave the array in registers.
template <class T, u32 N>
WARPKIT_FN T select(Array<T, N> items, u32 i) {
#pragma unroll
  for (u32 step = 1; step < N; step *= 2) {
#pragma unroll
    for (u32 at = 0; at < N; at += 2 * step) items[at] = i & step ? items[at + step] : items[at];
  }
  return items[0];
}

// One lane's part.
struct LogitTile {
  Strips strips;
  Array<f32, LANE_TOKENS> logits;  // -inf past the row's end.

  WARPKIT_FN u32 token(u32 i) const { return u32(select(strips, i / QUAD)) + lane_index() * QUAD + i % QUAD; }
  WARPKIT_FN Array<f32, QUAD> quad(u32 strip) const {
    return select(bit_cast<Array<Array<f32, QUAD>, STRIPS>>(logits), strip);
  }

  // The key of a strip's best logit. The whole warp calls it.
  WARPKIT_FN u32 best_key(u32 strip) const {
    // The only NaN that the hardware's maximum gives is all ones, and its key needs no special case.
    KeyOrder order = LogitOrder<f32>{}();
    if constexpr (HAS_NATIVE_MAX<f32>) order.infinity = ~0ull;
    return warp_reduce(greatest_key<f32>(quad(strip), order), Max{});
  }
  WARPKIT_FN Array<u32, STRIPS> best_keys() const { return {best_key(0), best_key(1), best_key(2), best_key(3)}; }
};

// A weight for each of a lane's tokens.
using TileWeights = Array<Array<u32, QUAD>, STRIPS>;

WARPKIT_FN u64 sum_of(Array<u32, QUAD> weights) { return u64(weights[0]) + weights[1] + weights[2] + weights[3]; }
WARPKIT_FN u64 sum_of(const TileWeights& weights) {
  return sum_of(weights[0]) + sum_of(weights[1]) + sum_of(weights[2]) + sum_of(weights[3]);
}

// Lays a tile's weights end to end in index order, and returns the place of the one that covers `point`. If none does,
// it returns TILE, and takes their sum from the point. The whole warp calls it.
WARPKIT_FN u32 locate_in_tile(const TileWeights& weights, u64& point) {
  u32 strip = 0;
#pragma unroll
  for (u32 at = 0; at < STRIPS; at++) {
    const u64 weight = warp_sum(sum_of(weights[at]));
    if (strip == at && point >= weight) strip++, point -= weight;
  }
  if (strip == STRIPS) return TILE;

  const Array<u32, QUAD> quad = select(weights, strip);
  const u64 end = warp_inclusive_scan(sum_of(quad), Sum{}), left = point - (end - sum_of(quad));
  const u32 owner = __popc(__ballot_sync(ALL_LANES, end <= point));
  const u32 passed = (left >= quad[0]) + (left >= u64(quad[0]) + quad[1]) + (left >= sum_of(quad) - quad[3]);
  return strip * STRIP + owner * QUAD + shuffle(passed, owner);
}

struct FetchNothing {
  WARPKIT_FN void operator()() const {}
};

// A row of the model's own logits. Reading a tile takes two steps, so that other work can come between them.
template <class T>
class RawRow {
 public:
  using Fetched = Array<Words<T, QUAD>, STRIPS>;

  const u32 length;

  WARPKIT_FN RawRow(const T* items, u32 length)
      : length(length), items_(items), aligned_length_(is_word_aligned<QUAD>(items) ? length / STRIP * STRIP : 0) {}

  WARPKIT_FN f32 logit(u32 token) const { return f32(items_[token]); }

  // The loads are ordinary ones: read-only ones could be moved above `pdl_wait`.
  WARPKIT_FN Fetched fetch(Strips strips) const {
    const T* const mine = items_ + lane_index() * QUAD;
    if (max(max(u32(strips[0]), u32(strips[1])), max(u32(strips[2]), u32(strips[3]))) < aligned_length_) {
      Fetched words;
#pragma unroll
      for (u32 i = 0; i < STRIPS; i++) words[i] = *reinterpret_cast<const Words<T, QUAD>*>(mine + strips[i]);
      return words;
    }
    Array<T, LANE_TOKENS> items;
#pragma unroll
    for (u32 i = 0; i < LANE_TOKENS; i++) {
      const i32 after = length - 1 - lane_index() * QUAD - u32(strips[i / QUAD]);
      items[i] = i32(i % QUAD) <= after ? mine[strips[i / QUAD] + i % QUAD] : T(minus_infinity());
    }
    return bit_cast<Fetched>(items);
  }

  // This calls `fetch_next()` as soon as it has no more need of `fetched`.
  template <class FetchNext = FetchNothing>
  WARPKIT_FN LogitTile tile(Strips strips, const Fetched& fetched, FetchNext fetch_next = {}) const {
    LogitTile tile = {strips};
    const auto vectors = bit_cast<Array<PackedVector<T>, LANE_TOKENS / VECTOR_ITEMS<T>>>(fetched);
#pragma unroll
    for (u32 i = 0; i < LANE_TOKENS; i++) tile.logits[i] = vectors[i / VECTOR_ITEMS<T>].number(i % VECTOR_ITEMS<T>);
    fetch_next();
    return tile;
  }

  // Both steps, for consecutive tokens.
  WARPKIT_FN LogitTile load(u32 first) const { return tile(strips_from(first), fetch(strips_from(first))); }

  // Asks for the line with this token to be in L2.
  WARPKIT_FN void prefetch(u32 token) const {
    if (token < length) asm volatile("prefetch.global.L2 [%0];" ::"l"(items_ + token));
  }

 private:
  const T* const items_;
  const u32 aligned_length_;  // The strips before this are read in whole words.
};

}  // namespace warpkit::detail
