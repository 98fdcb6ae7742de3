// A block's loads and stores of a tile: N items for each thread, in the layouts of warp/transfer.cuh.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/warp/transfer.cuh>

namespace warpkit {

// Items past `count` are `fill`.
template <u32 N, class T>
WARPKIT_FN Array<T, N> block_load_blocked(const T* tile, u32 count = FULL_TILE, T fill = {}) {
  return detail::Places{detail::thread_rank() * N, 1}.load<N>(tile, count, fill);
}

template <u32 THREADS, u32 N, class T>
WARPKIT_FN Array<T, N> block_load_striped(const T* tile, u32 count = FULL_TILE, T fill = {}) {
  return detail::Places{detail::thread_rank(), detail::block_threads<THREADS>()}.load<N>(tile, count, fill);
}

template <u32 N, class T>
WARPKIT_FN void block_store_blocked(T* tile, const Array<T, N>& items, u32 count = FULL_TILE) {
  detail::Places{detail::thread_rank() * N, 1}.store(tile, items, count);
}

template <u32 THREADS, u32 N, class T>
WARPKIT_FN void block_store_striped(T* tile, const Array<T, N>& items, u32 count = FULL_TILE) {
  detail::Places{detail::thread_rank(), detail::block_threads<THREADS>()}.store(tile, items, count);
}

// Starts to bring a tile of global memory into the L2 cache, on cards that can do that with one instruction.
template <class T>
WARPKIT_FN void block_prefetch(const T* tile, u32 count) {
  if (detail::thread_rank() == 0) detail::prefetch_to_l2(tile, count);
}

}  // namespace warpkit
