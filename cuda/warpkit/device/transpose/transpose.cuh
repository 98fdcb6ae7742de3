// Batched transpose, from [outer][length][inner] to [outer][inner][length], through a tile in shared memory.
//
// A block reads its box (common/axis_box.cuh) row by row and writes it column by column, so both are coalesced. The
// host shapes the box to the array: a square, or a few columns of many rows, or many small matrices.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_box.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 TRANSPOSE_THREADS = 256;
// The most items in a tile, and the most bytes.
WARPKIT_MIRROR constexpr u32 TRANSPOSE_TILE = 4096;
WARPKIT_MIRROR constexpr u32 TRANSPOSE_TILE_BYTES = 16384;

WARPKIT_MIRROR struct TransposeArguments {
  AxisGrid grid;
  Divisor height;  // The rows of a full box.
  const void* items;
  void* results;
  u32 is_regular;
};

// Calls `visit(i, row, column)` for this thread's places in a matrix of so many `columns`, row after row. If
// KEEPS_COLUMN, those divide the block's threads. Then little is left to compute for each place, which makes most of
// the speed.
template <u32 ITEMS, bool KEEPS_COLUMN, class Visit>
WARPKIT_FN void for_each_in_matrix(Divisor columns, Visit visit) {
  const Division first = columns.divide(threadIdx.x);
  const u32 step = columns.divide(TRANSPOSE_THREADS).quotient;
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const Division at = KEEPS_COLUMN ? Division{first.quotient + i * step, first.remainder}
                                     : columns.divide(threadIdx.x + i * TRANSPOSE_THREADS);
    visit(i, at.quotient, at.remainder);
  }
}

// In a REGULAR box, which is one slab, both sides divide the block's threads, and all offsets fit 32 bits.
template <u32 ITEMS, bool REGULAR, class T>
WARPKIT_FN void transpose_box(const TransposeArguments& a, const AxisBox& box, T* tile) {
  // Rows are an odd distance apart, so that a column lies in different banks.
  const u32 pitch = a.grid.width.value | 1;
  const T* const from = opaque(static_cast<const T*>(a.items) + box.origin);
  T* const to = opaque(static_cast<T*>(a.results) + (box.first_slab * a.grid.inner + box.first_column) * a.grid.length +
                       box.first_row);
  using Side = Conditional<REGULAR, u32, u64>;
  const Side inner = a.grid.inner, length = a.grid.length;

  // Places outside the box get copies of its edge. With a branch for each, the loads would wait for one another.
  Array<T, ITEMS> items;
  for_each_in_matrix<ITEMS, REGULAR>(a.grid.width, [&](u32 i, u32 row, u32 column) {
    items[i] = from[min(row, box.slabs * box.rows - 1) * inner + min(column, box.columns - 1)];
  });
  for_each_in_matrix<ITEMS, REGULAR>(a.grid.width,
                                     [&](u32 i, u32 row, u32 column) { tile[row * pitch + column] = items[i]; });
  __syncthreads();

  for_each_in_matrix<ITEMS, REGULAR>(a.height, [&](u32, u32 line, u32 row) {
    const auto [slab, column] = REGULAR ? Division{0, line} : a.grid.width.divide(line);
    const bool exists = (slab < box.slabs) & (column < box.columns) & (row < box.rows);
    const T item = tile[REGULAR || exists ? (slab * box.rows + row) * pitch + column : 0];
    if constexpr (sizeof(T) <= 8) {
      store_if(exists, to + (line * length + row), item);
    } else if (exists) {
      to[line * length + row] = item;
    }
  });
}

template <class T>
WARPKIT_FN void transpose_slabs(const TransposeArguments& a) {
  constexpr u32 TILE = sizeof(T) <= 4 ? TRANSPOSE_TILE : TRANSPOSE_TILE_BYTES / sizeof(T),
                ITEMS = TILE / TRANSPOSE_THREADS;
  __shared__ Uninitialized<T, TILE / 2 * 3> tile;  // Rows of two items take the most room.
  // Blocks go backward. The kernel before has likely left the end of the items in L2, and the next one reads the
  // results from their start.
  const AxisBox box(a.grid, gridDim.x - 1 - blockIdx.x);
  pdl_launch_dependents();
  pdl_wait();
  a.is_regular ? transpose_box<ITEMS, true>(a, box, tile.data()) : transpose_box<ITEMS, false>(a, box, tile.data());
}

}  // namespace warpkit::detail
