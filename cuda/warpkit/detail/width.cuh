// Lets one kernel serve items of every width.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Calls `work` with an unsigned integer of so many bytes.
template <class Work>
WARPKIT_FN auto with_width(u32 bytes, Work work) {
  if (bytes == 4) return work(u32());
  if (bytes == 8) return work(u64());
  if (bytes == 2) return work(u16());
  return work(u8());
}

}  // namespace warpkit::detail
