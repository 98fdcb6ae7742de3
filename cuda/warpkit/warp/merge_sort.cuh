// A stable comparison sort by a warp.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/exchange.cuh>

namespace warpkit {
namespace detail {

// Merge path: how many of the first `taken` items of the stable merge of a and b come from a.
template <class A, class B, class Index, class Before>
WARPKIT_FN Index merge_path(A a, Index a_count, B b, Index b_count, Index taken, Before before) {
  Index low = taken > b_count ? taken - b_count : 0, high = min(taken, a_count);
  while (low < high) {
    const Index middle = (low + high) / 2;
    if (before(b[taken - 1 - middle], a[middle])) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// Where the results of a `serial_merge` came from.
struct SerialMerge {
  u32 x;       // The items of the first run that come before them.
  u32 from_y;  // A bit for each of the first 32 that is from the second run.
};

// Two sorted runs in one array. One may be empty.
struct RunPair {
  u32 x_begin, x_end, y_begin, y_end;
};

// N results of the stable merge of two runs, from `first` on, which is at most their number. Those past the end are
// copies of some item. It has no branches, so `before` may also be asked about an item that is used up.
template <class T, u32 N, class Before>
WARPKIT_FN SerialMerge serial_merge(const T* items, RunPair runs, u32 first, Before before,
                                    Uninitialized<T, N>& results) {
  const u32 x_count = runs.x_end - runs.x_begin, y_count = runs.y_end - runs.y_begin;
  SerialMerge sources = {merge_path(items + runs.x_begin, x_count, items + runs.y_begin, y_count, first, before), 0};
  // From here on, places count bytes, so that they are addresses as they stand.
  constexpr u32 SIZE = sizeof(T);
  const auto item = [&](u32 at) { return *reinterpret_cast<const T*>(reinterpret_cast<const u8*>(items) + at); };
  const u32 x_end = runs.x_end * SIZE, y_end = runs.y_end * SIZE, any = (x_count ? runs.x_begin : runs.y_begin) * SIZE;
  u32 x = (runs.x_begin + sources.x) * SIZE, y = (runs.y_begin + first - sources.x) * SIZE;
  T next_x = item(x < x_end ? x : any), next_y = item(y < y_end ? y : any);
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    const bool from_y = (y < y_end) & ((x >= x_end) | bool(before(next_y, next_x)));
    results[i] = from_y ? next_y : next_x;
    if (i < 32) add_if(from_y, sources.from_y, 1u << i % 32);
    add_if(!from_y, x, SIZE), add_if(from_y, y, SIZE);
    if (!from_y & (x < x_end)) next_x = item(x);
    if (from_y & (y < y_end)) next_y = item(y);
  }
  return sources;
}

template <class Group, u32 ITEMS, class T, class Before>
WARPKIT_FN void merge_sort_shared(T* items, u32 count, Before before) {
  const u32 first = Group::rank() * ITEMS;
  Uninitialized<T, ITEMS> mine;
  const auto store = [&] {
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (first + i < count) items[first + i] = mine[i];
    }
    Group::sync();
  };

  // Each thread sorts a run of its own, swapping only neighbours so that ties stay put.
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    if (first + i < count) mine[i] = items[first + i];
  }
#pragma unroll
  for (u32 round = 0; round < ITEMS; round++) {
#pragma unroll
    for (u32 i = round % 2; i + 1 < ITEMS; i += 2) {
      if (first + i + 1 < count && before(mine[i + 1], mine[i])) {
        const T later = mine[i];
        mine[i] = mine[i + 1];
        mine[i + 1] = later;
      }
    }
  }
  store();

  // Merge runs in pairs. Each thread finds its own part of the result by merge path.
  for (u32 threads = 1; threads * ITEMS < count; threads *= 2) {
    if (first < count) {
      const u32 run = threads * ITEMS, begin = (Group::rank() & ~(2 * threads - 1)) * ITEMS;
      const u32 middle = min(begin + run, count);
      serial_merge(items, {begin, middle, middle, min(middle + run, count)}, first - begin, before, mine);
    }
    Group::sync();
    store();
  }
}

template <class Group, class T, u32 N, class Before>
WARPKIT_FN void merge_sort_registers(Array<T, N>& items, u32 count, T* shared, Before before) {
  const u32 first = Group::rank() * N;
  Places{first, 1}.store(shared, items, count);
  Group::sync();
  merge_sort_shared<Group, N>(shared, count, before);
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (first + i < count) items[i] = shared[first + i];
  }
}

}  // namespace detail

// Sorts `count` items of shared memory, at most ITEMS for each thread. Equal items keep their order. The items must
// be visible to the warp on entry, and are on return.
template <u32 ITEMS, class T, class Before = Less>
WARPKIT_FN void warp_merge_sort(T* items, u32 count, Before before = {}) {
  detail::merge_sort_shared<detail::WarpGroup, ITEMS>(items, count, before);
}

// The same for the first `count` items of a blocked tile in registers. The others stay as they are.
template <class T, u32 N, class Before = Less>
WARPKIT_FN void warp_sort(Array<T, N>& items, u32 count, ExchangeStorage<T, WARP_SIZE, N>& storage,
                          Before before = {}) {
  detail::merge_sort_registers<detail::WarpGroup>(items, count, storage.items.data(), before);
}

}  // namespace warpkit
