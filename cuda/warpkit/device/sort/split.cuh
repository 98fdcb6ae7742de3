// Splits a bucket by the top digit of its keys' range, a chunk to a block.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/core/prefetch.cuh>
#include <warpkit/device/sort/plan.cuh>

namespace warpkit::detail {

template <class K>
struct SplitStorage {
  union {
    struct {
      RadixRankStorage<SORT_THREADS> rank;
      K keys[TILE_OF<K>];
    };
    u64 values[TILE_OF<K>];
    struct {
      u32 counts[DIGITS + 1];  // The last is for fillers.
      u64 starts[DIGITS + 1];
      u16 group_ends[DIGITS];
      bool is_head[DIGITS];
    };
  };
  // For each digit, the address that the ordered tile would start at to put that digit's run in its place.
  u64 key_targets[DIGITS], value_targets[DIGITS];
};

// What the phases of a sort share.
template <class K>
struct SortScratch {
  BlockStorage<u32, SORT_THREADS> scan;
  BlockStorage<u64, SORT_THREADS> wide_scan;
  ExtentStorage<Key<K>> extent;
  u32 job;
};

template <class K>
class Splitter {
 public:
  // Thread d < DIGITS has the count of digit d.
  struct Counts {
    u32 count;
    Key<K> least, greatest;
  };

  WARPKIT_FN Splitter(const SortArguments& a, const Bucket& bucket, u32 chunk, SortScratch<K>& scratch)
      : a_(a),
        scratch_(scratch),
        place_(bucket.place),
        low_(bucket.low),
        shift_(a.digit_shift(low_, Key<K>(bucket.high))) {
    const u64 size = div_ceil(div_ceil<u64>(bucket.size, bucket.chunks), u64(WARP_SIZE)) * WARP_SIZE;
    offset_ = min(chunk * size, bucket.size);
    begin_ = bucket.begin + offset_;
    size_ = min(size, bucket.size - offset_);
  }

  // Counts the chunk's digits.
  WARPKIT_FN Counts count() const {
    if (threadIdx.x < DIGITS) storage().counts[threadIdx.x] = 0;
    __syncthreads();
    Key<K> least = ~Key<K>(0), greatest = 0;
    for (u32 done = 0; done < size_; done += TILE) {
      const SortTile<K> tile(min(size_ - done, TILE));
      const Array<K, ITEMS> bits = tile.load(keys() + done);
      if (threadIdx.x == 0) prefetch_to_l2(keys() + done + tile.count, min(size_ - done - tile.count, TILE));
      a_.template each_key<K>(tile, bits, [&](u32 i, Key<K> key) {
        least = min(least, key), greatest = max(greatest, key);
        atomicAdd(storage().counts + (tile.has(i) ? digit_of(key) : DIGITS), 1);
      });
    }
    block_extent(least, greatest, scratch_.extent);
    return {threadIdx.x < DIGITS ? storage().counts[threadIdx.x] : 0, least, greatest};
  }

  // Gives the next level a bucket for each digit that needs more than a tile, and packs the other digits into leaves
  // of up to `leaf_size`. Thread d knows where digit d starts in the bucket.
  WARPKIT_FN void plan(const Bucket& bucket, Window<Key<K>> keys, u64 start, u32 to, u32 leaf_size,
                       const Agenda<K>& next) const {
    const u32 digit = threadIdx.x;
    SplitStorage<K>& s = storage();
    if (digit <= DIGITS) s.starts[digit] = start;
    __syncthreads();

    // Find how far a leaf would reach from each digit, and then which leaves follow from the first.
    u32 end = digit + 1;
    if (digit < DIGITS) {
      for (u32 step = DIGITS / 2; step > 0; step /= 2) {
        if (end + step <= DIGITS && s.starts[end + step] - start <= leaf_size) end += step;
      }
      s.group_ends[digit] = end;
      s.is_head[digit] = false;
    }
    __syncthreads();
    if (digit == 0) {
      for (u32 head = 0; head < DIGITS; head = s.group_ends[head]) s.is_head[head] = true;
    }
    __syncthreads();

    if (digit < DIGITS && s.is_head[digit]) {
      const Key<K> low = low_ + (Key<K>(digit) << shift_), span = (Key<K>(1) << shift_) - 1;
      next.add({bucket.begin + start, s.starts[end] - start}, max(low, keys.low), low + min(span, keys.high - low), to);
    }
    __syncthreads();
  }

  // Moves the chunk to place `to`. Thread d knows where the chunk's items of digit d go.
  WARPKIT_FN void scatter(u64 cursor, u32 to, bool stable) const {
    SplitStorage<K>& s = storage();
    for (u32 done = 0; done < size_; done += TILE) {
      const SortTile<K> tile(min(size_ - done, TILE));
      const Array<K, ITEMS> bits = tile.load(keys() + done);
      if (threadIdx.x == 0) prefetch(done, tile.count);

      // Order the tile by digit in shared memory.
      Array<u32, ITEMS> ranks = {};
      a_.template each_key<K>(tile, bits, [&](u32 i, Key<K> key) { ranks[i] = digit_of(key); });
      const DigitRun run = radix_rank(ranks, tile, stable, s.rank, scratch_.scan);
      tile.each([&](u32 i) { s.keys[ranks[i]] = bits[i]; });
      if (threadIdx.x < DIGITS) {
        s.key_targets[threadIdx.x] = u64(a_.keys.at<K>(to)) + (cursor - run.start) * sizeof(K);
        s.value_targets[threadIdx.x] = u64(a_.values.at<u8>(to)) + (cursor - run.start) * a_.value_bytes;
      }
      cursor += run.count;
      __syncthreads();

      // Write each run on from the last tile's. The digits stay above the ranks, for the values.
      Array<K, ITEMS> ordered = {};

      tile.each([&](u32 i) { ordered[i] = s.keys[tile.position(i)]; });
      a_.template each_key<K>(tile, ordered, [&](u32 i, Key<K> key) {
        store_if(tile.has(i), reinterpret_cast<K*>(s.key_targets[digit_of(key)]) + tile.first + i * WARP_SIZE,
                 ordered[i]);
        ranks[i] += digit_of(key) << 16;
      });
      a_.with_value_type([&](auto word, u32 words) { scatter_values<decltype(word)>(tile, done, ranks, words); });
      if (a_.value_bytes) __syncthreads();
    }
    __syncthreads();
  }

  // Moves the chunk to the output as it is.
  WARPKIT_FN void copy() const {
    const bool makes_indices = a_.value_bytes && !a_.values.at<u8>(place_);
    copy_words(keys(), a_.keys.at<K>(OUTPUT) + begin_, size_);
    if (makes_indices) {
      for (u32 i = threadIdx.x; i < size_; i += SORT_THREADS)
        store_index(a_.values.output, a_.value_bytes == 8, begin_ + i, offset_ + i);
      return;
    }
    a_.with_value_type([&](auto word, u32 words) {
      using V = decltype(word);
      copy_words(a_.values.at<V>(place_) + begin_ * words, a_.values.at<V>(OUTPUT) + begin_ * words, size_ * words);
    });
  }

 private:
  static constexpr u32 ITEMS = ITEMS_OF<K>, TILE = TILE_OF<K>;

  const SortArguments& a_;
  SortScratch<K>& scratch_;
  const u32 place_;
  const Key<K> low_;
  const u32 shift_;
  u64 offset_, begin_;  // Of the chunk, in its bucket and in the buffers.
  u32 size_;

  WARPKIT_FN static SplitStorage<K>& storage() { return *dynamic_shared<SplitStorage<K>>(); }

  WARPKIT_FN u32 digit_of(Key<K> key) const { return (key - low_) >> shift_; }

  WARPKIT_FN const K* keys() const { return a_.keys.at<K>(place_) + begin_; }

  // This tile's values, and the next one's keys.
  WARPKIT_FN void prefetch(u32 done, u32 count) const {
    const u8* values = a_.values.at<u8>(place_);
    if (values) prefetch_to_l2(values + (begin_ + done) * a_.value_bytes, count * a_.value_bytes);
    prefetch_to_l2(keys() + done + count, min(size_ - done - count, TILE));
  }

  template <class V>
  WARPKIT_FN void scatter_values(SortTile<K> tile, u32 done, const Array<u32, ITEMS>& ranks, u32 words) const {
    V* staged = reinterpret_cast<V*>(storage().values);
    const V* from = a_.values.at<V>(place_);
#pragma unroll 1
    for (u32 word = 0; word < (sizeof(V) == 8 ? words : 1); word++) {
      Array<V, ITEMS> values = {};
      if (from) {
        values = tile.load(from + (begin_ + done) * words + word, words);
      } else if constexpr (sizeof(V) >= 4) {
        tile.each([&](u32 i) { values[i] = offset_ + done + tile.position(i); });
      }
      __syncthreads();
      tile.each([&](u32 i) { staged[u16(ranks[i])] = values[i]; });
      __syncthreads();
      tile.each([&](u32 i) {
        V* target = reinterpret_cast<V*>(storage().value_targets[ranks[i] >> 16]) + (tile.first * words + word);
        store_if(tile.has(i), target + i * WARP_SIZE * words, staged[tile.position(i)]);
      });
    }
  }

  template <class V>
  WARPKIT_FN static void copy_words(const V* from, V* to, u32 count) {
    if (from == to) return;
    for (u32 first = threadIdx.x; first < count; first += 8 * SORT_THREADS) {
      Array<V, 8> words = {};
#pragma unroll
      for (u32 i = 0, at = first; i < 8; i++, at += SORT_THREADS) {
        if (at < count) words[i] = from[at];
      }
#pragma unroll
      for (u32 i = 0, at = first; i < 8; i++, at += SORT_THREADS) {
        if (at < count) to[at] = words[i];
      }
    }
  }
};

}  // namespace warpkit::detail
