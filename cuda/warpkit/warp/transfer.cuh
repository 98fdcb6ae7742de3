// A warp's loads and stores of a tile: N items for each lane.
//
// In the blocked layout a thread has N consecutive items, which move as vectors if the address allows. In the striped
// layout the threads take turns, so that each access is coalesced. Only the tile's first `count` items are touched.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/core/vector.cuh>

namespace warpkit {
namespace detail {

// A thread's item i is number `first + i * step` of the tile.
struct Places {
  u32 first, step;

  template <u32 N, class T>
  WARPKIT_FN Array<T, N> load(const T* tile, u32 count, T fill) const {
    if (step == 1 && first + N <= count) return load_items<N>(tile + first);
    Uninitialized<T, N> items;
#pragma unroll
    for (u32 i = 0; i < N; i++) items[i] = first + i * step < count ? tile[first + i * step] : fill;
    return bit_cast<Array<T, N>>(items);
  }

  template <u32 N, class T>
  WARPKIT_FN void store(T* tile, const Array<T, N>& items, u32 count) const {
    if (step == 1 && first + N <= count) return store_items(tile + first, items);
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (first + i * step < count) tile[first + i * step] = items[i];
    }
  }
};

}  // namespace detail

// The `count` of a tile that is known to be full.
constexpr u32 FULL_TILE = ~0u;

// Items past `count` are `fill`.
template <u32 N, class T>
WARPKIT_FN Array<T, N> warp_load_blocked(const T* tile, u32 count = FULL_TILE, T fill = {}) {
  return detail::Places{lane_index() * N, 1}.load<N>(tile, count, fill);
}

template <u32 N, class T>
WARPKIT_FN Array<T, N> warp_load_striped(const T* tile, u32 count = FULL_TILE, T fill = {}) {
  return detail::Places{lane_index(), WARP_SIZE}.load<N>(tile, count, fill);
}

template <u32 N, class T>
WARPKIT_FN void warp_store_blocked(T* tile, const Array<T, N>& items, u32 count = FULL_TILE) {
  detail::Places{lane_index() * N, 1}.store(tile, items, count);
}

template <u32 N, class T>
WARPKIT_FN void warp_store_striped(T* tile, const Array<T, N>& items, u32 count = FULL_TILE) {
  detail::Places{lane_index(), WARP_SIZE}.store(tile, items, count);
}

}  // namespace warpkit
