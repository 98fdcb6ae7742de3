// A stable radix sort from the top digit down, in two launches.
//
// The first splits every bucket by the top eight bits of the range that its keys span, level by level, until the pieces
// fit a block. The second sorts those leaves. So a wide key costs no more passes than a narrow one, and bits that
// never vary cost none. The segments are simply the first level's buckets and leaves.
//
// Levels are planned on the device, by a grid that is all resident and waits for itself between phases. A block counts
// many tiles in a row, but neighbouring tiles are moved at the same time by different blocks: their runs share cache
// lines, which must be completed while they are still in L2.
#pragma once
#include <warpkit/device/sort/chunk.cuh>
#include <warpkit/device/sort/leaf.cuh>
#include <warpkit/device/sort/scatter.cuh>

namespace warpkit::detail {

// Each block's counter for `sync_grid`, and what else must last through a level without costing a register.
struct SplitStorage {
  u32 arrivals;
  Grain grain;
  JobQueue<TileJob> queue;
};

WARPKIT_FN void sync_grid(SortState& state, SplitStorage& storage) {
  __syncthreads();
  if (threadIdx.x == 0) {
    const u32 all = storage.arrivals += gridDim.x;
    __threadfence();
    atomicAdd(&state.arrivals, 1);
    while (*static_cast<volatile u32*>(&state.arrivals) < all) continue;
    __threadfence();
  }
  __syncthreads();
}

// The last block to leave hands the leaves over, and clears the state for the next launch.
WARPKIT_FN void leave(const SortArguments& a) {
  __syncthreads();
  if (warp_index() > 0) return;
  u32 departures = 0;
  if (threadIdx.x == 0) departures = atomicAdd(&a.state->departures, 1) + 1;
  if (shuffle(departures, 0) < gridDim.x) return;
  if (threadIdx.x == 0) *a.lists.leaf_count = {a.state->is_malformed ? 0 : a.state->leaves, 0};
  __syncwarp();
  for (u32 i = threadIdx.x; i < sizeof(SortState) / sizeof(u32); i += WARP_SIZE) reinterpret_cast<u32*>(a.state)[i] = 0;
}

template <class K>
WARPKIT_FN Grain grain_of(const SortArguments& a) {
  const Shape& shape = a.shape;
  const u64 total = shape.kind == SHAPE_FIRST  ? shape.bound(0)
                    : shape.kind == SHAPE_ROWS ? shape.count * shape.longest
                                               : shape.longest;
  u32 tile = SORT_MIN_TILE;
  while (tile < TILE_OF<K> && u64(tile) * gridDim.x < total) tile = min(2 * tile, TILE_OF<K>);
  return {tile, u32(max(div_ceil(total, tile * a.lists.jobs), 1ull) * tile)};
}

template <class K>
WARPKIT_FN void clear_group_counts(const Agenda<K>& agenda) {
  for (u32 i = blockIdx.x * SORT_THREADS + threadIdx.x; i < agenda.group_words(); i += gridDim.x * SORT_THREADS)
    agenda.group_counts()[i] = 0;
}

// Makes the first level's work.
template <class K>
WARPKIT_FN void list_segments(const Agenda<K>& first) {
  const SortArguments& a = first.a;
  const Shape& shape = a.shape;
  const u64 me = u64(threadIdx.x) * gridDim.x + blockIdx.x, threads = gridDim.x * SORT_THREADS;
  if (shape.kind != SHAPE_SEGMENTS) {
    for (u64 row = me; row < shape.count; row += threads) first.add(shape.segment(row), 0, a.key_mask, INPUT);
    return;
  }
  bool is_malformed = false;
#pragma unroll 4
  for (u64 i = blockIdx.x * SORT_THREADS + threadIdx.x; i < shape.count; i += threads)
    is_malformed |= shape.bound(i) > shape.bound(i + 1);
  if (is_malformed) a.state->is_malformed = 1;

  // The segments that begin in one window make a leaf, but for the last if it reaches too far.
  constexpr u32 WINDOW = TILE_OF<K> - TILE_OF<K> / 16;
  for (u64 begin = me * WINDOW; begin < shape.longest; begin += threads * WINDOW) {
    const u64 from = begin <= shape.bound(0) ? 0 : shape.segment_at(begin - 1) + 1;
    u64 last = shape.segment_at(begin + WINDOW - 1);
    if (from > last || shape.bound(from) >= begin + WINDOW) continue;
    const u64 start = shape.bound(from);
    if (shape.bound(last + 1) - start > TILE_OF<K>) first.add(shape.segment(last--), 0, a.key_mask, INPUT);
    const u32 size = shape.bound(last + 1) - start;
    if (size) first.add({start, from, last + 1 - from, size, INPUT});
  }
}

// The long bucket that has this chunk.
WARPKIT_FN Bucket& bucket_of(u32 chunk, Bucket* buckets, u32 count) {
  u32 reached = count == 1;
  for (u32 first = 0; first < count && count > 1; first += SORT_THREADS) {
    const u32 i = first + threadIdx.x;
    reached += __syncthreads_count(i < count && buckets[i].first_chunk <= chunk);
  }
  return buckets[reached - 1];
}

// Counts the level's chunks and plans its tiles. The chunks of long buckets must all be counted before any is planned.
template <class K>
WARPKIT_FN void plan_level(const Agenda<K>& now, SplitStorage& storage) {
  const u64 long_buckets_and_chunks = now.level().long_buckets_and_chunks;
  const u32 long_buckets = long_buckets_and_chunks >> 32, chunks = long_buckets_and_chunks;
  const u32 jobs = chunks + now.level().short_buckets;
#pragma unroll 1
  for (u32 pass = 0; pass < (chunks ? 2 : 1); pass++) {
    for (u32 job = blockIdx.x; job < (pass == 0 ? jobs : chunks); job += gridDim.x) {
      const bool is_long = job < chunks;
      Chunk<K> chunk(
          now, is_long ? bucket_of(job, now.long_buckets(), long_buckets) : now.short_buckets()[job - chunks], job);
      if (pass == 0) chunk.count();
      pass == 0 && is_long ? chunk.publish() : chunk.plan();
      __syncthreads();
    }
    sync_grid(*now.a.state, storage);
  }
}

template <class K>
WARPKIT_FN void split_buckets(const SortArguments& a) {
  static_assert(sizeof(ScatterStorage<K>) <= SORT_SHARED_BYTES);
  __shared__ SplitStorage storage;
  if (threadIdx.x == 0) storage.arrivals = 0, storage.grain = grain_of<K>(a);
  __syncthreads();
  clear_group_counts<K>({a, 0, storage.grain});
  list_segments<K>({a, 0, storage.grain});

  // A level's work is known once the one before is planned, so the last needs no barrier after it.
  for (u32 level = 0; level == 0 || a.state->levels[level].tiles.count; level++) {
    sync_grid(*a.state, storage);
    JobCount* tiles = &a.state->levels[level].tiles;
    if (a.state->is_malformed || tiles->count == 0) break;
    clear_group_counts<K>({a, level + 1, storage.grain});
    plan_level<K>({a, level, storage.grain}, storage);

    scatter_tiles<K>(a, tiles, storage.queue);
  }
  admit_next_kernel();
  leave(a);
}

}  // namespace warpkit::detail
