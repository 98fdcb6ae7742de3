// A gather or a scatter (elementwise/records.cuh) by indices that are an expression.
#pragma once
#include <warpkit/device/elementwise/records.cuh>
#include <warpkit/device/jit/evaluate.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedRecordArguments {
  ExpressionArguments indices;
  RecordArguments records;
};

// `Index` is unsigned.
template <class Formula, class Index, class W, u32 WORDS, u32 KIND>
WARPKIT_FN void fused_move_records(const FusedRecordArguments& a) {
  move_records_by<W>(a.records, Evaluate<Formula, Index>{a.indices}, WORDS, KIND);
}

}  // namespace warpkit::detail
