// Stable merge sort by a user's comparator: each block sorts a tile, and then passes merge the sorted runs in pairs,
// partitioned by merge path (Green, McColl and Bader, "GPU Merge Path").
//
// The items are laid end to end and cut into groups that no segment crosses: a long row, as many short rows as fit in a
// tile, or else everything. A comparator that is no strict weak order scrambles the items, but stays in bounds.
#pragma once
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/device/common/flat_segments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SORT_BY_THREADS = 256;

WARPKIT_MIRROR struct SortByArguments {
  Shape shape;
  void* items;
  void* alternate;
  u64 group;         // Positions in a group.
  u64 run;           // The length of the runs that this pass merges.
  u32 tiles;         // In a group.
  u32 to_alternate;  // Whether this pass writes the alternate buffer. A merge reads the other.
};

// The items or their alternate buffer, by position.
template <class T>
struct Positions {
  const SortByArguments& a;
  const FlatSegments& flat;
  bool is_alternate;
  u64 first, last;  // The segments that the positions in use lie among.
  u64 offset = 0;

  WARPKIT_FN Positions operator+(u64 more) const { return {a, flat, is_alternate, first, last, offset + more}; }

  WARPKIT_FN T& operator[](u64 at) const {
    if (is_alternate) return static_cast<T*>(a.alternate)[offset + at];
    return static_cast<T*>(a.items)[flat.index(offset + at, first, last)];
  }
};

// The positions of this block's group, and of its tile.
struct SortByTile {
  u64 group_begin, group_end, begin, end;

  WARPKIT_FN SortByTile(const SortByArguments& a, const FlatSegments& flat, u32 capacity) {
    group_begin = blockIdx.x / a.tiles * a.group;
    group_end = min(group_begin + a.group, flat.length);
    begin = group_begin + u64(blockIdx.x % a.tiles) * capacity;
    end = min(begin + capacity, group_end);
  }
};

WARPKIT_FN u64 clamped(u64 x, u64 least, u64 most) { return min(max(x, least), most); }

template <class T, class Before, u32 ITEMS>
WARPKIT_FN void sort_by_tiles(const SortByArguments& a) {
  struct Entry {
    T item;
    u32 segment_start;  // Within the tile.
  };
  __shared__ Uninitialized<Entry, SORT_BY_THREADS * ITEMS> entries;
  const FlatSegments flat(a.shape);
  const SortByTile tile(a, flat, SORT_BY_THREADS * ITEMS);
  if (tile.begin >= tile.end) return;
  const u32 count = tile.end - tile.begin;

  // Load the items, each with its segment.
  const u64 first = flat.warp_segment_at(tile.begin), last = flat.warp_segment_at(tile.end - 1);
  const auto from = Positions<T>{a, flat, false, first, last} + tile.begin;
  for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) {
    const u64 start = flat.start(flat.segment_at(tile.begin + i, first, last));
    entries[i] = {from[i], u32(max(start, tile.begin) - tile.begin)};
  }
  __syncthreads();

  // Sort within the segments, and store.
  block_merge_sort<ITEMS>(entries.data(), count, [](const Entry& x, const Entry& y) {
    return x.segment_start == y.segment_start ? Before{}(x.item, y.item) : x.segment_start < y.segment_start;
  });
  const auto to = Positions<T>{a, flat, a.to_alternate != 0, first, last} + tile.begin;
  for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[i] = entries[i].item;
}

// `merge_path` by a whole warp.
template <class Run, class Before>
WARPKIT_FN u64 warp_merge_path(Run x, u64 x_count, Run y, u64 y_count, u64 taken, Before before) {
  return warp_partition_point(taken - min(taken, y_count), min(taken, x_count),
                              [&](u64 i) { return !before(y[taken - 1 - i], x[i]); });
}

template <class T, class Before, u32 ITEMS>
WARPKIT_FN void sort_by_merge(const SortByArguments& a) {
  __shared__ Uninitialized<T, SORT_BY_THREADS * ITEMS> staged;
  __shared__ u16 sources[SORT_BY_THREADS * ITEMS];
  __shared__ u64 splits[2];
  const FlatSegments flat(a.shape);
  const SortByTile tile(a, flat, SORT_BY_THREADS * ITEMS);
  if (tile.begin >= tile.end) return;

  // Of the two runs, only the segment that crosses from one to the other needs merging. The rest is copied.
  const u64 pair = tile.begin - (tile.begin - tile.group_begin) % (2 * a.run),
            middle = min(pair + a.run, tile.group_end);
  const u64 crossing = flat.warp_segment_at(middle - 1);
  const u64 low = clamped(flat.start(crossing), pair, middle);
  const u64 high = clamped(flat.start(crossing + 1), middle, min(middle + a.run, tile.group_end));
  const u64 begin = clamped(tile.begin, low, high), end = clamped(tile.end, low, high);
  Positions<T> from = {a, flat, !a.to_alternate}, to = {a, flat, a.to_alternate != 0};
  const auto look_among = [&](u64 first, u64 last) { from.first = to.first = first, from.last = to.last = last; };
  if (a.shape.kind == SHAPE_RAGGED_ROWS)
    look_among(flat.warp_segment_at(tile.begin), flat.warp_segment_at(tile.end - 1));
  for (u64 at = tile.begin + threadIdx.x; at < tile.end; at += SORT_BY_THREADS) {
    if (at < begin || at >= end) to[at] = from[at];
  }
  if (begin == end) return;
  look_among(crossing, crossing);

  // Find the part of each run that makes this tile, and load both.
  if (warp_index() < 2) {
    const u64 taken = (warp_index() ? end : begin) - low;
    const u64 split = warp_merge_path(from + low, middle - low, from + middle, high - middle, taken, Before{});
    if (lane_index() == 0) splits[warp_index()] = split;
  }
  __syncthreads();
  const u32 count = end - begin, x_count = clamped(splits[1], splits[0], splits[0] + count) - splits[0];
  const u64 x_begin = low + splits[0], y_begin = middle + (begin - x_begin);
  for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) {
    staged[i] = from[i < x_count ? x_begin + i : y_begin + (i - x_count)];
  }
  __syncthreads();

  // Each thread merges a share, noting where each result comes from.
  const u32 first = min(threadIdx.x * ITEMS, count);
  u32 x = merge_path(staged.data(), x_count, staged.data() + x_count, count - x_count, first, Before{});
  u32 y = x_count + first - x;
  for (u32 i = first; i < min(first + ITEMS, count); i++) {
    sources[i] = y < count && (x >= x_count || Before{}(staged[y], staged[x])) ? y++ : x++;
  }
  __syncthreads();

  // Store, neighbouring threads to neighbouring addresses.
  for (u32 i = threadIdx.x; i < count; i += SORT_BY_THREADS) to[begin + i] = staged[sources[i]];
}

}  // namespace warpkit::detail
