// Launch bounds that every target accepts.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

#if __CUDA_ARCH__ == 750
constexpr u32 MULTIPROCESSOR_THREADS = 1024;
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr u32 MULTIPROCESSOR_THREADS = 2048;
#else
constexpr u32 MULTIPROCESSOR_THREADS = 1536;
#endif

// So many BLOCKS, or as many as a multiprocessor has threads for.
template <u32 THREADS, u32 BLOCKS>
constexpr u32 BLOCKS_UP_TO = THREADS * BLOCKS <= MULTIPROCESSOR_THREADS ? BLOCKS : MULTIPROCESSOR_THREADS / THREADS;

}  // namespace warpkit::detail
