// Stable merge sort by a user's comparator: each block sorts a tile, and then passes merge the sorted runs in pairs
// (merge_tiles.cuh).
//
// The items are laid end to end and cut into groups that no segment crosses: a long row, as many short rows as fit in a
// tile, or else everything. A comparator that is no strict weak order scrambles the items, but stays in bounds.
//
// The kernels for a PLAIN shape, which has no gaps and a group for each segment, keep no track of segments.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/flat_segments.cuh>
#include <warpkit/device/merge/merge_tiles.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORT_BY_THREADS = 256;

WARPKIT_MIRROR struct SortByArguments {
  Shape shape;
  void* items;
  void* alternate;
  u64 group;         // Positions in a group.
  u64 run;           // The length of the runs that this pass merges.
  u32 span;          // Positions for each block, in whole tiles.
  u32 blocks;        // For each group.
  u32 to_alternate;  // Whether this pass writes the alternate buffer. A merge reads the other.
};

// The items or their alternate buffer, by position.
template <class T, bool PLAIN>
struct Positions {
  const SortByArguments& a;
  const FlatSegments& flat;
  bool is_alternate;
  u64 first, last;  // The segments that the positions in use lie among.
  u64 offset = 0;

  WARPKIT_FN Positions operator+(u64 more) const { return {a, flat, is_alternate, first, last, offset + more}; }

  WARPKIT_FN T& operator[](u64 at) const {
    T *const alternate = static_cast<T*>(a.alternate), *const items = static_cast<T*>(a.items);
    if constexpr (PLAIN) return ((is_alternate ? alternate : items + flat.origin) + offset)[at];
    return is_alternate ? alternate[offset + at] : items[flat.index(offset + at, first, last)];
  }
};

// The positions of this block's group, and its own.
struct SortBySpan {
  u64 group_begin, group_end, begin, end;

  WARPKIT_FN SortBySpan(const SortByArguments& a, const FlatSegments& flat) {
    group_begin = blockIdx.x / a.blocks * a.group;
    group_end = min(group_begin + a.group, flat.length);
    begin = group_begin + u64(blockIdx.x % a.blocks) * a.span;
    end = min(begin + a.span, group_end);
  }
};

WARPKIT_FN u64 clamped(u64 x, u64 least, u64 most) { return min(max(x, least), most); }

// Sets `to(i) = from(i)` for `count` items, of which each thread has up to ITEMS. Its loads all come first.
template <u32 ITEMS, class From, class To>
WARPKIT_FN void copy_tile(u32 count, From from, To to) {
  Uninitialized<decltype(from(0)), ITEMS> loaded;
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += SORT_BY_THREADS) {
    if (at < count) loaded[i] = from(at);
  }
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += SORT_BY_THREADS) {
    if (at < count) to(at) = loaded[i];
  }
}

template <class T, class Before, u32 ITEMS, bool PLAIN>
WARPKIT_FN void sort_by_tiles(const SortByArguments& a) {
  struct Entry {
    T item;
    u32 segment_start;  // Within the tile.
  };
  __shared__ Uninitialized<Conditional<PLAIN, T, Entry>, SORT_BY_THREADS * ITEMS> staged;
  pdl_wait();
  pdl_launch_dependents();
  const FlatSegments flat(a.shape);
  const SortBySpan tile(a, flat);
  if (tile.begin >= tile.end) return;
  const u32 count = tile.end - tile.begin;
  const u64 first = PLAIN ? 0 : flat.warp_segment_at(tile.begin), last = PLAIN ? 0 : flat.warp_segment_at(tile.end - 1);
  const auto from = Positions<T, PLAIN>{a, flat, false, first, last} + tile.begin;
  const auto to = Positions<T, PLAIN>{a, flat, a.to_alternate != 0, first, last} + tile.begin;

  if constexpr (PLAIN) {
    copy_tile<ITEMS>(count, [&](u32 i) { return from[i]; }, [&](u32 i) -> T& { return staged[i]; });
    __syncthreads();
    block_merge_sort<ITEMS>(staged.data(), count, Before{});
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[i] = staged[i];
  } else {
    // Each item goes with its segment, which comes first in the order.
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) {
      const u64 start = flat.start(flat.segment_at(tile.begin + i, first, last));
      staged[i] = {from[i], u32(max(start, tile.begin) - tile.begin)};
    }
    __syncthreads();
    block_merge_sort<ITEMS>(staged.data(), count, [](const Entry& x, const Entry& y) {
      return x.segment_start == y.segment_start ? Before{}(x.item, y.item) : x.segment_start < y.segment_start;
    });
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[i] = staged[i].item;
  }
}

// A block's span lies within one pair of runs.
template <class T, class Before, u32 ITEMS, bool PLAIN>
WARPKIT_FN void sort_by_merge(const SortByArguments& a) {
  __shared__ Uninitialized<T, SORT_BY_THREADS * ITEMS> staged;
  pdl_wait();
  pdl_launch_dependents();
  const FlatSegments flat(a.shape);
  const SortBySpan span(a, flat);
  if (span.begin >= span.end) return;
  Positions<T, PLAIN> from = {a, flat, !a.to_alternate}, to = {a, flat, a.to_alternate != 0};
  u64 low = span.begin - (span.begin - span.group_begin) % (2 * a.run), begin = span.begin, end = span.end;
  const u64 middle = min(low + a.run, span.group_end);
  u64 high = min(middle + a.run, span.group_end);

  // Of the two runs, only the segment that crosses from one to the other needs merging. The rest is copied.
  if constexpr (!PLAIN) {
    const u64 crossing = flat.warp_segment_at(middle - 1);
    low = clamped(flat.start(crossing), low, middle), high = clamped(flat.start(crossing + 1), middle, high);
    begin = clamped(begin, low, high), end = clamped(end, low, high);
    const auto look_among = [&](u64 first, u64 last) { from.first = to.first = first, from.last = to.last = last; };
    if (a.shape.kind == SHAPE_RAGGED_ROWS)
      look_among(flat.warp_segment_at(span.begin), flat.warp_segment_at(span.end - 1));
    for (u64 at = span.begin + threadIdx.x; at < span.end; at += SORT_BY_THREADS) {
      if (at < begin || at >= end) to[at] = from[at];
    }
    if (begin == end) return;
    look_among(crossing, crossing);
  }

  const auto merge_tile = [&](const MergeTile& tile) {
    const auto x = from + (low + tile.x), y = from + (middle + tile.y - tile.x_count);
    __syncthreads();
    copy_tile<ITEMS>(
        tile.count, [&](u32 i) { return *(i < tile.x_count ? &x[i] : &y[i]); }, [&](u32 i) -> T& { return staged[i]; });
    __syncthreads();
    Uninitialized<T, ITEMS> merged;
    serial_merge(staged.data(), tile.x_count, tile.count, min(threadIdx.x * ITEMS, tile.count), Before{}, merged);
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) staged[threadIdx.x * ITEMS + i] = merged[i];
    __syncthreads();
    const auto results = to + (low + tile.x + tile.y);
    copy_tile<ITEMS>(tile.count, [&](u32 i) { return staged[i]; }, [&](u32 i) -> T& { return results[i]; });
  };
  for_each_merge_tile<SORT_BY_THREADS * ITEMS>(from + low, middle - low, from + middle, high - middle, begin - low,
                                               end - low, Before{}, merge_tile);
}

}  // namespace warpkit::detail
