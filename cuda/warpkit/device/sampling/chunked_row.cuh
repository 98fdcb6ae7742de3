// A row cut into chunks, and the summary of them that the first pass makes. Later passes use it to skip most of the
// row.
//
// A chunk is four groups, and a group is a strip of 128 tokens (tile.cuh). So a chunk is one tile, unless the row is so
// long that it would have more than MAX_CHUNKS: then all groups are 2, 4 or more strips.
//
//   the summary:  | for each group, the key of its best logit: u32 | for each chunk, if wanted, its weight: u64 |
//
// If each warp has a single chunk, it also makes the first attempt's draw within that, which spares a second read:
//
//   a weight's word:  | the position's low bits: 12 | 1 + the token's place, or 0: 10 | the weight: 41 | 1 |
//
// A chunk is weighed against its own best logit, so it needs nothing from the others. The blocks of a team publish
// their parts of the summary (common/exchange.cuh).
#pragma once
#include <warpkit/device/common/exchange.cuh>
#include <warpkit/device/sampling/storage.cuh>
#include <warpkit/device/sampling/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 CHUNK_TOKENS = 512;
WARPKIT_MIRROR constexpr u32 MAX_CHUNKS = 1024;
WARPKIT_MIRROR constexpr u32 SUMMARY_WORDS = 3;  // The u64 for each chunk.

static_assert(CHUNK_TOKENS == TILE);

// A draw within a chunk, for one position of its slot. Rows that share the slot may since have moved that on, but by
// fewer steps than its bits can count: teams of several blocks are all resident.
struct EarlyDraw {
  static constexpr u32 SHIFT = 42, PLACE_BITS = 10;
  u64 word = 0;

  WARPKIT_FN static EarlyDraw of(u64 position, u32 place) { return {(position << PLACE_BITS | (place + 1)) << SHIFT}; }

  // TILE or more if there is none for this position.
  WARPKIT_FN u32 place_at(u64 position) const { return u32((word - (position << PLACE_BITS << SHIFT)) >> SHIFT) - 1; }
};

// Row is a RawRow or a ProcessedRow.
template <class Row>
class ChunkedRow {
 public:
  const Row& row;
  SampleStorage& storage;
  const u32 tile_bits;  // A chunk has 2^bits tiles.
  const u32 chunks;
  const u32 warp = uniform_warp_index();
  u32 best_key;  // After `find_best`.

  // The row is not empty.
  WARPKIT_FN ChunkedRow(const Row& row, SampleStorage& storage)
      : row(row),
        storage(storage),
        tile_bits(bit_width((row.length - 1) / (TILE * MAX_CHUNKS))),
        chunks(((row.length - 1) / TILE >> tile_bits) + 1) {}

  WARPKIT_FN u32 groups() const { return ((row.length - 1) / STRIP >> tile_bits) + 1; }
  WARPKIT_FN u32 group_start(u32 group) const { return group * STRIP << tile_bits; }

  WARPKIT_FN static const u32* maxima() { return reinterpret_cast<const u32*>(SampleStorage::summary()); }
  WARPKIT_FN u64 weight(u32 chunk) const {
    return (weight_word(chunk) & (tile_bits ? ~0ull : (1ull << EarlyDraw::SHIFT) - 1)) >> 1;
  }
  WARPKIT_FN EarlyDraw early_draw(u32 chunk) const { return {tile_bits ? 0 : weight_word(chunk)}; }
  WARPKIT_FN f32 best() const { return logit_of_key(best_key); }
  WARPKIT_FN f32 best_of(u32 chunk) const {
    return logit_of_key(thread_reduce(load_aligned<STRIPS>(maxima() + STRIPS * chunk), Max{}));
  }

  WARPKIT_FN LogitTile load(Strips strips) const { return row.tile(strips, row.fetch(strips)); }

  // Calls f on this warp's share of the tiles. It goes backward, to start with what the last pass left in the caches.
  template <class F>
  WARPKIT_FN void each_tile(const Team& team, F f) const {
    const u32 step = stride(team) * TILE;
#pragma unroll 1
    for (i32 first = ((row.length - 1) / TILE - first_chunk(team)) * TILE; first >= 0; first -= step) {
      row.prefetch(first - step + lane_index() * LANE_TOKENS);
      f(load(strips_from(u32(first))));
    }
  }

  // The first pass. With its first loads under way it calls `weighs()`. If so, `weigh(tile, the chunk's best logit)`
  // gives a lane's weight, and `draw(tile, that logit, the chunk's weight)` an EarlyDraw. `published` is the team's
  // copy of the summary.
  template <class Weighs, class Weigh, class Draw>
  WARPKIT_FN void summarize(const Team& team, u64* published, Weighs weighs, Weigh weigh, Draw draw) const {
    const u32 step = stride(team);
    u32 chunk = first_chunk(team);
    typename Row::Fetched fetched;
    const auto fetch = [&](u32 next) {
      if (next < chunks) fetched = row.fetch(strips_from(next * TILE));
    };
    fetch(chunk);
    const bool has_weights = weighs();

    // Three lanes write a chunk's words, of which none is 0.
    const u32 lane = lane_index(), pitch = lane < 2 ? 2 : 1;
    u64* const words = (team.size > 1 ? published : SampleStorage::summary()) + (lane < 2 ? lane : 2 * chunks);
    const auto put = [&](Array<u32, STRIPS> keys, u64 weight, EarlyDraw drawn = {}) {
      const Array<u64, 2> pairs = bit_cast<Array<u64, 2>>(keys);
      if (lane < 2 + has_weights)
        publish(words + chunk * pitch, lane == 0 ? pairs[0] : lane == 1 ? pairs[1] : drawn.word | weight << 1 | 1);
    };

    if (tile_bits > 0) {
#pragma unroll 1
      for (; chunk < chunks; chunk += step) summarize_long_chunk(chunk, has_weights, weigh, put);
      return;
    }
    if (has_weights && team.size > 1 && chunks <= step) {
      if (chunk >= chunks) return;
      const LogitTile tile = row.tile(strips_from(chunk * TILE), fetched);
      const Array<u32, STRIPS> keys = tile.best_keys();
      const f32 best = logit_of_key(thread_reduce(keys, Max{}));
      const u64 weight = warp_sum(weigh(tile, best));
      return put(keys, weight, draw(tile, best, weight));
    }
#pragma unroll 1
    for (; chunk < chunks; chunk += step) {
      const LogitTile tile = row.tile(strips_from(chunk * TILE), fetched, [&] { fetch(chunk + step); });
      const Array<u32, STRIPS> keys = tile.best_keys();
      put(keys, has_weights ? warp_sum(weigh(tile, logit_of_key(thread_reduce(keys, Max{})))) : 0);
    }
  }

  // Waits for the team's summary, after a barrier. It can be read after `find_best`.
  WARPKIT_FN void collect(const Team& team, u64* published, bool has_weights) const {
    const auto see = [&](u64 word, u32 at) {
      if (at < 2 * chunks) atomicMax(storage.tops + at % TOPS, max(u32(word), u32(word >> 32)));
    };
    if (team.size > 1) {
      for_each_published(published, (2 + has_weights) * chunks,
                         [&](u64 word, u32 at) { see(SampleStorage::summary()[at] = word, at); });
    } else {
#pragma unroll 1
      for (u32 at = threadIdx.x; at < 2 * chunks; at += blockDim.x) see(SampleStorage::summary()[at], at);
    }
  }

  // This starts with a barrier.
  WARPKIT_FN void find_best() {
    __syncthreads();
    best_key = warp_reduce(thread_reduce(load_aligned<4>(storage.tops + 4 * lane_index()), Max{}), Max{});
  }

  // Once every block that waits for the summary has collected it.
  WARPKIT_FN void clear(u64* published) const {
#pragma unroll 1
    for (u32 at = threadIdx.x; at < SUMMARY_WORDS * chunks; at += blockDim.x) published[at] = 0;
  }

  // Lists this block's share of the groups that may have a key in the range, in place of the chunks' weights.
  // `storage.listed` must be 0. This ends in a barrier.
  WARPKIT_FN void list_groups(const Team& team, KeyRange<u64> range) const {
    const u32 first_token = key_of(range.low) == key_of(range.high) ? token_of(range.high) : 0;
#pragma unroll 1
    for (u32 chunk = threadIdx.x * team.size + team.rank; chunk < chunks; chunk += blockDim.x * team.size) {
      const Array<u32, STRIPS> keys = load_aligned<STRIPS>(maxima() + STRIPS * chunk);
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0, group = STRIPS * chunk; i < STRIPS; i++, group++)
        hits |= u32(pack_key(keys[i], ~group_start(group)) >= range.low && group_start(group + 1) > first_token) << i;
      if (!hits) continue;
      u16* to = listed() + atomicAdd(&storage.listed, __popc(hits));
#pragma unroll
      for (u32 i = 0; i < STRIPS; i++) {
        if (hits >> i & 1) *to++ = STRIPS * chunk + i;
      }
    }
    __syncthreads();
  }

  // Calls `f(tile, live)` on this warp's share of the listed groups, for as long as that returns true. A tile has a
  // strip of each of `live` groups, and then repeats the first.
  template <class F>
  WARPKIT_FN void each_listed_tile(F f) const {
    const u32 count = shuffle(storage.listed, 0), warps = blockDim.x / WARP_SIZE;
#pragma unroll 1
    for (u32 job = warp; job < div_ceil(count, STRIPS) << tile_bits; job += warps) {
      const u32 first = (job >> tile_bits) * STRIPS, live = min(count - first, STRIPS);
      const u32 group = listed()[first + (lane_index() < live ? lane_index() : 0)];
      const u32 start = group_start(group) + (job & ((1 << tile_bits) - 1)) * STRIP;
      if (!f(load({shuffle(start, 0), shuffle(start, 1), shuffle(start, 2), shuffle(start, 3)}), live)) return;
    }
  }

  // Calls f on this thread's share of the listed groups' packed keys that are in the range. Once that has returned
  // false, the warp starts no more tiles.
  template <class F>
  WARPKIT_FN void each_key(KeyRange<u64> range, F f) const {
    const f32 low = logit_of(range.low), high = logit_of(range.high);
    each_listed_tile([&](const LogitTile& tile, u32 live) {
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < LANE_TOKENS; i++) {
        if (!(tile.logits[i] < low || tile.logits[i] > high)) hits |= 1 << i;
      }
      bool goes_on = true;
#pragma unroll 1
      for (hits &= (1 << live * QUAD) - 1; hits; hits &= hits - 1) {
        const u32 i = __ffs(hits) - 1, token = tile.token(i);
        const u64 key = pack_token(select(tile.logits, i), token);
        if (token < row.length && range.holds(key)) goes_on = f(key);
      }
      return __all_sync(ALL_LANES, goes_on);
    });
  }

 private:
  // The warps of the blocks interleave, so that a short row loads them evenly.
  WARPKIT_FN u32 first_chunk(const Team& team) const { return warp * team.size + team.rank; }
  WARPKIT_FN static u32 stride(const Team& team) { return blockDim.x / WARP_SIZE * team.size; }

  WARPKIT_FN u64 weight_word(u32 chunk) const { return SampleStorage::summary()[2 * chunks + chunk]; }
  WARPKIT_FN u16* listed() const { return reinterpret_cast<u16*>(SampleStorage::summary() + 2 * chunks); }

  // Reads the chunk for its maxima, and then again for its weight.
  template <class Weigh, class Put>
  WARPKIT_FN void summarize_long_chunk(u32 chunk, bool has_weight, Weigh weigh, Put put) const {
    Array<u32, STRIPS> keys = {};
    u64 weight = 0;
#pragma unroll 1
    for (u32 step = 0; step < (1 + has_weight) << tile_bits; step++) {
      Strips strips;
#pragma unroll
      for (u32 i = 0; i < STRIPS; i++)
        strips[i] = group_start(STRIPS * chunk + i) + (step & ((1 << tile_bits) - 1)) * STRIP;
      const LogitTile tile = load(strips);
#pragma unroll
      for (u32 i = 0; i < STRIPS; i++) keys[i] = max(keys[i], tile.best_key(i));
      if (step >> tile_bits) weight += weigh(tile, logit_of_key(thread_reduce(keys, Max{})));
    }
    put(keys, warp_sum(weight));
  }
};

}  // namespace warpkit::detail
