// Top-k of short lines along a middle axis: that of short rows (short_rows.cuh), with a transpose in shared memory.
//
// A block takes neighbouring lines, a chunk of each at a time. Each thread has two roles. As a mover it has the line
// after that of the thread before it, so that loads and stores are coalesced. As a selector it is one of a line's group
// of lanes. With four lines, of two lanes each:
//
//   thread             0 1 2 3 4 5 6 7
//   moves line         0 1 2 3 0 1 2 3
//   selects in line    0 0 1 1 2 2 3 3
#pragma once
#include <warpkit/device/top_k/line.cuh>
#include <warpkit/device/top_k/short_rows.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SHORT_LINES_THREADS = 256;
constexpr u32 SHORT_LINES_BLOCKS = SHORT_ROWS_BLOCKS * SHORT_ROWS_THREADS / SHORT_LINES_THREADS;

WARPKIT_MIRROR struct ShortLinesArguments {
  LinesArguments lines;  // None is shorter than k.
  u32 lanes;             // For each line.
};

// Copies a mover's N items of the chunk that starts at `first`. A line has so many movers as `turns`.
template <u32 N, class T>
WARPKIT_FN void move_chunk(T* chunk, const Line<T>& line, u32 first, u32 length, u32 turn, u32 turns) {
  constexpr u32 WIDTH = LANE_VECTOR_ITEMS, VECTORS = N / WIDTH;
  Array<Array<T, WIDTH>, VECTORS> loaded = {};
#pragma unroll
  for (u32 vector = 0; vector < VECTORS; vector++) {
    const u32 position = first + (vector * turns + turn) * WIDTH;
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++) {
      if (position + i < length) loaded[vector][i] = line[position + i];
    }
  }
  __syncthreads();
#pragma unroll
  for (u32 vector = 0; vector < VECTORS; vector++)
    store_aligned(chunk + (vector * turns + turn) * WIDTH, loaded[vector]);
  __syncthreads();
}

template <class T, u32 SLOTS, u32 N = SHORT_ROWS_ITEMS>
WARPKIT_FN void short_lines(const ShortLinesArguments& arguments) {
  using Select = LaneGroupSelect<Key<T>, SLOTS>;
  constexpr u32 THREADS = SHORT_LINES_THREADS;
  __shared__ typename Select::Storage storage[THREADS / WARP_SIZE];
  __shared__ u32 ranked[(THREADS + WARP_SIZE) * SLOTS];  // Positions, as [rank][line].
  // Chunks are an odd number of vectors apart, so that the movers store to different banks.
  __shared__ __align__(16) Uninitialized<T, THREADS*(N + LANE_VECTOR_ITEMS)> chunks;
  const TopKArguments& a = arguments.lines.top_k;
  const u32 lanes = arguments.lanes, lines = THREADS >> (bit_width(lanes) - 1), length = a.shape.longest;
  const u32 moved = threadIdx.x & (lines - 1), turn = threadIdx.x >> (bit_width(lines) - 1);
  const u32 selected = threadIdx.x >> (bit_width(lanes) - 1);

  // Lines past the last repeat it.
  const u64 first_line = u64(blockIdx.x) * lines;
  const auto line = [&](u32 i) { return Line<T>(arguments.lines, min(first_line + i, a.shape.count - 1)); };
  const auto chunk = [&](u32 i) { return chunks.data() + i * (lanes * N + LANE_VECTOR_ITEMS); };
  const Line<T> moved_line = line(moved), selected_line = length > lanes * N ? line(selected) : moved_line;
  Select select(a.k, lanes, length, storage[warp_index()]);
  pdl_wait();
  pdl_launch_dependents();

  u32 first = 0;
#pragma unroll 1
  for (;; first += lanes * N) {
    move_chunk<N>(chunk(moved), moved_line, first, length, turn, lanes);
    select.add(load_chunk<N>(chunk(selected), length - first, a, select), first, [&](u32 position) {
      return a.order.key(position >= first ? chunk(selected)[position - first] : selected_line[position]);
    });
    if (length - first <= lanes * N) break;
  }

  const u32* const positions = select.positions(a.values);
#pragma unroll 1
  for (u32 rank = select.lane(); rank < a.k; rank += lanes) ranked[rank * (lines + 1) + selected] = positions[rank];
  __syncthreads();
  if (first_line + moved >= a.shape.count) return;
#pragma unroll 1
  for (u32 rank = turn; rank < a.k; rank += lanes) {
    const u32 position = ranked[rank * (lines + 1) + moved];
    moved_line.put(rank, position, position >= first ? chunk(moved)[position - first] : moved_line[position]);
  }
}

}  // namespace warpkit::detail
