// The radix sort's arguments, and the records of the work lists that it keeps in scratch memory.
#pragma once
#include <warpkit/detail/key_range.cuh>
#include <warpkit/detail/radix_rank.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORT_THREADS = 512;

// Items for each thread of a local sort. So many fit the 64 KiB of sm_75, and let two blocks share a multiprocessor.
WARPKIT_MIRROR constexpr u32 SORT_LOCAL_ITEMS = 14;
WARPKIT_MIRROR constexpr u32 SORT_LOCAL_WIDE_ITEMS = 10;  // For 64-bit keys.

template <class K>
constexpr u32 LOCAL_SORT_ITEMS = sizeof(K) == 8 ? SORT_LOCAL_WIDE_ITEMS : SORT_LOCAL_ITEMS;
template <class K>
constexpr u32 LOCAL_SORT_SIZE = SORT_THREADS * LOCAL_SORT_ITEMS<K>;

// The most items for each thread of a tile that is scattered. One block has a multiprocessor's registers to itself,
// because long runs of a digit matter most: where two tiles' runs share a 32-byte sector, DRAM may have to read it back
// to merge them.
WARPKIT_MIRROR constexpr u32 SORT_TILE_ITEMS = 32;
WARPKIT_MIRROR constexpr u32 SORT_TILE_WIDE_ITEMS = 24;

template <class K>
constexpr u32 TILE_ITEMS = sizeof(K) == 8 ? SORT_TILE_WIDE_ITEMS : SORT_TILE_ITEMS;
template <class K>
using SortTile = WarpStriped<SORT_THREADS, TILE_ITEMS<K>>;

// Small inputs are cut into smaller chunks and local sorts, down to this many items, to keep more of the card busy.
WARPKIT_MIRROR constexpr u64 SORT_GRAIN = 2048;

// The buffer that some items are in. They leave the input, and then ping-pong between the other two.
enum PingPong : u32 { INPUT, ALTERNATE, OUTPUT };

// A range of a segment that holds the right items but not yet in order, and is too long for a local sort. It is cut
// into chunks, and the work list has a copy of it for each.
WARPKIT_MIRROR struct Bucket {
  u64 begin;
  u64 size;
  u64 low;  // No key is outside low..=high, unless those are a guess from a sample.
  u64 high;
  u32 first_chunk;  // In the list, if there are several.
  u32 chunks;
  u32 chunk_size;  // The last ones may get fewer items, or none.
  u32 chunk_rows;  // Rows of scatter targets for each chunk. 0 if a chunk is one job, which stays with its block.
  u32 first_row;   // Of the scatter targets.
  u32 buffer;      // A PingPong.
};

// What a chunk publishes for the bucket's other chunks.
struct alignas(32) ChunkCounts {
  u32 of_digit[DIGITS];
  u64 least, greatest;
};
WARPKIT_MIRROR constexpr u64 SORT_COUNTS_BYTES = 1056;
static_assert(sizeof(ChunkCounts) == SORT_COUNTS_BYTES);

// The counts of every so many chunks are also summed as they are published, so that adding up a whole bucket's takes
// only a few dozen loads. The same goes for the tiles of an LSD pass.
WARPKIT_MIRROR constexpr u32 SORT_GROUP = 12;

// Items of a chunk that one block scatters by their digits: a tile, or a few tiles in turn.
WARPKIT_MIRROR struct ScatterJob {
  u64 begin;
  u64 offset;  // In the bucket.
  u64 low;     // With `factor` and `shift`, the map from keys to digits.
  u32 factor;
  u32 size;
  u32 row;  // Its row of scatter targets.
  u16 shift;
  u8 from;
  u8 to;
};

// Items that one block sorts into the output: part of one segment, or several whole ones.
WARPKIT_MIRROR struct LocalSortJob {
  u64 begin;
  u64 first_segment;  // If `is_in_order`, this is instead how far into its segment the job begins.
  u64 segments;       // 0 for a part of one.
  u32 size;
  u16 buffer;
  u16 is_in_order;  // Then it is only copied, and may be of any size.
};

// How many jobs a list has, and how many have been handed out beyond each block's first two.
struct JobCount {
  u32 count, taken;
};

struct Level {
  u32 long_chunks, short_buckets, rows;  // A short bucket has one chunk.
  u32 counted, planned;                  // Chunks handed out beyond each block's first.
  JobCount scatters;
};

// The sampled level, and then two for each of eight bytes: one may only learn that the keys span fewer bits.
constexpr u32 MAX_LEVELS = 20;

// The lengths of the lists.
struct SortCounters {
  Level levels[MAX_LEVELS];
  JobCount local_sorts;
  u32 is_malformed;
  u32 is_lsd;  // Whether the work is left to the LSD sort.
};
WARPKIT_MIRROR constexpr u64 SORT_COUNTERS_BYTES = 576;
static_assert(sizeof(SortCounters) <= SORT_COUNTERS_BYTES);

WARPKIT_MIRROR struct SortLists {
  // These have room for two levels: the one at work and the next.
  Bucket* long_chunks;
  Bucket* short_buckets;
  // These have room for one.
  ChunkCounts* counts;
  ScatterJob* scatters;
  void* targets;  // Rows of DIGITS places, where a job's first item of each digit goes. The first are the blocks' own.
                  // An LSD sort keeps its slots of tile counts here instead, if it has several rounds.
  // These last through all the levels.
  LocalSortJob* local_sorts;
  SortCounters* counters;  // Null if every segment fits a local sort, and so there are no lists.
  u64* splitters;
  // These are zeros between launches.
  u32* barrier;
  u32* group_counts;  // For two levels.
  u32* lsd_state;     // Null if no LSD sort is launched.
  u64 max_chunks;
  u64 max_buckets;
  u64 max_local_sorts;
  u32 wide_targets;  // Whether they are u64.
};

WARPKIT_MIRROR struct SortBuffers {
  const void* input;
  void* alternate;
  void* output;

  template <class T>
  WARPKIT_FN T* at(u32 buffer) const {
    return static_cast<T*>(buffer == INPUT ? const_cast<void*>(input) : buffer == ALTERNATE ? alternate : output);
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
  u64 key_mask;    // The bits that count.
  u32 lowest_bit;  // Of those.
  u32 value_bytes;
  u32 is_whole_key;    // Whether all bits count.
  u32 by_value;        // Whether the keys are all the bits of an f32 or an f64.
  u32 rows_per_block;  // Without lists.
  u32 tile;            // The items that shared memory has room for.
  u32 scatter_size;    // The most items of a scatter job, in whole tiles.
  u32 chunks;          // About how many the whole input makes.

  // The digits of an LSD sort.
  WARPKIT_FN u32 key_digits() const { return div_ceil(bit_width(key_mask >> lowest_bit), DIGIT_BITS); }

  template <class T>
  WARPKIT_FN Key<T> key(T bits) const {
    return order.key(bits) & Key<T>(key_mask);
  }

  // Calls f(i, key) for each of this thread's items of a tile. Integers take far fewer instructions than floats.
  template <class Tile, class T, u32 ITEMS, class F>
  WARPKIT_FN void each_key(Tile tile, const Array<T, ITEMS>& bits, F f) const {
    if (sizeof(T) > 1 && order.float_sign) {
      tile.each([&](u32 i) { f(i, key(bits[i])); });
    } else {
      tile.each([&](u32 i) { f(i, (bits[i] ^ Key<T>(order.sign ^ order.flip)) & Key<T>(key_mask)); });
    }
  }

  // Whether both the keys and the values of `buffer` are the output's.
  template <class K>
  WARPKIT_FN bool is_output(u32 buffer) const {
    return keys.at<K>(buffer) == keys.output && values.at<u8>(buffer) == values.output;
  }

  // From `item` on, or null if the values there are indices, or there are none.
  WARPKIT_FN const u8* values_at(u32 buffer, u64 item) const {
    return values.at<u8>(buffer) ? values.at<u8>(buffer) + item * value_bytes : nullptr;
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

}  // namespace warpkit::detail
