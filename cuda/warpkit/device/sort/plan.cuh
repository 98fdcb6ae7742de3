// What a sort works on, and the lists of work that it makes for itself.
#pragma once
#include <warpkit/block/radix_rank.cuh>
#include <warpkit/core/prefetch.cuh>
#include <warpkit/core/standing.cuh>
#include <warpkit/device/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORT_THREADS = 512;

// Items for each thread, so that a tile fits the 64 KiB of sm_75 and two blocks fit a multiprocessor's registers.
WARPKIT_MIRROR constexpr u32 SORT_ITEMS = 14;
WARPKIT_MIRROR constexpr u32 SORT_WIDE_ITEMS = 10;  // For 64-bit keys.

template <class K>
constexpr u32 ITEMS_OF = sizeof(K) == 8 ? SORT_WIDE_ITEMS : SORT_ITEMS;

// The most items that a block holds at once.
template <class K>
constexpr u32 TILE_OF = SORT_THREADS * ITEMS_OF<K>;

template <class K>
using SortTile = Stripes<SORT_THREADS, ITEMS_OF<K>>;

// The dynamic shared memory of both kernels.
WARPKIT_MIRROR constexpr u32 SORT_SHARED_BYTES = 63616;

// Small inputs are cut into smaller tiles and leaves, down to this, to keep more of the card busy.
WARPKIT_MIRROR constexpr u64 SORT_MIN_TILE = 2048;

// Chunks whose counts are also summed together, so that adding up thousands takes dozens of loads.
WARPKIT_MIRROR constexpr u64 SORT_GROUP = 16;

// Where items are. They move from the input to the spare copy, and then between that and the output.
enum Place : u32 { INPUT, SPARE, OUTPUT };

// Part of a segment that holds its own final items, in no order yet, and is too long for one tile.
WARPKIT_MIRROR struct Bucket {
  u64 begin;
  u64 size;
  u64 low;  // No key is outside low..=high.
  u64 high;
  u64 least;  // The keys that counting finds.
  u64 greatest;
  u32 first_chunk;  // Only if it has several. A chunk is as many whole tiles as one block counts.
  u32 chunks;
  u32 first_tile;
  u32 place;
};

// What to do with one tile of a bucket.
WARPKIT_MIRROR struct TileJob {
  u64 begin;
  u64 offset;  // In the bucket.
  u64 low;     // The key that digit 0 starts at.
  u32 number;
  u16 size;  // 0 if there is nothing to do.
  u8 shift;
  u8 from;
  u8 to;
  u8 is_stable;
  u8 is_copy;
};

// Items that one block sorts to the end: part of one segment, or several whole ones.
WARPKIT_MIRROR struct Leaf {
  u64 begin;
  u64 first_segment;
  u64 segments;  // 0 for a part of one.
  u32 size;
  u32 place;
};

// How many jobs a list has, and how many have been handed out beyond each block's first two.
WARPKIT_MIRROR struct JobCount {
  u32 count;
  u32 taken;
};

struct Level {
  u64 long_buckets_and_chunks;  // In one word, so that the buckets' chunks are numbered in the buckets' order.
  u32 short_buckets;            // Of one chunk each.
  JobCount tiles;
};

// A digit, or one level to learn that the keys span fewer bits, eight times; and then a copy.
constexpr u32 MAX_LEVELS = 20;

// Zeros between launches.
struct SortState {
  Level levels[MAX_LEVELS];
  u32 leaves, arrivals, departures, is_malformed;
};
WARPKIT_MIRROR constexpr u64 SORT_STATE_BYTES = 512;
static_assert(sizeof(SortState) <= SORT_STATE_BYTES);

WARPKIT_MIRROR struct SortLists {
  // These have room for two levels: the one at work and the next.
  Bucket* long_buckets;
  Bucket* short_buckets;
  u32* group_counts;
  // These have room for one.
  u32* chunk_counts;
  TileJob* tiles;
  void* tile_targets;  // For each tile and digit, where those items go.
  // These gather over all the levels.
  Leaf* leaves;
  JobCount* leaf_count;
  u64 max_chunks;
  u64 max_buckets;
  u64 max_leaves;
  u64 jobs;          // About how many chunks the whole input makes.
  u32 wide_targets;  // Whether they are u64.
};

WARPKIT_MIRROR struct SortBuffers {
  const void* input;
  void* spare;
  void* output;

  template <class T>
  WARPKIT_FN T* at(u32 place) const {
    return static_cast<T*>(place == INPUT ? const_cast<void*>(input) : place == SPARE ? spare : output);
  }
};

template <u32 N>
struct WordCount {
  WARPKIT_FN constexpr operator u32() const { return N; }
};

WARPKIT_MIRROR struct SortArguments {
  Shape shape;
  KeyOrder order;
  SortBuffers keys;
  SortBuffers values;  // With no input, the values are the items' indices.
  SortLists lists;
  SortState* state;  // Null if every segment fits a tile, and so there are no lists.
  u64 key_mask;      // The bits that count.
  u32 lowest_bit;    // Of those.
  u32 value_bytes;
  u32 rows_in_leaf;  // Without lists.
  u32 is_whole_key;  // Whether all bits count.
  u32 by_value;      // Whether the keys are all the bits of an f32 or an f64.

  template <class T>
  WARPKIT_FN Key<T> key(T bits) const {
    return order.key(bits) & Key<T>(key_mask);
  }

  // Calls f(i, bits_of(i), key) for each of this thread's items. Integers need far fewer instructions than floats.
  template <class K, class BitsOf, class F>
  WARPKIT_FN void each_key(SortTile<K> tile, BitsOf bits_of, F f) const {
    if (order.float_sign) {
      tile.each([&](u32 i) { f(i, bits_of(i), key(bits_of(i))); });
    } else {
      tile.each([&](u32 i) { f(i, bits_of(i), (bits_of(i) ^ Key<K>(order.sign ^ order.flip)) & Key<K>(key_mask)); });
    }
  }

  // How far to shift keys in low..=high, less `low`, to leave their top digit.
  template <class T>
  WARPKIT_FN u32 digit_shift(T low, T high) const {
    return max(i32(bit_width(T(high - low)) - DIGIT_BITS), i32(lowest_bit));
  }

  // Whether items with equal keys between these two could be told apart, so that their order matters.
  template <class T>
  WARPKIT_FN bool must_be_stable(Key<T> least, Key<T> greatest) const {
    const Key<T> zero = order.float_sign ^ order.flip;
    const bool spans_zero = order.float_sign && least <= zero && zero <= greatest;
    return value_bytes || !is_whole_key || spans_zero || order.is_shared<T>(least) || order.is_shared<T>(greatest);
  }

  // Calls f(word, words) with a value of the type that values move as, and the constant number of those in one.
  template <class F>
  WARPKIT_FN void with_value_type(F f) const {
    if (value_bytes == 4) return f(u32{}, WordCount<1>{});
    if (value_bytes == 8) return f(u64{}, WordCount<1>{});
    if (value_bytes == 16) return f(u64{}, WordCount<2>{});
    if (value_bytes == 2) return f(u16{}, WordCount<1>{});
    if (value_bytes == 1) return f(u8{}, WordCount<1>{});
  }
};

// How finely this input is cut. Its length may be known only on the device.
struct Grain {
  u32 tile, chunk;  // In items.
};

// Adds work to a level.
template <class K>
struct Agenda {
  const SortArguments& a;
  u32 number;
  Grain grain;

  WARPKIT_FN Level& level() const { return a.state->levels[number]; }
  WARPKIT_FN Agenda next() const { return {a, number + 1, grain}; }
  WARPKIT_FN Bucket* long_buckets() const { return a.lists.long_buckets + number % 2 * a.lists.max_chunks; }
  WARPKIT_FN Bucket* short_buckets() const { return a.lists.short_buckets + number % 2 * a.lists.max_buckets; }
  WARPKIT_FN u32 group_words() const { return div_ceil(a.lists.max_chunks, SORT_GROUP) * DIGITS; }
  WARPKIT_FN u32* group_counts() const { return a.lists.group_counts + number % 2 * group_words(); }

  // Only overlapping segments can overrun a list, and the sort stops on finding those.
  WARPKIT_FN void add(Leaf leaf) const {
    const u32 at = atomicAdd(&a.state->leaves, 1);
    if (at < a.lists.max_leaves) a.lists.leaves[at] = leaf;
  }

  WARPKIT_FN void add(Span span, u64 low, u64 high, u32 place) const {
    if (span.length == 0) return;
    if (span.length <= TILE_OF<K>) return add({span.begin, 0, 0, u32(span.length), place});
    const u32 tiles = div_ceil<u64>(span.length, grain.tile);
    // A bucket of one chunk is planned without waiting for other blocks, which is worth a somewhat longer chunk.
    const u32 chunks = span.length <= grain.chunk + grain.chunk / 3 ? 1 : div_ceil(tiles, grain.chunk / grain.tile);
    Bucket bucket = {span.begin, span.length, low, high, high, low, 0, chunks, atomicAdd(&level().tiles.count, tiles),
                     place};
    if (chunks == 1) {
      const u32 at = atomicAdd(&level().short_buckets, 1);
      if (at < a.lists.max_buckets) short_buckets()[at] = bucket;
    } else {
      const u64 at = atomicAdd(&level().long_buckets_and_chunks, 1ull << 32 | chunks);
      bucket.first_chunk = u32(at);
      if (at >> 32 < a.lists.max_chunks) long_buckets()[at >> 32] = bucket;
    }
  }
};

}  // namespace warpkit::detail
