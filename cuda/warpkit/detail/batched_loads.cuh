// A loop that keeps several loads in flight, which is what lets a thread stream at the speed of memory.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Calls `use(load(at), at)` for at = first, first + step, ... before `end`. It starts BATCH loads before it uses any.
template <u32 BATCH, class Index, class Load, class Use>
WARPKIT_FN void for_each_batched(Index first, Index end, u32 step, Load load, Use use) {
#pragma unroll 1
  for (; first < end; first += BATCH * step) {
    const u32 left = min(end - first, Index(BATCH * step));
    decltype(load(first)) batch[BATCH];
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      if (i * step < left) batch[i] = load(first + i * step);
    }
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      if (i * step < left) use(batch[i], first + i * step);
    }
  }
}

}  // namespace warpkit::detail
