// Counts the digits of a chunk of a bucket, and from the whole bucket's counts plans where its tiles go.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/device/sort/plan.cuh>

namespace warpkit::detail {

template <class K>
struct ChunkStorage {
  u32 counts[2][DIGITS + 1];  // For alternate tiles. The last is for fillers.
  u64 sums[DIGITS + 1];
  u16 leaf_ends[DIGITS];
  bool starts_leaf[DIGITS];
  BlockStorage<u64, SORT_THREADS> scan;
  ExtentStorage<Key<K>> extent;
};

template <class K>
class Chunk {
 public:
  // `number` counts the chunks of all the level's long buckets.
  WARPKIT_FN Chunk(const Agenda<K>& agenda, Bucket& bucket, u32 number)
      : a_(agenda.a),
        agenda_(agenda),
        bucket_(bucket),
        number_(number),
        keys_{Key<K>(bucket.low), Key<K>(bucket.high)} {
    const u32 tile = agenda.grain.tile, tiles = div_ceil<u64>(bucket.size, tile), each = div_ceil(tiles, bucket.chunks);
    first_tile_ = min(is_long() ? (number - bucket.first_chunk) * each : 0, tiles);
    tiles_ = min(each, tiles - first_tile_);
    shift_ = a_.digit_shift(keys_.low, keys_.high);
  }

  // Leaves with each tile how many of each digit come before it in the chunk.
  WARPKIT_FN void count() {
    if (keys_.low == keys_.high) return;
    ChunkStorage<K>& s = storage();
    if (threadIdx.x < DIGITS) s.counts[0][threadIdx.x] = s.counts[1][threadIdx.x] = 0;
    const K* keys = a_.keys.at<K>(bucket_.place) + bucket_.begin;
    const u64 end = min(offset_of(tiles_), bucket_.size);
    const Key<K> low = keys_.low;
    keys_ = {keys_.high, keys_.low};
    for (u32 i = 0; i <= tiles_; i++) {
      const SortTile<K> tile(i < tiles_ ? min(end - offset_of(i), u64(agenda_.grain.tile)) : 0);
      const auto bits = tile.load(keys + (i < tiles_ ? offset_of(i) : 0));
      if (threadIdx.x == 0 && i + 1 < tiles_) {
        prefetch_to_l2(keys + offset_of(i + 1), min(end - offset_of(i + 1), u64(agenda_.grain.tile)));
      }

      // While those arrive, collect the last tile's counts.
      __syncthreads();
      if (threadIdx.x < DIGITS) {
        count_ += s.counts[~i % 2][threadIdx.x];
        s.counts[~i % 2][threadIdx.x] = 0;
        if (i < tiles_) store_index(a_.lists.tile_targets, a_.lists.wide_targets, target_of(i, threadIdx.x), count_);
      }
      a_.template each_key<K>(
          tile, [&](u32 j) { return bits[j]; },
          [&](u32 j, K, Key<K> key) {
            keys_ = {min(keys_.low, key), max(keys_.high, key)};
            atomicAdd(s.counts[i % 2] + (tile.has(j) ? u32((key - low) >> shift_) : DIGITS), 1);
          });
    }
    block_extent(keys_.low, keys_.high, s.extent);
  }

  // Shows the counts to the bucket's other chunks.
  WARPKIT_FN void publish() const {
    if (threadIdx.x < DIGITS) a_.lists.chunk_counts[number_ * DIGITS + threadIdx.x] = count_;
    if (count_) atomicAdd(agenda_.group_counts() + number_ / SORT_GROUP * DIGITS + threadIdx.x, count_);
    if (threadIdx.x == 0) atomicMin(&bucket_.least, u64(keys_.low)), atomicMax(&bucket_.greatest, u64(keys_.high));
  }

  // Writes the jobs of the chunk's tiles. A bucket's first chunk also gives the next level its work.
  WARPKIT_FN void plan() {
    if (is_long()) keys_ = {Key<K>(bucket_.least), Key<K>(bucket_.greatest)};
    const Span whole = {bucket_.begin, bucket_.size};
    const u32 from = bucket_.place;
    const bool leads = first_tile_ == 0, is_in_output = a_.keys.at<K>(from) == a_.keys.output;
    if (keys_.low == keys_.high) return write_jobs(!is_in_output, OUTPUT);

    // If the keys span much less than was known, count them again by a better digit.
    if (a_.digit_shift(keys_.low, keys_.high) + DIGIT_BITS / 2 <= shift_) {
      if (leads && threadIdx.x == 0) agenda_.next().add(whole, keys_.low, keys_.high, from);
      return write_jobs(false, from);
    }

    // Half the block sums the counts of the chunks before this one, and half those from it on.
    ChunkStorage<K>& s = storage();
    const u32 digit = threadIdx.x % DIGITS, half = threadIdx.x / DIGITS;
    u64 before = 0, count = count_;
    if (is_long()) {
      before = sum_counts(digit, half ? number_ : bucket_.first_chunk,
                          half ? bucket_.first_chunk + bucket_.chunks : number_);
      if (half) s.sums[digit] = before;
      __syncthreads();
      count = half ? 0 : before + s.sums[digit];
    }
    const u64 start = block_exclusive_sum<SORT_THREADS>(count, s.scan).before;
    if (!half) add_to_targets(digit, bucket_.begin + start + before);

    // After the last digit the bucket is sorted, and at most has to be copied.
    const bool is_last_digit = shift_ == a_.lowest_bit;
    const u32 to = from == SPARE || (is_last_digit && !is_in_output) ? OUTPUT : SPARE;
    write_jobs(true, to);
    if (leads && !is_last_digit) add_children(start, to);
    if (leads && is_last_digit && to == SPARE && threadIdx.x == 0) agenda_.next().add(whole, 0, 0, SPARE);
  }

 private:
  const SortArguments& a_;
  const Agenda<K>& agenda_;
  Bucket& bucket_;
  const u32 number_;
  Window<Key<K>> keys_;  // As closely as they are known.
  u32 shift_, first_tile_, tiles_;
  u32 count_ = 0;  // Thread d < DIGITS has that of digit d.

  WARPKIT_FN static ChunkStorage<K>& storage() { return *dynamic_shared<ChunkStorage<K>>(); }
  WARPKIT_FN bool is_long() const { return bucket_.chunks > 1; }
  WARPKIT_FN u64 offset_of(u32 tile) const { return u64(first_tile_ + tile) * agenda_.grain.tile; }
  WARPKIT_FN u64 target_of(u32 tile, u32 digit) const {
    return u64(bucket_.first_tile + first_tile_ + tile) * DIGITS + digit;
  }

  // How many items of `digit` the chunks from..to have.
  WARPKIT_FN u64 sum_counts(u32 digit, u32 from, u32 to) const {
    constexpr u32 GROUP = SORT_GROUP;
    const u32 first_group = div_ceil(from, GROUP), groups = max(to / GROUP, first_group) - first_group;
    const u32 head = min(first_group * GROUP, to) - from, rows = to - from - groups * (GROUP - 1);
    const u32 *of_groups = agenda_.group_counts() + first_group * DIGITS,
              *of_chunks = a_.lists.chunk_counts + from * DIGITS;
    u64 sum = 0;
    for (u32 first = 0; first < rows; first += 16) {
#pragma unroll
      for (u32 i = first; i < first + 16; i++) {
        const u32 chunk = i - groups + (i - groups < head ? 0 : groups * GROUP);
        sum += i < rows ? (i < groups ? of_groups + i * DIGITS : of_chunks + chunk * DIGITS)[digit] : 0;
      }
    }
    return sum;
  }

  WARPKIT_FN void add_to_targets(u32 digit, u64 base) const {
    for (u32 first = 0; first < tiles_; first += 8) {
      Array<u32, 8> counts = {};
#pragma unroll
      for (u32 i = 0; i < 8; i++) {
        if (first + i < tiles_ && first + i > 0)
          counts[i] = load_index(a_.lists.tile_targets, a_.lists.wide_targets, target_of(first + i, digit));
      }
#pragma unroll
      for (u32 i = 0; i < 8; i++) {
        if (first + i < tiles_)
          store_index(a_.lists.tile_targets, a_.lists.wide_targets, target_of(first + i, digit), base + counts[i]);
      }
    }
  }

  WARPKIT_FN void write_jobs(bool moves, u32 to) const {
    for (u32 i = threadIdx.x; i < tiles_; i += SORT_THREADS) {
      const u32 number = bucket_.first_tile + first_tile_ + i;
      const u16 size = moves ? min(bucket_.size - offset_of(i), u64(agenda_.grain.tile)) : 0;
      a_.lists.tiles[number] = {bucket_.begin + offset_of(i),
                                offset_of(i),
                                bucket_.low,
                                number,
                                size,
                                u8(shift_),
                                u8(bucket_.place),
                                u8(to),
                                a_.must_be_stable<K>(keys_.low, keys_.high),
                                keys_.low == keys_.high};
    }
  }

  // Makes a bucket of each digit that needs one, and packs the other digits into leaves. Thread d <= DIGITS knows
  // where digit d starts.
  WARPKIT_FN void add_children(u64 start, u32 place) const {
    ChunkStorage<K>& s = storage();
    const u32 digit = threadIdx.x;
    if (digit <= DIGITS) s.sums[digit] = start;
    __syncthreads();

    // Find how far a leaf would reach from each digit.
    u32 end = digit + 1;
    if (digit < DIGITS) {
      for (u32 step = DIGITS / 2; step > 0; step /= 2) {
        if (end + step <= DIGITS && s.sums[end + step] - start <= agenda_.grain.tile) end += step;
      }
      s.leaf_ends[digit] = end;
      s.starts_leaf[digit] = digit == 0;
    }

    // Find those that follow from the first, by jumps that double.
    for (u32 jump = end, round = 0; round < DIGIT_BITS; round++) {
      __syncthreads();
      const bool jumps = digit < DIGITS && jump < DIGITS, is_reached = jumps && s.starts_leaf[digit];
      const u32 further = jumps ? s.leaf_ends[jump] : DIGITS;
      __syncthreads();
      if (is_reached) s.starts_leaf[jump] = true;
      if (jumps) s.leaf_ends[digit] = jump = further;
    }
    __syncthreads();

    if (digit < DIGITS && s.starts_leaf[digit]) {
      const Key<K> low = Key<K>(bucket_.low) + (Key<K>(digit) << shift_), span = (Key<K>(1) << shift_) - 1;
      agenda_.next().add({bucket_.begin + start, s.sums[end] - start}, max(low, keys_.low),
                         low + min(span, keys_.high - low), place);
    }
  }
};

}  // namespace warpkit::detail
