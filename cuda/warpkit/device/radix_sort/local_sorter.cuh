// A block's sort of a few thousand items in shared memory: a bucket sort, with an LSD radix sort to fall back on.
//
//   1. Interpolation gives each of the n keys a place in their range, whose top bits are one of n bins.
//   2. A counting sort groups the keys by bin. That leaves about one in each, however wide they are.
//   3. A few comparisons rank each key within its bin.
// If some bin is too full for step 3, stable passes over the keys' bytes rank them instead. If the job's segments are
// all short, comparisons alone do. In each case the items stay where they are until their ranks are known, and then go
// straight to the output.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/radix_sort/interpolation.cuh>
#include <warpkit/device/radix_sort/segment_map.cuh>
#include <warpkit/device/radix_sort/write_out.cuh>

namespace warpkit::detail {

// Stands for an item while it is ranked:
//
//   | low bits of the bin's first slot: 7 | place within the bin: 12 | the item's position: 13 |
//
// Only neighbouring entries are compared. Their bins start close together, so the sign of their difference orders them
// although the slot wraps.
struct Entry {
  static constexpr u32 POSITION_BITS = 13, FINE_BITS = 12, START_SHIFT = POSITION_BITS + FINE_BITS;
  static constexpr u32 POSITIONS = 1 << POSITION_BITS;

  u32 bits;

  // `buffer` has the bin's start above the FINE_BITS.
  WARPKIT_FN static Entry of(u32 buffer, u32 position) { return {(buffer << POSITION_BITS) + position}; }

  WARPKIT_FN u32 position() const { return bits % POSITIONS; }
  WARPKIT_FN u32 bin_start(u32 own_slot) const {
    return own_slot - (own_slot - (bits >> START_SHIFT)) % (1 << (32 - START_SHIFT));
  }
  WARPKIT_FN bool is_before(u32 other) const { return (bits - other) >> 31; }
  WARPKIT_FN bool shares_bin(Entry other) const { return (bits ^ other.bits) < 1 << START_SHIFT; }
  WARPKIT_FN bool shares_place(Entry other) const { return (bits ^ other.bits) < POSITIONS; }
};

template <class K>
struct LocalSortStorage {
  static constexpr u32 SIZE = LOCAL_SORT_SIZE<K>;
  struct Ranking {
    K keys[SIZE];
    union {
      u32 bins[SIZE + WARP_SIZE];       // The last are for padding.
      Entry entries[SIZE + WARP_SIZE];  // Past the real ones, some stand for an empty bin.
      RadixRankStorage<SORT_THREADS> rank;
      u16 positions[SIZE];
    };
  };
  union {
    Ranking ranking;
    u64 values[SIZE];
  };
  SegmentMap<SIZE> segments;
  BlockStorage<u32, SORT_THREADS> scan;
  MinMaxStorage<Key<K>> min_max;
};
WARPKIT_MIRROR constexpr u32 SORT_LOCAL_BYTES = 63616;

template <class K>
class LocalSorter {
 public:
  WARPKIT_FN LocalSorter(const SortArguments& a, const LocalSortJob& job)
      : a_(a), job_(job), tile_(job.size), has_segments_(job.segments > 1) {}

  // `bits` are the job's keys. Calls `midway` after the first barrier, and `load_next` before the last stores.
  template <class F, class G>
  WARPKIT_FN void sort(const Array<K, LOCAL_SORT_ITEMS<K>>& bits, F midway, G load_next) {
    LocalSortStorage<K>& s = storage();
    if (threadIdx.x == 0 && values()) prefetch_to_l2(values(), tile_.count * a_.value_bytes);

    // Wait for the last job's items to leave shared memory, and find where the segments are.
    if (has_segments_ && threadIdx.x < SIZE / WARP_SIZE) s.segments.heads[threadIdx.x] = 0;
    __syncthreads();
    midway();
    if (has_segments_ && map_segments()) {
      rank_in_segments(bits);
    } else {
      rank_by_range(bits);
    }
    write_out(a_, tile_, *this, load_next);
  }

  // What `write_out` asks for.
  WARPKIT_FN const u8* values() const { return a_.values_at(job_.buffer, job_.begin); }
  WARPKIT_FN u32 index(u32 position) const {
    return position - (has_segments_ ? storage().segments.begin_of(position) : 0);
  }
  WARPKIT_FN u32 slot(u32 i) const { return tile_.position(i); }
  WARPKIT_FN void write_keys() const { write<1>(storage().ranking.keys, a_.keys.at<K>(OUTPUT)); }

  template <class V>
  WARPKIT_FN static V* staged() {
    return reinterpret_cast<V*>(storage().values);
  }

  template <class V, u32 WORDS>
  WARPKIT_FN void write_values(u32 word) const {
    write<WORDS>(staged<V>(), a_.values.at<V>(OUTPUT) + word);
  }

 private:
  static constexpr u32 ITEMS = LOCAL_SORT_ITEMS<K>, SIZE = LOCAL_SORT_SIZE<K>;
  // A bin must have fewer keys than this, which is a power of two.
  static constexpr u32 BIN_CAPACITY = 32;
  // In a range of so many bits, different keys get different places.
  static constexpr u32 EXACT_BITS = 23;
  // A segment up to this long needs no bins.
  static constexpr u32 SHORT = 16;
  static_assert(SIZE <= Entry::POSITIONS);

  const SortArguments& a_;
  const LocalSortJob& job_;
  const WarpStriped<SORT_THREADS, ITEMS> tile_;
  const bool has_segments_;
  Array<u32, ITEMS> permutation_;  // In the end: | a rank: 16 | the position of the item that has it: 16 |

  WARPKIT_FN static LocalSortStorage<K>& storage() { return *dynamic_shared<LocalSortStorage<K>>(); }

  // Says whether all are SHORT.
  WARPKIT_FN bool map_segments() const {
    bool is_long = false;
    for (u64 i = threadIdx.x; i < job_.segments; i += SORT_THREADS) {
      const Span span = a_.shape.segment(job_.first_segment + i);
      if (span.length) storage().segments.add(span.begin - job_.begin, span.end() - job_.begin);
      is_long |= span.length > SHORT;
    }
    return !__syncthreads_or(is_long);
  }

  WARPKIT_FN static bool comes_first(Key<K> key, u32 position, Key<K> other_key, u32 other_position) {
    if constexpr (sizeof(K) < 8) return (u64(key) << 32 | position) < (u64(other_key) << 32 | other_position);
    return (key < other_key) | ((key == other_key) & (position < other_position));
  }

  // Ranks each key by comparing it with all of its segment. Meanwhile, ordered keys stand in for the items.
  WARPKIT_FN void rank_in_segments(const Array<K, ITEMS>& bits) {
    LocalSortStorage<K>& s = storage();
    K* const keys = s.ranking.keys;
    a_.each_key(tile_, bits, [&](u32 i, Key<K> key) { keys[tile_.position(i)] = key; });
    __syncthreads();
    permutation_ = zeros<u32, ITEMS>();
    tile_.each([&](u32 i) {
      const u32 me = own_slot(i), begin = s.segments.begin_of(me), end = s.segments.end_of(me, tile_.count);
      const Key<K> key = keys[me];
      u32 rank = begin, other = begin;
#pragma unroll 1
      do {
#pragma unroll
        for (u32 j = 0; j < SHORT / 2; j++, other++) {
          rank += (other < end) & comes_first(keys[other], other, key, me);
        }
      } while (other < end);
      permutation_[i] = (rank << 16) + tile_.position(i);
    });
    __syncthreads();
    tile_.each([&](u32 i) { keys[tile_.position(i)] = bits[i]; });
  }

  // The bucket sort, or its fallback.
  WARPKIT_FN void rank_by_range(const Array<K, ITEMS>& bits) {
    LocalSortStorage<K>& s = storage();
#pragma unroll
    for (u32 i = 0; i < ITEMS / 2; i++) reinterpret_cast<u64*>(s.ranking.bins)[i * SORT_THREADS + threadIdx.x] = 0;

    // Find the range of the keys.
    Array<Key<K>, ITEMS> keys;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) keys[i] = bits[i];
    tile_.each([&](u32 i) { s.ranking.keys[tile_.position(i)] = bits[i]; });
    Key<K> least = ~Key<K>(0), greatest = 0;
    a_.each_key(tile_, bits,
                [&](u32 i, Key<K> key) { keys[i] = key, least = min(least, key), greatest = max(greatest, key); });
    block_min_max(least, greatest, s.min_max);

    // Rank them.
    const u32 key_bits = bit_width(Key<K>((greatest - least) >> a_.lowest_bit));
    const Interpolation<K> interpolation(a_, least, greatest, has_segments_ ? 1u << 31 : SIZE << Entry::FINE_BITS);
    if (key_bits > (has_segments_ ? 0 : DIGIT_BITS) && make_entries(keys, interpolation)) {
      const bool is_exact = key_bits <= EXACT_BITS && !has_segments_ && !interpolation.is_by_value();
      is_exact ? rank_in_bins<true>() : rank_in_bins<false>();
    } else {
      rank_by_digits(least, div_ceil(key_bits, DIGIT_BITS));
    }
  }

  // Groups an entry for each item by bin, unless a bin is crowded.
  WARPKIT_FN bool make_entries(const Array<Key<K>, ITEMS>& keys, const Interpolation<K>& interpolation) {
    constexpr u32 FINE = Entry::FINE_BITS;
    LocalSortStorage<K>& s = storage();
    Array<u32, ITEMS> places = zeros<u32, ITEMS>();
    if (interpolation.is_by_value()) {
      tile_.each([&](u32 i) { places[i] = interpolation.of_value(keys[i]); });
    } else {
      tile_.each([&](u32 i) { places[i] = interpolation.of_key(keys[i]); });
    }

    // Each segment has the bins at its own positions.
    if (has_segments_) {
      tile_.each([&](u32 i) {
        const u32 begin = s.segments.begin_of(tile_.position(i)),
                  end = s.segments.end_of(tile_.position(i), tile_.count);
        places[i] = (begin << FINE) + __umulhi(places[i], 2 * (end - begin) << FINE);
      });
    }
    if (!group_by_bin(places)) return false;
    if (threadIdx.x < WARP_SIZE) s.ranking.entries[tile_.count + threadIdx.x] = Entry::of(tile_.count << FINE, 0);
    __syncthreads();
    return true;
  }

  // Each place has its bin above the FINE_BITS.
  WARPKIT_FN bool group_by_bin(Array<u32, ITEMS>& places) {
    constexpr u32 FINE = Entry::FINE_BITS, BIN_UNIT = BIN_CAPACITY << FINE;
    LocalSortStorage<K>& s = storage();

    // Count the keys of each bin. The count that a key finds is its own slot within the bin, and is kept in new low
    // bits:
    //   | bin | place within the bin: FINE | slot within the bin: 5 |
    // In a bin that is too full the slot wraps, but then it is never used.
    tile_.fill(places, [](u32) { return (SIZE + lane_index()) << FINE; });
    tile_.each([&](u32 i) {
      places[i] = places[i] * BIN_CAPACITY + atomicAdd(s.ranking.bins + (places[i] >> FINE), 1) % BIN_CAPACITY;
    });
    __syncthreads();

    // Turn the counts into starts.
    Array<u32, ITEMS> counts = load_aligned<ITEMS>(s.ranking.bins + threadIdx.x * ITEMS);
    const u32 fullest = thread_reduce(counts, Or{}), total = thread_reduce(counts, Sum{});
    thread_exclusive_scan(counts, Sum{}, block_exclusive_sum<SORT_THREADS>(total, s.scan).before);
    store_aligned(s.ranking.bins + threadIdx.x * ITEMS, counts);
    if (__syncthreads_or(fullest >= BIN_CAPACITY)) return false;

    // Replace each bin by its first slot. The entries overwrite the bins, so all of those are read first.
    tile_.each([&](u32 i) { places[i] = s.ranking.bins[places[i] / BIN_UNIT] * BIN_UNIT + places[i] % BIN_UNIT; });
    __syncthreads();
    tile_.each([&](u32 i) {
      const u32 slot = places[i] / BIN_UNIT + places[i] % BIN_CAPACITY;
      if (tile_.has(i)) s.ranking.entries[slot] = Entry::of(places[i] / BIN_CAPACITY, tile_.position(i));
    });
    return true;
  }

  // Padding repeats the last slot.
  WARPKIT_FN u32 own_slot(u32 i) const { return min(tile_.position(i), tile_.count - 1); }

  // Neighbouring lanes take neighbouring entries, so their reads seldom conflict.
  template <bool ARE_PLACES_EXACT>
  WARPKIT_FN void rank_in_bins() {
    const Entry* entries = storage().ranking.entries;
    permutation_ = zeros<u32, ITEMS>();
    u32 tied = 0;  // A bit for each of this thread's entries that shares its place with another.
    tile_.each([&](u32 i) {
      const Entry me = entries[own_slot(i)];
      const u32 start = me.bin_start(own_slot(i)), bound = ARE_PLACES_EXACT ? me.bits : me.bits - me.position();

      // Count the entries before this one. Those of later bins are not, so it does no harm to read too far.
      u32 rank = start, through = start;
      const auto compare = [&](Entry other) {
        rank += other.is_before(bound);
        through += other.is_before(bound + Entry::POSITIONS);
      };
      const Entry* last = entries + start;
      compare(*last);
#pragma unroll 1
      do {
#pragma unroll
        for (u32 j = 0; j < 4; j++) compare(*++last);
      } while (last->shares_bin(me));
      if (!ARE_PLACES_EXACT && through - rank > 1) tied |= 1 << i;
      permutation_[i] = (rank << 16) + me.position();
    });

    // Keys that share a place are compared in full. A loop keeps one copy of that code in the instruction cache.
    for (; tied; tied &= tied - 1) {
      const u32 which = __ffs(tied) - 1, before = rank_in_place(own_slot(which)) << 16;
#pragma unroll
      for (u32 i = 0; i < ITEMS; i++) permutation_[i] += i == which ? before : 0;
    }
    __syncwarp();
  }

  // How many items of the same place come first, by their keys.
  WARPKIT_FN u32 rank_in_place(u32 slot) const {
    const LocalSortStorage<K>& s = storage();
    const Entry me = s.ranking.entries[slot];
    const Key<K> key = a_.key(s.ranking.keys[me.position()]);
    u32 rank = 0;
#pragma unroll 1
    for (const Entry* other = s.ranking.entries + me.bin_start(slot); other->shares_bin(me); other++) {
      if (!other->shares_place(me)) continue;
      const Key<K> theirs = a_.key(s.ranking.keys[other->position()]);
      rank += theirs < key || (theirs == key && other->bits < me.bits);
    }
    return rank;
  }

  // The fallback: an LSD radix sort of the items' positions, by their keys' bytes and then by their segments'.
  WARPKIT_FN void rank_by_digits(Key<K> least, u32 key_digits) {
    LocalSortStorage<K>& s = storage();
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) permutation_[i] = tile_.position(i);
    const auto distance_of = [&](u32 i) { return (a_.key(s.ranking.keys[permutation_[i]]) - least) >> a_.lowest_bit; };

    // Floats that are small whole numbers, or were narrower once, end in bytes that they all share.
    Key<K> differing = 0;
    if (key_digits > 2) tile_.each([&](u32 i) { differing |= distance_of(i); });
    u32 digit = 0;
    while (digit + 2 < key_digits && !__syncthreads_or(u8(differing >> digit * DIGIT_BITS))) digit++;
#pragma unroll 1
    for (; digit < key_digits + (has_segments_ && key_digits ? 2 : 0); digit++) {
      Array<u32, ITEMS> ranks = zeros<u32, ITEMS>();
      if (digit < key_digits) {
        tile_.each([&](u32 i) { ranks[i] = u8(distance_of(i) >> digit * DIGIT_BITS); });
      } else {
        tile_.each(
            [&](u32 i) { ranks[i] = u8(s.segments.begin_of(permutation_[i]) >> (digit - key_digits) * DIGIT_BITS); });
      }
      RadixRank<SORT_THREADS, ITEMS>(ranks, tile_, s.ranking.rank).finish(true);
      __syncthreads();
      tile_.each([&](u32 i) { s.ranking.positions[ranks[i]] = permutation_[i]; });
      __syncthreads();
      tile_.each([&](u32 i) { permutation_[i] = s.ranking.positions[tile_.position(i)]; });
      __syncthreads();
    }
    tile_.each([&](u32 i) { permutation_[i] += tile_.position(i) << 16; });
  }

  // A warp's ranks are nearly consecutive, so its stores coalesce.
  template <u32 STRIDE, class T>
  WARPKIT_FN void write(const T* items, T* output) const {
    output = opaque(output + job_.begin * STRIDE);
    tile_.each(
        [&](u32 i) { store_if(tile_.has(i), output + (permutation_[i] >> 16) * STRIDE, items[u16(permutation_[i])]); });
  }
};

}  // namespace warpkit::detail
