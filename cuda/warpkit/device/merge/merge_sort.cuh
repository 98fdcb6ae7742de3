// Stable merge sort by a user's comparator: each block sorts a tile, and then passes merge the sorted runs in pairs
// (merge_pipeline.cuh).
//
// The items are laid end to end and cut into groups that no segment crosses: a long row, as many short rows as fit in a
// tile, or else everything. A comparator that is no strict weak order scrambles the items, but stays in bounds.
//
// The kernels for a PLAIN shape, which has no gaps and a group for each segment, keep no track of segments.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/flat_segments.cuh>
#include <warpkit/device/merge/merge_pipeline.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORT_BY_THREADS = 256;

WARPKIT_MIRROR struct SortByArguments {
  Shape shape;
  void* items;
  void* alternate;
  u64 group;         // Positions in a group.
  u64 run;           // The length of the runs that this pass merges.
  u32 tiles;         // For each group, of the first pass.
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

WARPKIT_FN u64 clamped(u64 x, u64 least, u64 most) { return min(max(x, least), most); }

// Sets `to(i) = from(i)` for `count` items, of which each thread has up to ITEMS. Its loads all come first.
template <u32 THREADS, u32 ITEMS, class From, class To>
WARPKIT_FN void copy_tile(u32 count, From from, To to) {
  Uninitialized<decltype(from(0)), ITEMS> loaded;
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += THREADS) {
    if (at < count) loaded[i] = from(at);
  }
#pragma unroll
  for (u32 i = 0, at = threadIdx.x; i < ITEMS; i++, at += THREADS) {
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
  const u64 group_begin = blockIdx.x / a.tiles * a.group, group_end = min(group_begin + a.group, flat.length);
  const u64 begin = group_begin + u64(blockIdx.x % a.tiles) * SORT_BY_THREADS * ITEMS;
  if (begin >= group_end) return;
  const u32 count = min(group_end - begin, u64(SORT_BY_THREADS * ITEMS));
  const u64 first = PLAIN ? 0 : flat.warp_segment_at(begin), last = PLAIN ? 0 : flat.warp_segment_at(begin + count - 1);
  const auto from = Positions<T, PLAIN>{a, flat, false, first, last} + begin;
  const auto to = Positions<T, PLAIN>{a, flat, a.to_alternate != 0, first, last} + begin;

  if constexpr (PLAIN) {
    copy_tile<SORT_BY_THREADS, ITEMS>(count, [&](u32 i) { return from[i]; }, [&](u32 i) -> T& { return staged[i]; });
    __syncthreads();
    block_merge_sort<ITEMS>(staged.data(), count, Before{});
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[i] = staged[i];
  } else {
    // Each item goes with its segment, which comes first in the order.
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) {
      const u64 start = flat.start(flat.segment_at(begin + i, first, last));
      staged[i] = {from[i], u32(max(start, begin) - begin)};
    }
    __syncthreads();
    block_merge_sort<ITEMS>(staged.data(), count, [](const Entry& x, const Entry& y) {
      return x.segment_start == y.segment_start ? Before{}(x.item, y.item) : x.segment_start < y.segment_start;
    });
    for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[i] = staged[i].item;
  }
}

// The positions of two neighbouring runs, and those from `begin` to `end` among them that this block writes.
struct PairOfRuns {
  u64 low, middle, high, begin, end;

  // The part that lies in a segment, which holds the last item of the first run.
  WARPKIT_FN PairOfRuns within(const FlatSegments& flat, u64 segment) const {
    const u64 from = clamped(flat.start(segment), low, middle), to = clamped(flat.start(segment + 1), middle, high);
    return {from, middle, to, clamped(begin, from, to), clamped(end, from, to)};
  }
};

// Calls `visit(pair)` for each pair of runs that has some of the positions that are `mine`.
template <class Visit>
WARPKIT_FN void for_each_pair(const SortByArguments& a, const FlatSegments& flat, Span mine, Visit visit) {
#pragma unroll 1
  for (u64 at = mine.begin; at < mine.end();) {
    const u64 in_group = at % a.group, group_end = min(at - in_group + a.group, flat.length);
    const u64 low = at - in_group % (2 * a.run), middle = min(low + a.run, group_end);
    const u64 high = min(middle + a.run, group_end), end = min(high, mine.end());
    visit(PairOfRuns{low, middle, high, at, end});
    at = end;
  }
}

template <class T, class Before, u32 THREADS, u32 ITEMS, bool PLAIN>
WARPKIT_FN void sort_by_merge(const SortByArguments& a) {
  pdl_wait();
  pdl_launch_dependents();
  const FlatSegments flat(a.shape);
  const Span mine = merge_share(flat.length, THREADS * ITEMS);
  const auto read = [&](u64 first, u64 last) { return Positions<T, PLAIN>{a, flat, !a.to_alternate, first, last}; };
  const auto write = [&](u64 first, u64 last) { return Positions<T, PLAIN>{a, flat, !!a.to_alternate, first, last}; };

  // Of two runs, only the segment that crosses from one to the other needs merging. The rest is copied.
  if (!PLAIN && threadIdx.x < THREADS) {
    for_each_pair(a, flat, mine, [&](const PairOfRuns& pair) {
      const PairOfRuns merged = pair.within(flat, flat.warp_segment_at(pair.middle - 1));
      const bool is_ragged = a.shape.kind == SHAPE_RAGGED_ROWS;
      const u64 first = is_ragged ? flat.warp_segment_at(pair.begin) : 0;
      const u64 last = is_ragged ? flat.warp_segment_at(pair.end - 1) : 0;
      const auto copy = [&](u64 begin, u64 end) {
        for (u64 at = begin; at < end; at += THREADS * ITEMS) {
          copy_tile<THREADS, ITEMS>(
              min(end - at, u64(THREADS * ITEMS)), [&](u32 i) { return read(first, last)[at + i]; },
              [&](u32 i) -> T& { return write(first, last)[at + i]; });
        }
      };
      copy(pair.begin, min(merged.low, pair.end));
      copy(max(merged.high, pair.begin), pair.end);
    });
  }

  const auto for_each_merge = [&](auto merge) {
    for_each_pair(a, flat, mine, [&](PairOfRuns pair) {
      const u64 crossing = PLAIN ? 0 : flat.warp_segment_at(pair.middle - 1);
      if (!PLAIN) pair = pair.within(flat, crossing);
      if (pair.begin == pair.end) return;
      const T* const x = &read(crossing, crossing)[pair.low];
      const u64 x_count = pair.middle - pair.low;
      merge(Merge<T>{x, x + x_count, &write(crossing, crossing)[pair.low], x_count, pair.high - pair.middle},
            Span{pair.begin - pair.low, pair.end - pair.begin});
    });
  };
  MergePipeline<T, THREADS, ITEMS>::run(for_each_merge, Before{}, [](auto&&...) {});
}

}  // namespace warpkit::detail
