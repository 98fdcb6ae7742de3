// The count and plan phases of a level: the histogram of one chunk's digits, and from the whole bucket's histogram,
// where the chunk's items go.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/radix_sort/digit_map.cuh>
#include <warpkit/device/radix_sort/work_list.cuh>

namespace warpkit::detail {

template <class K>
struct ChunkStorage {
  u32 counts[2][DIGITS + 1];  // For even and odd tiles. The last count is for padding.
  u64 sums[DIGITS + 1];
  u16 job_ends[DIGITS];
  bool starts_job[DIGITS];
  u32 first_scatter;
  BlockStorage<u64, SORT_THREADS> scan;
  MinMaxStorage<Key<K>> min_max;
};

template <class K>
class Chunk {
 public:
  // `index` is the chunk's place among the bucket's.
  WARPKIT_FN Chunk(const WorkList<K>& work, const Bucket& bucket, u32 index, DigitMap<K> map)
      : a_(work.a),
        work_(work),
        bucket_(bucket),
        index_(index),
        map_(map),
        offset_(min(u64(index) * bucket.chunk_size, bucket.size)),
        size_(min(u64(bucket.chunk_size), bucket.size - offset_)) {}

  WARPKIT_FN bool is_whole_bucket() const { return bucket_.chunks == 1; }

  // Counts the chunk's digits, and finds its least and greatest key. Each scatter job's targets start as the counts of
  // the chunk's items before it.
  WARPKIT_FN void count() {
    ChunkStorage<K>& s = storage();
    const u32 digit = threadIdx.x;
    if (digit < DIGITS) s.counts[0][digit] = s.counts[1][digit] = 0;
    const K* keys = a_.keys.at<K>(bucket_.buffer) + bucket_.begin + offset_;
    for (u32 done = 0, turn = 0, scatters = 0;; turn ^= 1) {
      const SortTile<K> tile(min(size_ - done, a_.tile));
      const auto bits = tile.load(keys + done);
      const u32 next = done + tile.count;
      if (threadIdx.x == 0) prefetch_to_l2(keys + next, min(size_ - next, a_.tile));

      // While those arrive, collect the last tile's counts.
      __syncthreads();
      if (digit < DIGITS) count_ += s.counts[turn ^ 1][digit], s.counts[turn ^ 1][digit] = 0;
      if (tile.count == 0) break;
      if (bucket_.chunk_rows && digit < DIGITS && done == scatters * a_.scatter_size) {
        set_target(first_row() + scatters++, digit, count_);
      }
      done = next;

      Array<u32, TILE_ITEMS<K>> digits = zeros<u32, TILE_ITEMS<K>>();
      map_.each(a_, tile, bits, [&](u32 i, Key<K> key, u32 its_digit) {
        keys_ = {min(keys_.low, key), max(keys_.high, key)};
        digits[i] = its_digit;
      });
      tile.fill(digits, [](u32) { return DIGITS; });
      tile.each([&](u32 i) { atomicAdd(s.counts[turn] + digits[i], 1); });
    }
    block_min_max(keys_.low, keys_.high, s.min_max);
  }

  // Publishes the counts for the bucket's other chunks.
  WARPKIT_FN void publish() const {
    const u32 number = bucket_.first_chunk + index_;
    ChunkCounts& mine = a_.lists.counts[number];
    if (threadIdx.x < DIGITS) mine.of_digit[threadIdx.x] = count_;
    if (count_) red_add(work_.group_counts() + number / SORT_GROUP * DIGITS + threadIdx.x, count_);
    if (threadIdx.x == 0) mine.least = keys_.low, mine.greatest = keys_.high;
  }

  // Lists the chunk's scatter jobs. If there is only one, this block will do it: it is returned instead, and otherwise
  // the result has size 0. A bucket's last chunk, which is its shortest, also lists the next level's work.
  WARPKIT_FN ScatterJob plan() {
    u64 before = 0, count = count_;
    if (!is_whole_bucket()) gather(before, count);
    const Span whole = {bucket_.begin, bucket_.size};
    const bool leads = index_ + 1 == bucket_.chunks;
    if (needs_no_scatter()) {
      if (leads && threadIdx.x == 0) work_.next().add(whole, {keys_.low, keys_.high}, bucket_.buffer);
      return {};
    }

    const u32 to = map_.destination(a_, bucket_);
    const u32 scatters = bucket_.chunk_rows ? div_ceil(size_, a_.scatter_size) : 0;
    if (scatters && threadIdx.x == 0) storage().first_scatter = atomicAdd(&work_.level().scatters.count, scatters);
    const u64 start = block_exclusive_sum<SORT_THREADS>(count, storage().scan).before;
    if (threadIdx.x < DIGITS) finish_targets(threadIdx.x, bucket_.begin + start + before, scatters);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < scatters; i += SORT_THREADS) {
      a_.lists.scatters[storage().first_scatter + i] = scatter(i, first_row() + i, to);
    }
    if (leads && !map_.is_exact()) add_children(start, to);
    if (leads && map_.is_exact() && threadIdx.x == 0) work_.next().add_in_order(whole, to);
    return bucket_.chunk_rows ? ScatterJob{} : scatter(0, blockIdx.x, to);
  }

 private:
  const SortArguments& a_;
  const WorkList<K>& work_;
  const Bucket& bucket_;
  const u32 index_;
  const DigitMap<K> map_;
  const u64 offset_;
  const u32 size_;
  KeyRange<Key<K>> keys_ = {~Key<K>(0), 0};  // The least and the greatest that counting has found.
  u32 count_ = 0;                            // Thread d < DIGITS has that of digit d.

  WARPKIT_FN static ChunkStorage<K>& storage() { return *dynamic_shared<ChunkStorage<K>>(); }
  WARPKIT_FN u32 first_row() const { return gridDim.x + bucket_.first_row + index_ * bucket_.chunk_rows; }

  WARPKIT_FN void set_target(u64 row, u32 digit, u64 target) const {
    store_index(a_.lists.targets, a_.lists.wide_targets, row * DIGITS + digit, target);
  }

  // Reads what the bucket's chunks have published. Half the block sums the counts of the chunks before this one, and
  // half those from it on.
  WARPKIT_FN void gather(u64& before, u64& count) {
    ChunkStorage<K>& s = storage();
    const u32 first = bucket_.first_chunk, digit = threadIdx.x % DIGITS, half = threadIdx.x / DIGITS;
    if (threadIdx.x < bucket_.chunks) {
      const ChunkCounts& one = a_.lists.counts[first + threadIdx.x];
      keys_ = {Key<K>(one.least), Key<K>(one.greatest)};
    }
    before = sum_counts(digit, first + (half ? index_ : 0), first + (half ? bucket_.chunks : index_));
    if (half) s.sums[digit] = before;
    block_min_max(keys_.low, keys_.high, s.min_max);
    count = half ? 0 : before + s.sums[digit];
  }

  // How many items of `digit` the chunks from..to have: those of whole groups, and of the chunks on either side.
  WARPKIT_FN u64 sum_counts(u32 digit, u32 from, u32 to) const {
    constexpr u32 GROUP = SORT_GROUP;
    const u32 first_group = div_ceil(from, GROUP), groups = max(to / GROUP, first_group) - first_group;
    const u32 head = min(first_group * GROUP, to) - from, tail = to - from - head - groups * GROUP;
    const ChunkCounts *heads = a_.lists.counts + from, *tails = a_.lists.counts + (to - tail);
    const u32* of_groups = work_.group_counts() + first_group * DIGITS + digit;
    u32 of_head = 0, of_tail = 0;
#pragma unroll
    for (u32 i = 0; i < GROUP - 1; i++) {
      of_head += i < head ? heads[i].of_digit[digit] : 0;
      of_tail += i < tail ? tails[i].of_digit[digit] : 0;
    }
    u64 sum = 0;
#pragma unroll 1
    for (u32 done = 0; done < groups; done += GROUP) {
#pragma unroll
      for (u32 i = 0; i < GROUP; i++) sum += i < groups - done ? (of_groups + done * DIGITS)[i * DIGITS] : 0;
    }
    return sum + of_head + of_tail;
  }

  // Whether the keys are all equal, or are better counted again: because they fall outside the range that was guessed,
  // or span much less than it.
  WARPKIT_FN bool needs_no_scatter() const {
    if (keys_.low == keys_.high) return true;
    if (map_.is_by_splitters()) return false;
    if (keys_.low < bucket_.low || keys_.high > bucket_.high) return true;
    return !map_.is_exact() && keys_.high - keys_.low < Key<K>(bucket_.high - bucket_.low) / 16;
  }

  // Adds `base`, where the chunk's first item of `digit` goes, to each of its jobs' targets.
  WARPKIT_FN void finish_targets(u32 digit, u64 base, u32 scatters) const {
    if (!bucket_.chunk_rows) return set_target(blockIdx.x, digit, base);
    const auto add = [&](auto* targets, auto base) {
#pragma unroll 4
      for (u32 i = 0; i < scatters; i++) red_add(targets + u64(first_row() + i) * DIGITS + digit, base);
    };
    a_.lists.wide_targets ? add(static_cast<u64*>(a_.lists.targets), base)
                          : add(static_cast<u32*>(a_.lists.targets), u32(base));
  }

  WARPKIT_FN ScatterJob scatter(u32 i, u32 row, u32 to) const {
    const u64 offset = offset_ + i * a_.scatter_size;
    const u32 size = min(size_ - i * a_.scatter_size, a_.scatter_size);
    return {bucket_.begin + offset, offset, map_.low, map_.factor, size, row, u16(map_.shift),
            u8(bucket_.buffer),     u8(to)};
  }

  // Makes a bucket of each digit that is too long for a local sort, and packs neighbouring short digits into one.
  // Thread d <= DIGITS knows where digit d starts.
  WARPKIT_FN void add_children(u64 start, u32 buffer) const {
    ChunkStorage<K>& s = storage();
    const u32 digit = threadIdx.x;
    if (digit <= DIGITS) s.sums[digit] = start;
    __syncthreads();

    // Find how far a local sort would reach if it started at each digit.
    u32 end = digit + 1;
    if (digit < DIGITS) {
      for (u32 step = DIGITS / 2; step > 0; step /= 2) {
        if (end + step <= DIGITS && s.sums[end + step] - start <= work_.grain.local_sort) end += step;
      }
      s.job_ends[digit] = end;
      s.starts_job[digit] = digit == 0;
    }

    // Follow that chain from digit 0, by pointer jumping, to find where the jobs really start.
    for (u32 jump = end; __syncthreads_or(digit == 0 && jump < DIGITS);) {
      const bool jumps = digit < DIGITS && jump < DIGITS, is_reached = jumps && s.starts_job[digit];
      const u32 further = jumps ? s.job_ends[jump] : DIGITS;
      __syncthreads();
      if (is_reached) s.starts_job[jump] = true;
      if (jumps) s.job_ends[digit] = jump = further;
    }

    if (digit < DIGITS && s.starts_job[digit] && s.sums[end] > start) {
      const Key<K> low = start == 0 ? keys_.low : map_.first_of(digit);
      const Key<K> high = s.sums[end] == bucket_.size ? keys_.high : map_.first_of(end) - (Key<K>(1) << a_.lowest_bit);
      work_.next().add({bucket_.begin + start, s.sums[end] - start}, {low, high}, buffer);
    }
  }
};

}  // namespace warpkit::detail
