// Compares each item of a blocked tile with the one before it: head flags and adjacent differences.
//
// Only the first `count` items reach the functor. `previous` points to the item before the tile, or is null if there is
// none, and only thread 0 reads it. THREADS and the storage are as for reductions.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/detail/live_items.cuh>

namespace warpkit {
namespace detail {

// Keeps an argument from deciding T, so that it may be `nullptr`.
template <class T>
using NotDeduced = Conditional<true, T, void>;

struct EqualTo {
  template <class T>
  WARPKIT_FN bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};

struct Difference {
  template <class T>
  WARPKIT_FN T operator()(const T& item, const T& before) const {
    return item - before;
  }
};

// Calls `visit(i, the item before item i)` for each item that has one. It goes backward, so `visit` may replace item i.
template <u32 THREADS, class T, u32 N, class Visit>
WARPKIT_FN void for_each_adjacent(const Array<T, N>& items, u32 count, BlockStorage<T, THREADS>& last_of_warp,
                                  const T* previous, Visit visit) {
  T before = shuffle_up(items[N - 1], 1, warp_members<THREADS>());
  if (lane_index() == WARP_SIZE - 1) last_of_warp[warp_index()] = items[N - 1];
  __syncthreads();
  if (lane_index() == 0 && warp_index() > 0) before = last_of_warp[warp_index() - 1];
  if (thread_rank() == 0 && previous && count > 0) before = *previous;
  const u32 mine = live_items<THREADS, N>(count);
#pragma unroll
  for (u32 i = N - 1; i > 0; i--) {
    if (i < mine) visit(i, items[i - 1]);
  }
  if (mine > 0 && (thread_rank() > 0 || previous)) visit(0, before);
}

}  // namespace detail

// Flags each item that starts a run: one that has no item before it, or for which `equal(before, item)` is false. The
// flags past `count` are false.
template <u32 THREADS, class T, u32 N, class Equal = detail::EqualTo>
WARPKIT_FN Array<bool, N> block_head_flags(const Array<T, N>& items, u32 count, BlockStorage<T, THREADS>& storage,
                                           const detail::NotDeduced<T>* previous = nullptr, Equal equal = {}) {
  Array<bool, N> heads = {};
  detail::for_each_adjacent(items, count, storage, previous,
                            [&](u32 i, const T& before) { heads[i] = !equal(before, items[i]); });
  heads[0] |= detail::thread_rank() == 0 && count > 0 && !previous;
  return heads;
}

// Replaces each item with `subtract(item, before)`. One that has no item before it stays as it is, like those past
// `count`.
template <u32 THREADS, class T, u32 N, class Subtract = detail::Difference>
WARPKIT_FN void block_adjacent_difference(Array<T, N>& items, u32 count, BlockStorage<T, THREADS>& storage,
                                          const detail::NotDeduced<T>* previous = nullptr, Subtract subtract = {}) {
  detail::for_each_adjacent(items, count, storage, previous,
                            [&](u32 i, const T& before) { items[i] = subtract(items[i], before); });
}

}  // namespace warpkit
