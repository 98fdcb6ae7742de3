// An index of 32 or 64 bits, loaded as two halves.
//
// `load_index` widens a narrow index, and so waits for it at once. These loads wait only when the index is used, so
// that several can be in flight.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

struct SplitIndex {
  u32 low, high;

  // `wide` is 1 for 64 bits and 0 for 32. If it is not `wanted`, the index is u32's "none".
  WARPKIT_FN static SplitIndex load(const void* indices, u32 wide, u64 at, bool wanted = true) {
    const u32* const halves = static_cast<const u32*>(indices) + (at << wide);
    return {wanted ? halves[0] : ~0u, wanted && wide ? halves[1] : 0};
  }

  WARPKIT_FN u64 value() const { return u64(high) << 32 | low; }
};

}  // namespace warpkit::detail
