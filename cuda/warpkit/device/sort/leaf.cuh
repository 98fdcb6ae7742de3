// Sorts a leaf in shared memory and writes it to the output.
//
// Spreading n keys over n bins of their range leaves about one to a bin, and a few comparisons rank each within its
// own, however wide the keys. If they crowd a bin instead, passes from the lowest digit sort them.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/device/sort/job_queue.cuh>
#include <warpkit/device/sort/plan.cuh>

namespace warpkit::detail {

// Which segment each position of a leaf is in.
template <u32 TILE>
struct SegmentMap {
  // For each 32 positions: which begin a segment, where the first one's segment begins, and where the last one's ends.
  u32 heads[TILE / WARP_SIZE];
  u16 begins[TILE / WARP_SIZE], ends[TILE / WARP_SIZE];

  WARPKIT_FN void add(u32 begin, u32 end) {
    atomicOr(heads + begin / WARP_SIZE, 1u << begin % WARP_SIZE);
    for (u32 word = div_ceil(begin, WARP_SIZE); word * WARP_SIZE < end; word++) begins[word] = begin;
    for (u32 word = begin / WARP_SIZE; word < end / WARP_SIZE; word++) ends[word] = end;
  }

  WARPKIT_FN u32 begin_of(u32 position) const {
    const u32 word = position / WARP_SIZE, earlier = heads[word] << (WARP_SIZE - 1 - position % WARP_SIZE);
    return earlier ? position - __clz(earlier) : begins[word];
  }

  WARPKIT_FN u32 end_of(u32 position, u32 size) const {
    const u32 word = position / WARP_SIZE, later = heads[word] >> 1 >> position % WARP_SIZE;
    return later ? position + __ffs(later) : word < size / WARP_SIZE ? ends[word] : size;
  }
};

template <class K>
struct LeafStorage {
  union {
    struct {
      Key<K> keys[TILE_OF<K>];
      u16 positions[TILE_OF<K>];
      union {
        u16 bins[TILE_OF<K> + 2 * WARP_SIZE];  // The last are for fillers.
        RadixRankStorage<SORT_THREADS> rank;
      };
    };
    u64 staged[TILE_OF<K>];
  };
  SegmentMap<TILE_OF<K>> segments;
  BlockStorage<u32, SORT_THREADS> scan;
  ExtentStorage<Key<K>> extent;
};

// Maps keys to fractions of 2^31, in their order, as evenly as their range allows.
template <class K>
class Spread {
 public:
  WARPKIT_FN Spread(const SortArguments& a, Key<K> least, Key<K> greatest) : order_(a.order), least_(least) {
    shift_ = 8 * sizeof(Key<K>) - bit_width(Key<K>((greatest - least) | 1));
    factor_ = __float2uint_rz(__fdividef(0x1.fffp62f, f32(top(greatest) | 1u << 31)));

    // Floats that span many exponents are usually spread more evenly by their values than by their bits.
    if constexpr (sizeof(K) >= 4) {
      origin_ = a.order.item<Float>(least);
      const f32 scale = __fdividef(0x1.fffp30f, f32(a.order.item<Float>(greatest) - origin_));
      const bool is_wide = (greatest - least) >> (sizeof(K) == 8 ? 53 : 24);
      scale_ = a.by_value && is_wide && fabsf(scale) > 0x1p-60f && fabsf(scale) < 0x1p100f ? scale : 0;
    }
  }

  WARPKIT_FN bool is_by_value() const { return scale_ != 0; }
  WARPKIT_FN u32 of_key(Key<K> key) const { return __umulhi(top(key), factor_); }

  WARPKIT_FN u32 of_value(Key<K> key) const {
    if constexpr (sizeof(K) >= 4) return __float2uint_rz(f32(order_.item<Float>(key) - origin_) * scale_);
    return 0;
  }

 private:
  using Float = Conditional<sizeof(K) == 8, f64, f32>;

  const KeyOrder& order_;
  Key<K> least_;
  u32 shift_, factor_;
  Float origin_;
  f32 scale_ = 0;

  WARPKIT_FN u32 top(Key<K> key) const { return (key - least_) << shift_ >> (8 * sizeof(Key<K>) - 32); }
};

template <class K>
class LeafSorter {
 public:
  WARPKIT_FN LeafSorter(const SortArguments& a, const Leaf& leaf) : a_(a), leaf_(leaf), tile_(leaf.size) {}

  // Calls `midway` after the first barrier.
  template <class F>
  WARPKIT_FN void sort(F midway) {
    const K* input = a_.keys.at<K>(leaf_.place) + leaf_.begin;
    const Array<K, ITEMS> bits = tile_.load(input);
    const u8* values = a_.values.at<u8>(leaf_.place);
    if (values && threadIdx.x == 0) prefetch_to_l2(values + leaf_.begin * a_.value_bytes, leaf_.size * a_.value_bytes);

    // Find the range of the keys, and where the segments are.
    if (is_packed() && threadIdx.x < TILE / WARP_SIZE) storage().segments.heads[threadIdx.x] = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS / 2; i++) bin_pairs()[i * SORT_THREADS + threadIdx.x] = 0;
    Key<K> least = ~Key<K>(0), greatest = 0;
    a_.template each_key<K>(
        tile_, [&](u32 i) { return bits[i]; },
        [&](u32 i, K, Key<K> key) { keys_[i] = key, least = min(least, key), greatest = max(greatest, key); });
    block_extent(least, greatest, storage().extent);
    midway();
    if (is_packed()) map_segments();

    const u32 key_digits = div_ceil(bit_width(Key<K>((greatest - least) >> a_.lowest_bit)), DIGIT_BITS);
    const u32 digits = key_digits + (is_packed() && key_digits ? 2 : 0);
    if (digits <= 1 || !rank_in_bins({a_, least, greatest}, 8 + 8 * digits)) {
      rank_by_digits(least, key_digits, digits);
    }

    // Reading the items again is cheaper than the registers to keep them.
    write(a_.keys.at<K>(OUTPUT), tile_.load(input), 1);
    a_.with_value_type([&](auto word, auto words) { move_values<decltype(word), words>(); });
  }

 private:
  static constexpr u32 ITEMS = ITEMS_OF<K>, TILE = TILE_OF<K>;

  const SortArguments& a_;
  const Leaf& leaf_;
  const SortTile<K> tile_;

  Array<Key<K>, ITEMS> keys_ = {};
  Array<u32, ITEMS> ranks_ = {};

  WARPKIT_FN static LeafStorage<K>& storage() { return *dynamic_shared<LeafStorage<K>>(); }
  WARPKIT_FN static u32* bin_pairs() { return reinterpret_cast<u32*>(storage().bins); }
  WARPKIT_FN bool is_packed() const { return leaf_.segments > 1; }

  WARPKIT_FN void map_segments() const {
    for (u64 i = threadIdx.x; i < leaf_.segments; i += SORT_THREADS) {
      const Span span = a_.shape.segment(leaf_.first_segment + i);
      if (span.length) storage().segments.add(span.begin - leaf_.begin, span.end() - leaf_.begin);
    }
    __syncthreads();
  }

  // Fails if a bin gets more than `crowd` keys. Each segment has the bins at its own positions.
  WARPKIT_FN bool rank_in_bins(Spread<K> spread, u32 crowd) {
    LeafStorage<K>& s = storage();

    // Choose each key's bin, and note above it how many came before. Two counts share a word.
    if (spread.is_by_value()) {
      tile_.each([&](u32 i) { ranks_[i] = spread.of_value(keys_[i]); });
    } else {
      tile_.each([&](u32 i) { ranks_[i] = spread.of_key(keys_[i]); });
    }
    if (is_packed()) {
      tile_.each([&](u32 i) {
        const u32 begin = s.segments.begin_of(tile_.position(i)),
                  end = s.segments.end_of(tile_.position(i), leaf_.size);
        ranks_[i] = begin + __umulhi(ranks_[i], 2 * (end - begin));
      });
    } else {
      tile_.each([&](u32 i) { ranks_[i] = __umulhi(ranks_[i], 2 * TILE); });
    }
    tile_.each([&](u32 i) {
      const u32 bin = tile_.has(i) ? ranks_[i] : TILE + 2 * lane_index(), shift = bin % 2 * 16;
      ranks_[i] = bin + (atomicAdd(bin_pairs() + bin / 2, 1 << shift) >> shift << 16);
    });
    __syncthreads();

    // Turn the counts into starts.
    u32* mine = bin_pairs() + threadIdx.x * (ITEMS / 2);
    Array<u32, ITEMS / 2> pairs;
    u32 sums = 0, fullest = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS / 2; i++) {
      sums += pairs[i] = mine[i];
      fullest |= pairs[i] + (0x7fff - crowd) * 0x10001;
    }
    u32 start = block_exclusive_sum<SORT_THREADS>(sums * 0x10001 >> 16, storage().scan).before;
#pragma unroll
    for (u32 i = 0; i < ITEMS / 2; i++) {
      mine[i] = start * 0x10001 + (pairs[i] << 16);
      start += pairs[i] * 0x10001 >> 16;
    }
    if (threadIdx.x == 0) s.bins[TILE] = leaf_.size;
    if (__syncthreads_or(fullest & 0x80008000)) return false;

    // Group the keys by bin. In place of each one's bin, note its start, its size and the key's place in it.
    tile_.each([&](u32 i) {
      const u32 bin = u16(ranks_[i]), offset = ranks_[i] >> 16, start = s.bins[bin], count = s.bins[bin + 1] - start;
      const u32 own = tile_.has(i) ? start + offset : tile_.position(i);
      ranks_[i] = tile_.has(i) ? start + (count << 16) + (offset << 24) : own;
      s.keys[own] = keys_[i];
      s.positions[own] = tile_.position(i);
    });
    __syncthreads();

    // Count the others of the bin that come first. Nearly every bin is done in a few steps without a branch.
    tile_.each([&](u32 i) {
      constexpr u32 FEW = 4;
      const u32 start = u16(ranks_[i]), count = u8(ranks_[i] >> 16), offset = ranks_[i] >> 24;
      const auto compare = [&](u32 place, bool wanted) {
        count_if_less(ranks_[i], wanted, s.keys + start + place, s.positions + start + place, keys_[i],
                      tile_.position(i));
      };
      ranks_[i] = start;
#pragma unroll
      for (u32 place = 0; place < FEW; place++) compare(place, place < count && place != offset);
#pragma unroll 1
      for (u32 place = FEW; place < count; place++) compare(place, true);
    });
    return true;
  }

  // The keys stay where they are, and their positions are ordered: by the keys' digits, and then by their segments'.
  WARPKIT_FN void rank_by_digits(Key<K> least, u32 key_digits, u32 digits) {
    LeafStorage<K>& s = storage();
    tile_.each(
        [&](u32 i) { s.keys[tile_.position(i)] = (keys_[i] - least) >> a_.lowest_bit, ranks_[i] = tile_.position(i); });
#pragma unroll 1
    for (u32 digit = 0; digit < digits; digit++) {
      Array<u32, ITEMS> ranks = {};
      if (digit < key_digits) {
        tile_.each([&](u32 i) { ranks[i] = u8(s.keys[ranks_[i]] >> digit * DIGIT_BITS); });
      } else {
        tile_.each([&](u32 i) { ranks[i] = u8(s.segments.begin_of(ranks_[i]) >> (digit - key_digits) * DIGIT_BITS); });
      }
      radix_rank(ranks, tile_, true, s.rank, storage().scan);
      // The last pass sends each rank home to its item instead.
      if (digit + 1 < digits) {
        tile_.each([&](u32 i) { s.positions[ranks[i]] = ranks_[i]; });
      } else {
        tile_.each([&](u32 i) { s.positions[ranks_[i]] = ranks[i]; });
      }
      __syncthreads();
      tile_.each([&](u32 i) { ranks_[i] = s.positions[tile_.position(i)]; });
    }
  }

  // Writes each item to its rank in the leaf, by way of shared memory so that the stores coalesce.
  template <class V>
  WARPKIT_FN void write(V* output, const Array<V, ITEMS>& items, u32 words) const {
    V* staged = reinterpret_cast<V*>(storage().staged);
    __syncthreads();
    tile_.each([&](u32 i) { staged[ranks_[i]] = items[i]; });
    __syncthreads();
    output += (leaf_.begin + tile_.first) * words;
    tile_.each([&](u32 i) { store_if(tile_.has(i), output + i * WARP_SIZE * words, staged[tile_.position(i)]); });
  }

  template <class V, u32 WORDS>
  WARPKIT_FN void move_values() const {
    const V* from = a_.values.at<V>(leaf_.place);
#pragma unroll
    for (u32 word = 0; word < WORDS; word++) {
      Array<V, ITEMS> values = {};
      if (from) {
        values = tile_.load(from + leaf_.begin * WORDS + word, WORDS);
      } else if constexpr (sizeof(V) >= 4 && WORDS == 1) {
        tile_.each([&](u32 i) {
          values[i] = tile_.position(i) - (is_packed() ? storage().segments.begin_of(tile_.position(i)) : 0);
        });
      }
      write(a_.values.at<V>(OUTPUT) + word, values, WORDS);
    }
  }
};

// Sorts the listed leaves or, without lists, this block's rows.
template <class K>
WARPKIT_FN void sort_leaves(const SortArguments& a) {
  static_assert(sizeof(LeafStorage<K>) <= SORT_SHARED_BYTES);
  __shared__ JobQueue<Leaf> queue;
  await_previous_kernel();
  if (a.state) {
    queue.open(a.lists.leaves, a.lists.leaf_count->count);
  } else {
    const u64 row = u64(blockIdx.x) * a.rows_in_leaf;
    const u32 rows = min(u64(a.rows_in_leaf), a.shape.count - row);
    const Span span = a.shape.segment(row);
    if (span.length == 0) return;
    queue.open({span.begin, row, rows, u32(span.length) * rows, INPUT});
  }
  for (u32 turn = 0; queue.is_real(turn); turn++) {
    const auto pending = queue.request(a.lists.leaves, a.lists.leaf_count);
    LeafSorter<K>(a, queue.job(turn)).sort([&] {
      queue.receive(pending, turn + 1);
      __syncwarp();
      if (threadIdx.x > 0 || !queue.is_real(turn + 1)) return;
      const Leaf& next = queue.job(turn + 1);
      prefetch_to_l2(a.keys.at<K>(next.place) + next.begin, next.size);
    });
    __syncthreads();
  }
}

}  // namespace warpkit::detail
