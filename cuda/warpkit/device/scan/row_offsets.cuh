// From rows' lengths to their offsets: an exclusive sum of the clamped lengths, with the total as one more.
//
// It also gives the offsets that ragged rows would have without their padding. With those, kernels that split their
// work by items (common/flat_segments.cuh) see no padding at all.
#pragma once
#include <warpkit/device/scan/running_sum.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ROW_OFFSETS_THREADS = 256;

WARPKIT_MIRROR struct RowOffsetsArguments {
  WorkPlan plan;  // Its shape is that of the offsets, which are one more than the rows.
  RaggedRows rows;
  Shape column;  // Of the lengths: SHAPE_FIRST, or else whole. The rows past its end are empty.
  u64 longest;
  u64* offsets;
};

// A loader (common/load_store.cuh) of each row's length, and then of zeros.
struct LoadRowLengths {
  const RowOffsetsArguments& a;

  WARPKIT_FN u64 operator()(u64 row) const {
    const u64 rows = a.column.kind == SHAPE_FIRST ? a.column.bound(0) : a.column.longest;
    return row < rows ? a.rows.part(row, a.longest).length : 0;
  }

  template <u32 N>
  WARPKIT_FN void stage(u64* to, u64 row) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) to[i] = (*this)(row + i);
  }

  WARPKIT_FN void prefetch(u64, u32) const {}
};

WARPKIT_FN void sum_row_lengths(const RowOffsetsArguments& a) {
  running_sum<RUNNING_SUM_FEW_SLOTS, u64>(a.plan, LoadRowLengths{a}, Store<u64>{a.offsets}, u64(0), true);
}

}  // namespace warpkit::detail
