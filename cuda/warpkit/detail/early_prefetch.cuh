// A head start for a short kernel that is launched with PDL (pdl.cuh).
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Asks for the line at `address` to be in L2. It may come before `pdl_wait`, since all writes go through that cache. It
// also keeps the compiler from putting off the address's arithmetic, and the arguments' first use, until after the
// wait.
WARPKIT_FN void prefetch_early(const void* address) {
#if __CUDA_ARCH__ >= 900
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

}  // namespace warpkit::detail
