// Copies to shared memory, and prefetches, that run while the thread goes on.
#pragma once
#include <warpkit/core/vector.cuh>

namespace warpkit {

// Starts to copy N items from global to shared memory, without passing through registers where the card and the
// address allow. `to` is aligned to 16 bytes.
template <u32 N, class T>
WARPKIT_FN void copy_async(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
  constexpr u32 BYTES = N * sizeof(T);
  if constexpr (BYTES == 4 || BYTES == 8 || BYTES == 16) {
    if (detail::is_word_aligned<N>(from)) {
      const u32 shared = __cvta_generic_to_shared(to);
      if constexpr (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
      } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(from), "n"(BYTES) : "memory");
      }
      return;
    }
  }
#endif
  detail::store_aligned(to, load_items<N>(from));
}

// Waits for this thread's copies. Other threads see them after a barrier.
WARPKIT_FN void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

namespace detail {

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

}  // namespace detail
}  // namespace warpkit
