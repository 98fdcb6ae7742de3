// Stable MSD (most significant digit first) radix sort, finished by local sorts in shared memory.
//
// It builds on Stehle and Jacobsen, "A Memory Bandwidth-Efficient Hybrid Radix Sort on GPUs". But a digit is not a
// fixed byte: it is one of 256 parts of the range that a bucket's keys span (digit_map.cuh). So a wide key costs no
// more passes than a narrow one, and bits that never vary cost none. Segments are simply the first level's buckets.
//
// `split_buckets` is a cooperative grid, which repeats these steps for each level of the tree:
//   1. Count. A bucket is cut into chunks, and one block counts each chunk's digits (chunk.cuh).
//   2. Plan. The counts say where each tile's items go. Each digit's items become a bucket of the next level or, if
//      they fit a block, part of a local sort (work_list.cuh).
//   3. Scatter. Blocks take the tiles in order (scatter.cuh). Neighbouring tiles write to the same cache lines, which
//      are thus completed while they are still in L2.
// Then `local_sorts` sorts those small pieces into the output (local_sort.cuh).
//
// Where a few passes from the lowest digit are quicker, both leave the work to a third kernel (lsd_sort.cuh).
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/radix_sort/chunk.cuh>
#include <warpkit/device/radix_sort/local_sort.cuh>
#include <warpkit/device/radix_sort/lsd_sort.cuh>
#include <warpkit/device/radix_sort/sample.cuh>
#include <warpkit/device/radix_sort/scatter.cuh>

namespace warpkit::detail {

// What must last through a level without costing a register.
template <class K>
struct SplitStorage {
  Grain grain;
  Bucket root;  // If the input is one segment. Every block makes its own, so none waits for a list.
  DigitMap<K> root_map;
  u32 ticket;
  JobQueue<ScatterJob> queue;
};

// Makes the first level's work from several segments.
template <class K>
WARPKIT_FN void list_segments(const WorkList<K>& first) {
  const SortArguments& a = first.a;
  const Shape& shape = a.shape;
  const KeyRange<u64> any_key = {0, a.key_mask};
  const u64 me = u64(threadIdx.x) * gridDim.x + blockIdx.x, threads = gridDim.x * SORT_THREADS;
  if (shape.kind != SHAPE_SEGMENTS) {
#pragma unroll 1
    for (u64 row = me; row < shape.count; row += threads) {
      const Span span = shape.segment(row);
      if (span.length) first.add(span, any_key, INPUT);
    }
    return;
  }
  bool is_malformed = false;
  const auto check = [&](const auto* offsets) {
    for_each_batched<16, u64>(
        blockIdx.x * SORT_THREADS + threadIdx.x, shape.count, threads,
        [&](u64 i) { return Array<decltype(+*offsets), 2>{offsets[i], offsets[i + 1]}; },
        [&](const auto& ends, u64) { is_malformed |= ends[1] < min(u64(ends[0]), shape.longest); });
  };
  shape.wide ? check(static_cast<const u64*>(shape.bounds)) : check(static_cast<const u32*>(shape.bounds));
  if (is_malformed) a.lists.counters->is_malformed = 1;

  // Short segments share local sorts: all those that begin in one window of the buffer make a job. If the last of them
  // is too long for that, it is listed on its own.
  constexpr u32 WINDOW = LOCAL_SORT_SIZE<K> - LOCAL_SORT_SIZE<K> / 16;
  for (u64 begin = me * WINDOW; begin < shape.longest; begin += threads * WINDOW) {
    const u64 from = begin <= shape.bound(0) ? 0 : shape.segment_at(begin - 1) + 1;
    u64 last = shape.segment_at(begin + WINDOW - 1);
    if (from > last || shape.bound(from) >= begin + WINDOW) continue;
    const u64 start = shape.bound(from);
    if (shape.bound(last + 1) - start > LOCAL_SORT_SIZE<K>) first.add(shape.segment(last--), any_key, INPUT);
    const u32 size = shape.bound(last + 1) - start;
    if (size) first.add({start, from, last + 1 - from, size, INPUT, false});
  }
}

// With up to so many items for each block, one level is enough for almost any keys.
WARPKIT_MIRROR constexpr u64 SORT_LSD_LEAST_SHARE = 4096;

// Whether the LSD sort would be quicker. `keys` is their range, if `is_even`.
template <class K>
WARPKIT_FN bool prefers_lsd(const SortArguments& a, const KeySample<K>& sample, u64 size, bool is_even,
                            KeyRange<Key<K>> keys) {
  if (is_even && DigitMap<K>::over(a, keys).is_exact()) return false;
  const u32 passes = a.key_digits();
  if (passes <= 2) return true;
  if (size <= gridDim.x * SORT_LSD_LEAST_SHARE) return false;

  // A second level and a search of the splitters both cost much until each block has many tiles.
  const u64 round = gridDim.x * a.tile;
  if (is_even) return passes <= 4 && size > DIGITS * LOCAL_SORT_SIZE<K> && size <= round;
  if (passes <= 4 && size <= 6 * round) return !sample.has_few_keys();

  // Sparse bits would take a level for almost every byte. For many items with values, that still beats eight passes.
  return (passes <= 4 || a.value_bytes == 0 || size <= 4 * round) && sample.has_sparse_bits();
}

// Makes the first level's work, and says whether there may be any.
template <class K>
WARPKIT_FN bool begin_splitting(const WorkList<K>& first, SplitStorage<K>& s) {
  const SortArguments& a = first.a;
  // A root bucket begins with the buffer.
  if (a.shape.kind == SHAPE_SEGMENTS || a.shape.count > 1 || a.shape.ragged.starts) {
    grid_sync(a.lists.barrier);
    list_segments(first);
    grid_sync(a.lists.barrier);
    return !a.lists.counters->is_malformed;
  }
  const Span all = a.shape.segment(0);
  if (all.length <= LOCAL_SORT_SIZE<K>) {
    if (blockIdx.x == 0 && threadIdx.x == 0 && all.length) first.add(all, {0, a.key_mask}, INPUT);
    return false;
  }
  KeyRange<Key<K>> keys = {0, Key<K>(a.key_mask)};
  const KeySample<K> sample(a, all.length);
  const bool is_even = sizeof(K) == 1 || sample.find_even_range(keys), by_splitters = HAS_SPLITTERS<K> && !is_even;
  if (sizeof(K) > 1 && a.lists.lsd_state && prefers_lsd(a, sample, all.length, is_even, keys)) {
    if (blockIdx.x == 0 && threadIdx.x == 0) a.lists.counters->is_lsd = 1;
    return false;
  }
  if (by_splitters) sample.choose_splitters();
  if (threadIdx.x == 0) s.root = first.bucket(all, {keys.low, keys.high}, INPUT);
  if (threadIdx.x == WARP_SIZE) {
    // Fewer digits make longer runs, which scatter faster. If uniform keys need a second level but not all 256 of its
    // digits, take just enough here to give each block one bucket.
    const u64 local_sorts = all.length / LOCAL_SORT_SIZE<K>;
    const bool may_use_fewer = HAS_SPLITTERS<K> && local_sorts > DIGITS && local_sorts < gridDim.x * (DIGITS / 8);
    s.root_map = DigitMap<K>::over(a, keys, may_use_fewer ? min(gridDim.x, DIGITS) : DIGITS);
    if (by_splitters) s.root_map.factor = DigitMap<K>::BY_SPLITTERS;
  }
  __syncthreads();
  return true;
}

// This block's next of a phase's `jobs`.
WARPKIT_FN u32 take_job(u32* taken, u32 jobs, u32& ticket) {
  if (jobs <= gridDim.x) return jobs;
  __syncthreads();
  if (threadIdx.x == 0) ticket = gridDim.x + atomicAdd(taken, 1);
  __syncthreads();
  return ticket;
}

// Counts, plans and scatters one level, and says whether it had any work. A block goes on to the next phase at once
// where that needs no other block: in a bucket of one chunk, or a chunk of one scatter job. The phases are a loop, so
// that the kernel holds only one copy of the code of each.
template <class K>
WARPKIT_FN bool split_level(const WorkList<K>& now, SplitStorage<K>& s) {
  enum Phase : u32 { COUNT, PLAN, SCATTER };
  const SortArguments& a = now.a;
  Level& level = now.level();
  const bool is_root = s.root.chunks;
  const u32 long_chunks = !is_root ? level.long_chunks : s.root.chunks > 1 ? s.root.chunks : 0;
  const u32 chunks = is_root ? s.root.chunks : long_chunks + level.short_buckets;
  if (chunks == 0) return false;

#pragma unroll 1
  for (u32 phase = COUNT; phase <= SCATTER; phase++) {
    const u32 jobs = phase == COUNT ? chunks : phase == PLAN ? long_chunks : min(level.scatters.count, gridDim.x);
    if (jobs == 0) continue;
    for (u32 job = blockIdx.x; job < jobs;
         job = take_job(phase == COUNT ? &level.counted : &level.planned, jobs, s.ticket)) {
      if (phase == SCATTER) {
        s.queue.open(a.lists.scatters, level.scatters.count);
      } else {
        const u32 number = job < long_chunks ? job : job - long_chunks;
        const Bucket bucket = is_root ? s.root : (job < long_chunks ? now.long_chunks() : now.short_buckets())[number];
        const DigitMap<K> map = is_root ? s.root_map : DigitMap<K>::over(a, {Key<K>(bucket.low), Key<K>(bucket.high)});
        Chunk<K> chunk(now, bucket, number - bucket.first_chunk, map);
        if (phase == COUNT) chunk.count();
        if (phase == COUNT && !chunk.is_whole_bucket()) {
          chunk.publish();
          continue;
        }
        const ScatterJob only = chunk.plan();
        if (only.size == 0) continue;
        s.queue.open(only);
      }
      Scatterer<K>(a, s.queue, &level.scatters).run();
    }
    grid_sync(a.lists.barrier);
  }
  for (u32 group = blockIdx.x; group * SORT_GROUP < long_chunks; group += gridDim.x) {
    if (threadIdx.x < DIGITS) now.group_counts()[group * DIGITS + threadIdx.x] = 0;
  }
  return true;
}

template <class K>
WARPKIT_FN void split_buckets(const SortArguments& a) {
  __shared__ SplitStorage<K> s;
  pdl_launch_dependents();
  pdl_wait();
  if (threadIdx.x == 0) s.grain = Grain::of<K>(a), s.root.chunks = 0;
  if (blockIdx.x == 0 && threadIdx.x < sizeof(SortCounters) / 4)
    reinterpret_cast<u32*>(a.lists.counters)[threadIdx.x] = 0;
  __syncthreads();
  if (!begin_splitting<K>({a, 0, s.grain}, s)) return;
  for (u32 level = 0; split_level<K>({a, level, s.grain}, s); level++) {
    // Only the first level has the root bucket.
    if (threadIdx.x == 0) s.root.chunks = 0;
    __syncthreads();
  }
}

}  // namespace warpkit::detail
