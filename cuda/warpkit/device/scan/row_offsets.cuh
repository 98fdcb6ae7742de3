// The offsets that ragged rows would have without their padding: an exclusive sum of their clamped lengths.
//
// With these, kernels that split their work by items (common/flat_segments.cuh) see no padding at all.
#pragma once
#include <warpkit/device/scan/running_sum.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ROW_OFFSETS_THREADS = 256;

WARPKIT_MIRROR struct RowOffsetsArguments {
  WorkPlan plan;  // Its shape is that of the offsets, which are one more than the rows.
  Shape rows;
  u64* offsets;
};

// A loader (common/load_store.cuh) of each row's length, and then of a zero.
struct LoadRowLengths {
  const Shape& rows;

  WARPKIT_FN u64 operator()(u64 row) const { return row < rows.count ? rows.ragged.part(row, rows.longest).length : 0; }

  template <u32 N>
  WARPKIT_FN void stage(u64* to, u64 row) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) to[i] = (*this)(row + i);
  }

  WARPKIT_FN void prefetch(u64, u32) const {}
};

WARPKIT_FN void sum_row_lengths(const RowOffsetsArguments& a) {
  running_sum<RUNNING_SUM_FEW_SLOTS, u64>(a.plan, LoadRowLengths{a.rows}, Store<u64>{a.offsets}, u64(0), true);
}

}  // namespace warpkit::detail
