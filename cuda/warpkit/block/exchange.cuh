// Moves a block's items between its threads, as warp/exchange.cuh does for a warp.
#pragma once
#include <warpkit/warp/exchange.cuh>

namespace warpkit {
namespace detail {

struct BlockGroup {
  WARPKIT_FN static u32 rank() { return thread_rank(); }
  WARPKIT_FN static void sync() { __syncthreads(); }
};

}  // namespace detail

template <class T, u32 THREADS, u32 N>
WARPKIT_FN void block_blocked_to_striped(Array<T, N>& items, ExchangeStorage<T, THREADS, N>& storage) {
  detail::transpose<detail::BlockGroup>(items, true, storage);
}

template <class T, u32 THREADS, u32 N>
WARPKIT_FN void block_striped_to_blocked(Array<T, N>& items, ExchangeStorage<T, THREADS, N>& storage) {
  detail::transpose<detail::BlockGroup>(items, false, storage);
}

// Sends each item to its place in the tile, which comes back striped. The places are a permutation.
template <class T, u32 THREADS, u32 N>
WARPKIT_FN void block_scatter_to_striped(Array<T, N>& items, const Array<u32, N>& places,
                                         ExchangeStorage<T, THREADS, N>& storage) {
  detail::exchange<detail::BlockGroup>(
      items, [&](u32 i) { return places[i]; }, {detail::thread_rank(), THREADS}, storage);
}

}  // namespace warpkit
