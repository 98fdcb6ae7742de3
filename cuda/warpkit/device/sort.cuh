// A stable radix sort from the top digit down, in one launch.
//
// Each level splits every bucket by the top eight bits of the range that its keys span, until the pieces fit a block
// and become leaves. So a wide key costs no more passes than a narrow one, and bits that never vary cost none. The
// segments are simply the first level's buckets and leaves. Levels are planned on the device, by a grid that is all
// resident and waits for itself between phases.
#pragma once
#include <warpkit/device/sort/leaf.cuh>

namespace warpkit::detail {

// The launch's dynamic shared memory.
WARPKIT_MIRROR constexpr u32 SORT_SHARED_BYTES = 63000;

template <class K>
class Sorter {
 public:
  WARPKIT_FN Sorter(const SortArguments& a, SortScratch<K>& scratch) : a_(a), scratch_(scratch) {
    static_assert(sizeof(SplitStorage<K>) <= SORT_SHARED_BYTES && sizeof(LeafStorage<K>) <= SORT_SHARED_BYTES);
  }

  WARPKIT_FN void sort() {
    u32 level = 0;
    bool is_last = !a_.state;
    if (a_.state) {
      list_segments();
      sync_grid();
    }
    for (; !a_.state || !a_.state->is_malformed; level++) {
      if (a_.state) is_last = !split_buckets(level);
      sort_leaves(level);
      if (is_last) break;
      sync_grid();
    }
    if (a_.state) leave();
  }

 private:
  static constexpr u32 TILE = TILE_OF<K>;

  const SortArguments& a_;
  SortScratch<K>& scratch_;
  u32 arrivals_ = 0;

  WARPKIT_FN u64 total() const {
    const Shape& shape = a_.shape;
    return shape.kind == SHAPE_FIRST  ? shape.bound(0)
           : shape.kind == SHAPE_ROWS ? shape.count * shape.longest
                                      : shape.longest;
  }

  WARPKIT_FN Agenda<K> agenda(u32 level) const {
    return {a_.lists, a_.state->levels[level], level % 2, max(div_ceil(total(), a_.lists.jobs), SORT_MIN_CHUNK)};
  }

  WARPKIT_FN void sync_grid() {
    arrivals_ += gridDim.x;
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(&a_.state->arrivals, 1);
      while (*static_cast<volatile u32*>(&a_.state->arrivals) < arrivals_) continue;
      __threadfence();
    }
    __syncthreads();
  }

  // The last block to leave clears the state for the next launch.
  WARPKIT_FN void leave() const {
    __syncthreads();
    if (threadIdx.x == 0) __threadfence();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&a_.state->departures, 1) + 1 == gridDim.x)) return;
    if (threadIdx.x < sizeof(SortState) / sizeof(u32)) reinterpret_cast<u32*>(a_.state)[threadIdx.x] = 0;
  }

  WARPKIT_FN void clear_group_counts(const Agenda<K>& agenda) const {
    const u32 words = div_ceil(a_.lists.max_chunks, SORT_GROUP) * DIGITS;
    for (u32 i = blockIdx.x * SORT_THREADS + threadIdx.x; i < words; i += gridDim.x * SORT_THREADS)
      agenda.group_counts()[i] = 0;
  }

  // Makes the first level's work.
  WARPKIT_FN void list_segments() const {
    const Agenda<K> first = agenda(0);
    const Shape& shape = a_.shape;
    const u64 me = u64(threadIdx.x) * gridDim.x + blockIdx.x, threads = gridDim.x * SORT_THREADS;
    clear_group_counts(first);
    if (shape.kind != SHAPE_SEGMENTS) {
      for (u64 row = me; row < shape.count; row += threads) first.add(shape.segment(row), 0, a_.key_mask, INPUT);
      return;
    }
    for (u64 i = blockIdx.x * SORT_THREADS + threadIdx.x; i < shape.count; i += threads) {
      if (shape.bound(i) > shape.bound(i + 1)) a_.state->is_malformed = 1;
    }

    // The segments that begin in one window make a leaf, but for the last if it reaches too far.
    constexpr u32 WINDOW = TILE - TILE / 8;
    for (u64 begin = me * WINDOW; begin < shape.longest; begin += threads * WINDOW) {
      const u64 from = begin == 0 || begin <= shape.bound(0) ? 0 : shape.segment_at(begin - 1) + 1;
      u64 last = shape.segment_at(begin + WINDOW - 1);
      if (from > last || shape.bound(from) >= begin + WINDOW) continue;
      const u64 start = shape.bound(from);
      if (shape.bound(last + 1) - start > TILE) first.add(shape.segment(last--), 0, a_.key_mask, INPUT);
      const u32 size = shape.bound(last + 1) - start;
      if (size) first.add({start, from, last + 1 - from, size, INPUT});
    }
  }

  // Returns whether the level has any buckets.
  WARPKIT_FN bool split_buckets(u32 level) {
    const Agenda<K> now = agenda(level);
    const u32 long_buckets = now.level.long_buckets_and_chunks >> 32, chunks = u32(now.level.long_buckets_and_chunks);
    const u32 jobs = chunks + now.level.short_buckets;
    if (jobs == 0) return false;
    clear_group_counts(agenda(level + 1));

    // Jobs below `chunks` only count. The rest split, which for a bucket of one chunk starts with counting.
    bool is_counting = chunks > 0;
    u32 job = blockIdx.x;
    while (true) {
      if (job >= (is_counting ? chunks : jobs)) {
        if (!is_counting) return true;
        sync_grid();
        is_counting = false;
        job = blockIdx.x;
        continue;
      }
      Bucket& bucket = job < chunks ? now.long_buckets()[bucket_of(job, now.long_buckets(), long_buckets)]
                                    : now.short_buckets()[job - chunks];
      const Splitter<K> splitter(a_, bucket, job < chunks ? job - bucket.first_chunk : 0, scratch_);
      typename Splitter<K>::Counts counts = {0, Key<K>(bucket.low), Key<K>(bucket.high)};
      if ((is_counting || job >= chunks) && bucket.low != bucket.high) counts = splitter.count();

      if (is_counting) {
        publish(counts, job, bucket, now);
        job += gridDim.x;
      } else {
        if (threadIdx.x == 0) scratch_.job = gridDim.x + atomicAdd(&now.level.next_job, 1);
        split(splitter, bucket, job, counts, level);
        __syncthreads();
        job = scratch_.job;
      }
      __syncthreads();
    }
  }

  WARPKIT_FN static u32 bucket_of(u32 chunk, const Bucket* buckets, u32 count) {
    u32 reached = 0;
    for (u32 first = 0; first < count; first += SORT_THREADS) {
      const u32 i = first + threadIdx.x;
      reached += __syncthreads_count(i < count && buckets[i].first_chunk <= chunk);
    }
    return reached - 1;
  }

  WARPKIT_FN void publish(typename Splitter<K>::Counts counts, u32 chunk, Bucket& bucket, const Agenda<K>& now) const {
    if (threadIdx.x < DIGITS) a_.lists.chunk_counts[chunk * DIGITS + threadIdx.x] = counts.count;
    if (counts.count) atomicAdd(now.group_counts() + chunk / SORT_GROUP * DIGITS + threadIdx.x, counts.count);
    if (threadIdx.x == 0)
      atomicMin(&bucket.least, u64(counts.least)), atomicMax(&bucket.greatest, u64(counts.greatest));
  }

  // How many items of `digit` the chunks from..to have.
  WARPKIT_FN u64 sum_counts(u32 digit, u32 from, u32 to, const u32* group_counts) const {
    constexpr u32 GROUP = SORT_GROUP;
    const u32 first_group = div_ceil(from, GROUP), groups = max(to / GROUP, first_group) - first_group;
    const u32 head = min(first_group * GROUP, to) - from, rows = to - from - groups * (GROUP - 1);
    u64 sum = 0;
#pragma unroll 8
    for (u32 i = 0; i < rows; i++) {
      const u32* row =
          i < groups ? group_counts + (first_group + i) * DIGITS
                     : a_.lists.chunk_counts + (from + i - groups + (i - groups < head ? 0 : groups * GROUP)) * DIGITS;
      sum += row[digit];
    }
    return sum;
  }

  WARPKIT_FN void split(const Splitter<K>& splitter, const Bucket& bucket, u32 job, typename Splitter<K>::Counts counts,
                        u32 level) const {
    const bool is_long = bucket.chunks > 1, leads = !is_long || job == bucket.first_chunk;
    const Window<Key<K>> keys = {is_long ? Key<K>(bucket.least) : counts.least,
                                 is_long ? Key<K>(bucket.greatest) : counts.greatest};
    const Span whole = {bucket.begin, bucket.size};
    if (keys.low == keys.high) return splitter.copy();

    // If the keys span much less than was known, count them again by a better digit.
    const u32 shift = a_.digit_shift(Key<K>(bucket.low), Key<K>(bucket.high));
    if (a_.digit_shift(keys.low, keys.high) + DIGIT_BITS / 2 <= shift) {
      if (leads && threadIdx.x == 0) agenda(level + 1).add(whole, keys.low, keys.high, bucket.place);
      return;
    }

    // Half the block sums the counts of the chunks before this one, and half those from it on.
    u64 before = 0, count = counts.count;
    if (is_long) {
      const bool is_first_half = threadIdx.x < DIGITS;
      const u64 sum =
          sum_counts(threadIdx.x % DIGITS, is_first_half ? bucket.first_chunk : job,
                     is_first_half ? job : bucket.first_chunk + bucket.chunks, agenda(level).group_counts());
      u64* later = dynamic_shared<SplitStorage<K>>()->key_targets;
      if (!is_first_half) later[threadIdx.x - DIGITS] = sum;
      __syncthreads();
      before = sum;
      count = is_first_half ? sum + later[threadIdx.x] : 0;
    }
    const u64 start = block_exclusive_sum<SORT_THREADS>(count, scratch_.wide_scan).before;

    // After the last digit the bucket is sorted, and at most has to be copied.
    const bool is_last_digit = shift == a_.lowest_bit;
    const bool skips_spare = is_last_digit && bucket.place == INPUT && a_.keys.input != a_.keys.output;
    const u32 to = bucket.place == SPARE || skips_spare ? OUTPUT : SPARE;
    if (leads && !is_last_digit) {
      const u32 leaf_size = min(max(total() / gridDim.x, SORT_MIN_LEAF), u64(TILE));
      splitter.plan(bucket, keys, start, to, leaf_size, agenda(level + 1));
    } else if (leads && threadIdx.x == 0 && to == SPARE) {
      agenda(level + 1).add(whole, 0, 0, SPARE);
    }
    splitter.scatter(bucket.begin + start + before, to, a_.must_be_stable<K>(keys.low, keys.high));
  }

  WARPKIT_FN void sort_leaves(u32 level) const {
    // Without lists, a leaf is as many neighbouring rows as fit.
    const Shape& shape = a_.shape;
    const u32 rows = a_.rows_in_leaf;
    const u64 count = a_.state ? a_.state->levels[level].leaves : div_ceil<u64>(shape.count, rows);
    const auto leaf_at = [&](u64 i) -> Leaf {
      if (a_.state) return a_.lists.leaves[level % 2 * a_.lists.max_leaves + i];
      const Span span = shape.segment(i * rows);
      const u32 segments = min(u64(rows), shape.count - i * rows);
      return {span.begin, i * rows, segments, u32(span.length) * segments, INPUT};
    };
    for (u64 i = gridDim.x - 1 - blockIdx.x; i < count; i += gridDim.x) {
      if (threadIdx.x == SORT_THREADS - 1) {
        const Leaf next = leaf_at(i + gridDim.x < count ? i + gridDim.x : i);
        const u8* values = a_.values.at<u8>(next.place);
        prefetch_to_l2(a_.keys.at<K>(next.place) + next.begin, next.size);
        if (values) prefetch_to_l2(values + next.begin * a_.value_bytes, next.size * a_.value_bytes);
      }
      const Leaf leaf = leaf_at(i);
      if (leaf.size) LeafSorter<K>(a_, leaf, scratch_).sort();
    }
  }
};

template <class K>
WARPKIT_FN void sort(const SortArguments& a) {
  __shared__ SortScratch<K> scratch;
  Sorter<K>(a, scratch).sort();
}

}  // namespace warpkit::detail
