// Moving memory ahead of its use.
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

// Asks for `count` items of global memory to be brought into the L2 cache. The whole block calls it.
template <class T>
WARPKIT_FN void block_prefetch(const T* items, u32 count) {
  const u64 begin = (reinterpret_cast<u64>(items) + 15) & ~15ull, end = reinterpret_cast<u64>(items + count) & ~15ull;
#if __CUDA_ARCH__ >= 900
  if (threadIdx.x == 0 && begin < end) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin), "r"(u32(end - begin)));
  }
#else
  for (u64 line = begin + 128 * threadIdx.x; line < end; line += 128 * blockDim.x) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
  }
#endif
}

}  // namespace warpkit
