// How much of a thread's part of a blocked tile is in use.
#pragma once
#include <warpkit/core/thread.cuh>

namespace warpkit::detail {

// This thread's item i, of N, is among the tile's first `count` if i is less than this. If `count` is known to be the
// whole tile, the compiler drops those tests.
template <u32 THREADS, u32 N>
WARPKIT_FN u32 live_items(u32 count) {
  return count >= block_threads<THREADS>() * N ? N : count - min(count, thread_rank() * N);
}

}  // namespace warpkit::detail
