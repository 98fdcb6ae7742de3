// Batched transpose, from [outer][length][inner] to [outer][inner][length], through a tile in shared memory.
//
// A block reads its box (common/axis_box.cuh) row by row and writes it column by column, so both are coalesced. The
// host shapes the box to the array: a square, or a few columns of many rows, or many small matrices.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_box.cuh>

namespace warpkit::detail {

// The most items in a tile, and the most bytes.
WARPKIT_MIRROR constexpr u32 TRANSPOSE_TILE = 4096;
WARPKIT_MIRROR constexpr u32 TRANSPOSE_TILE_BYTES = 16384;

WARPKIT_MIRROR struct TransposeArguments {
  AxisGrid grid;
  Divisor height;  // The rows of a full box.
  const void* items;
  void* results;
};

template <class T>
WARPKIT_FN void transpose_slabs(const TransposeArguments& a) {
  constexpr u32 TILE = sizeof(T) <= 4 ? TRANSPOSE_TILE : TRANSPOSE_TILE_BYTES / sizeof(T), ITEMS = TILE / AXIS_THREADS;
  // Rows are an odd distance apart, so that a column lies in different banks. Rows of two items take the most room.
  __shared__ Uninitialized<T, TILE / 2 * 3> tile;
  const u32 pitch = a.grid.width.value | 1;
  const AxisBox box(a.grid);
  pdl_launch_dependents();
  pdl_wait();

  const T* const from = static_cast<const T*>(a.items) + box.origin;
  Array<T, ITEMS> items;
  const auto for_each_item = [&](auto visit) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      const auto at = a.grid.width.divide(threadIdx.x + i * AXIS_THREADS);
      if (at.quotient < box.slabs * box.rows && at.remainder < box.columns) visit(items[i], at.quotient, at.remainder);
    }
  };
  for_each_item([&](T& item, u32 row, u32 column) { item = from[row * a.grid.inner + column]; });
  for_each_item([&](T& item, u32 row, u32 column) { tile[row * pitch + column] = item; });
  __syncthreads();

  T* const to =
      static_cast<T*>(a.results) + (box.first_slab * a.grid.inner + box.first_column) * a.grid.length + box.first_row;
#pragma unroll 4
  for (u32 i = 0; i < ITEMS; i++) {
    const auto [line, row] = a.height.divide(threadIdx.x + i * AXIS_THREADS);
    const auto [slab, column] = a.grid.width.divide(line);
    if (slab < box.slabs && column < box.columns && row < box.rows)
      to[line * a.grid.length + row] = tile[(slab * box.rows + row) * pitch + column];
  }
}

}  // namespace warpkit::detail
