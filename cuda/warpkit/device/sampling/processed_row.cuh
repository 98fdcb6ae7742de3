// A row of logits as the sampler sees it after the logits processors: the bias, the penalties and the mask. It is never
// written out. A quad with a history has a patch in place of its logits (patches.cuh), and a masked token has -inf.
#pragma once
#include <warpkit/device/sampling/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 MAX_PROCESSED_ROW = 0x7fffffff;

WARPKIT_MIRROR struct StripPatches {
  u32 bits;   // Which of its quads have one.
  u32 first;  // Where those start among the row's.

  WARPKIT_FN bool has(u32 quad) const { return bits >> quad & 1; }
  WARPKIT_FN u32 place_of(u32 quad) const { return first + __popc(bits & ((1 << quad) - 1)); }
};

// Each array has a part for each row.
WARPKIT_MIRROR struct Patches {
  StripPatches* strips;  // Null if there are no histories.
  f32* logits;
  u32 capacity;  // A row's most patches.
};

WARPKIT_MIRROR struct Processors {
  const u32* mask;  // Or null.
  Patches patches;
};

template <class T>
class ProcessedRow {
 public:
  // Each lane loads one word of what goes with a tile:
  //
  //   | lanes 0 to 15: four words of the mask for each strip | 16 to 23, and again to 31: each strip's StripPatches |
  struct Fetched {
    typename RawRow<T>::Fetched logits;
    u32 word;
  };

  const u32 length;

  WARPKIT_FN ProcessedRow(const RawRow<T>& raw, const Processors& processors, u32 row)
      : length(raw.length),
        raw_(raw),
        mask_(processors.mask ? processors.mask + u64(row) * div_ceil(length, 32u) : nullptr),
        strips_(processors.patches.strips ? processors.patches.strips + u64(row) * div_ceil(length, STRIP) : nullptr),
        patches_(processors.patches.logits + u64(row) * processors.patches.capacity * QUAD) {}

  WARPKIT_FN f32 logit(u32 token) const {
    const f32 logit = raw_.logit(token);
    const u32 allowed = mask_ ? mask_[token / 32] : ~0u, quad = token % STRIP / QUAD;
    StripPatches strip = {0, 0};
    if (strips_) strip = load_aligned<1>(strips_ + token / STRIP)[0];
    if (!(allowed >> token % 32 & 1)) return minus_infinity();
    return strip.has(quad) ? patches_[u64(strip.place_of(quad)) * QUAD + token % QUAD] : logit;
  }

  WARPKIT_FN void prefetch(u32 token) const { raw_.prefetch(token); }

  WARPKIT_FN Fetched fetch(Strips strips) const {
    const bool is_mask = lane_index() < MASK_LANES;
    const u32* const words = is_mask ? mask_ : reinterpret_cast<const u32*>(strips_);
    const u32 each = is_mask ? 4 : 2, count = is_mask ? div_ceil(length, 32u) : 2 * div_ceil(length, STRIP);
    const u32 strip = u32(select(strips, is_mask ? lane_index() / 4 : lane_index() / 2 % STRIPS)) / STRIP;
    const u32 at = strip * each + (lane_index() & (each - 1));
    return {raw_.fetch(strips), words && at < count ? words[at] : 0};
  }

  // The whole warp calls it. The loads of `fetch_next()` overlap those of the patches.
  template <class FetchNext = FetchNothing>
  WARPKIT_FN LogitTile tile(Strips strips, const Fetched fetched, FetchNext fetch_next = {}) const {
    auto quads = bit_cast<Array<Array<f32, QUAD>, STRIPS>>(raw_.tile(strips, fetched.logits).logits);
#pragma unroll
    for (u32 i = 0; i < STRIPS; i++) {
      const StripPatches strip = {shuffle(fetched.word, MASK_LANES + 2 * i),
                                  shuffle(fetched.word, MASK_LANES + 2 * i + 1)};
      load_if(strip.has(lane_index()), quads[i], patches_ + u64(strip.place_of(lane_index())) * QUAD);
    }
    fetch_next();
    LogitTile tile = {strips, bit_cast<Array<f32, LANE_TOKENS>>(quads)};
    if (mask_) {
#pragma unroll
      for (u32 strip = 0; strip < STRIPS; strip++) {
        const u32 allowed = shuffle(fetched.word, 4 * strip + lane_index() * QUAD / 32) >> lane_index() * QUAD % 32;
#pragma unroll
        for (u32 i = 0; i < QUAD; i++) {
          if (!(allowed >> i & 1)) tile.logits[strip * QUAD + i] = minus_infinity();
        }
      }
    }
    return tile;
  }

 private:
  static constexpr u32 MASK_LANES = 16;

  const RawRow<T> raw_;
  const u32* const mask_;
  const StripPatches* const strips_;
  const f32* const patches_;

  // With no branch, so that all four can be under way.
  WARPKIT_FN static void load_if(bool wanted, Array<f32, QUAD>& to, const f32* from) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; @p ld.global.v4.f32 {%0, %1, %2, %3}, [%5]; }"
                 : "+f"(to[0]), "+f"(to[1]), "+f"(to[2]), "+f"(to[3])
                 : "r"(u32(wanted)), "l"(from));
  }
};

}  // namespace warpkit::detail
