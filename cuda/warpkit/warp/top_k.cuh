// The best few of a warp's items, under any order.
#pragma once
#include <warpkit/warp/reduce.cuh>

namespace warpkit {

// The index of an item that is not there.
constexpr u32 NO_INDEX = ~0u;

template <class T>
struct Indexed {
  T value;
  u32 index;
};

namespace detail {

// A round for each of the k. An item that has been taken loses its index.
template <class T, u32 N, class Before>
WARPKIT_FN Indexed<T> take_best(Array<Indexed<T>, N> items, u32 k, Before before) {
  const auto better = [&](Indexed<T> a, Indexed<T> b) {
    if (a.index > b.index) {
      const Indexed<T> later = a;
      a = b, b = later;
    }
    if (b.index != NO_INDEX && before(b.value, a.value)) a = b;
    return a;
  };
  Indexed<T> mine = {items[0].value, NO_INDEX};
  for (u32 round = 0; round < k; round++) {
    const Indexed<T> best = warp_reduce(thread_reduce(items, better), better);
    if (lane_index() == round) mine = best;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (items[i].index == best.index) items[i].index = NO_INDEX;
    }
  }
  return mine;
}

template <class T, u32 N>
WARPKIT_FN Array<Indexed<T>, N> with_indices(const Array<T, N>& items, u32 first, u32 count) {
  Array<Indexed<T>, N> indexed;
#pragma unroll
  for (u32 i = 0; i < N; i++) indexed[i] = {items[i], first + i < count ? first + i : NO_INDEX};
  return indexed;
}

}  // namespace detail

// Gives lane i < k <= 32 the i-th best of the first `count` items of a blocked tile, or NO_INDEX if there is none.
// `before` is a strict weak order with the best first, and the smaller index wins a tie. All 32 lanes call it.
template <class T, u32 N, class Before = Greater>
WARPKIT_FN Indexed<T> warp_top_k(const Array<T, N>& items, u32 count, u32 k, Before before = {}) {
  return detail::take_best(detail::with_indices(items, lane_index() * N, count), k, before);
}

}  // namespace warpkit
