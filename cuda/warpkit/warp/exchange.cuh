// Moves a warp's items between its lanes, through shared memory. The layouts are those of warp/transfer.cuh.
#pragma once
#include <warpkit/warp/transfer.cuh>

namespace warpkit {

// Shared memory for N items from each of THREADS threads: WARP_SIZE, for a warp. A barrier must come between two uses.
template <class T, u32 THREADS, u32 N>
struct ExchangeStorage {
  // With an even N, blocked accesses would meet in the same banks but for a gap after every 32 items.
  static constexpr u32 GAP = N % 2 == 0;
  detail::Uninitialized<T, THREADS * N + GAP * THREADS * N / WARP_SIZE> items;

  WARPKIT_FN T& operator[](u32 place) { return items[place + GAP * place / WARP_SIZE]; }
};

namespace detail {

struct WarpGroup {
  WARPKIT_FN static u32 rank() { return lane_index(); }
  WARPKIT_FN static void sync() { __syncwarp(); }
};

// Puts item i at place `to(i)` of the tile, and takes the items at `from`.
template <class Group, class T, u32 THREADS, u32 N, class To>
WARPKIT_FN void exchange(Array<T, N>& items, To to, Places from, ExchangeStorage<T, THREADS, N>& storage) {
#pragma unroll
  for (u32 i = 0; i < N; i++) storage[to(i)] = items[i];
  Group::sync();
#pragma unroll
  for (u32 i = 0; i < N; i++) items[i] = storage[from.first + i * from.step];
}

template <class Group, class T, u32 THREADS, u32 N>
WARPKIT_FN void transpose(Array<T, N>& items, bool to_striped, ExchangeStorage<T, THREADS, N>& storage) {
  const Places blocked = {Group::rank() * N, 1}, striped = {Group::rank(), THREADS};
  const Places now = to_striped ? blocked : striped;
  exchange<Group>(items, [&](u32 i) { return now.first + i * now.step; }, to_striped ? striped : blocked, storage);
}

}  // namespace detail

template <class T, u32 N>
WARPKIT_FN void warp_blocked_to_striped(Array<T, N>& items, ExchangeStorage<T, WARP_SIZE, N>& storage) {
  detail::transpose<detail::WarpGroup>(items, true, storage);
}

template <class T, u32 N>
WARPKIT_FN void warp_striped_to_blocked(Array<T, N>& items, ExchangeStorage<T, WARP_SIZE, N>& storage) {
  detail::transpose<detail::WarpGroup>(items, false, storage);
}

// Sends each item to its place in the tile, which comes back striped. The places are a permutation.
template <class T, u32 N>
WARPKIT_FN void warp_scatter_to_striped(Array<T, N>& items, const Array<u32, N>& places,
                                        ExchangeStorage<T, WARP_SIZE, N>& storage) {
  detail::exchange<detail::WarpGroup>(items, [&](u32 i) { return places[i]; }, {lane_index(), WARP_SIZE}, storage);
}

}  // namespace warpkit
