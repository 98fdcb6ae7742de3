// What every kernel of a sampling step is told of its rows and their slots.
#pragma once
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/sampling/team.cuh>
#include <warpkit/device/sampling/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SampleArguments {
  Shape shape;
  const void* logits;
  Slot* slots;
  const u32* slot_of_row;  // Or null: row i has slot i.
  u32* tokens;
  u64 slot_count;
  Teams teams;

  // A row is idle if this is no slot.
  WARPKIT_FN u32 slot_index(u32 row) const { return slot_of_row ? slot_of_row[row] : row; }
};

template <class T>
WARPKIT_FN RawRow<T> raw_row(const SampleArguments& a, u32 row) {
  const Span span = a.shape.segment(row);
  return {static_cast<const T*>(a.logits) + span.begin, u32(span.length)};
}

}  // namespace warpkit::detail
