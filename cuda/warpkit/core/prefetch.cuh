// Asks for memory before it is needed.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Starts to move `count` items of global memory, under 4 GiB of them, into L2. One thread calls it. Before sm_90 it
// does nothing.
template <class T>
WARPKIT_FN void prefetch_to_l2(const T* items, u64 count) {
#if __CUDA_ARCH__ >= 900
  const u64 address = __cvta_generic_to_global(items), begin = (address + 15) & ~15ull;
  const u64 end = (address + count * sizeof(T)) & ~15ull;
  if (begin < end) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin), "r"(u32(end - begin)));
#endif
}

}  // namespace warpkit::detail
