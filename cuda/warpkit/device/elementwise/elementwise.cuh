// Fill, sequence, gather, scatter and adjacent difference: each result is independent of the others.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/core/thread.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ELEMENTWISE_THREADS = 256;
WARPKIT_MIRROR constexpr u32 ELEMENTWISE_BATCH = 4;

WARPKIT_MIRROR struct ElementwiseArguments {
  Shape shape;  // Of the results, or of the items of a scatter.
  const void* items;
  const void* indices;
  void* results;
  u64 reach;  // Indices from here on are out of range.
  u64 value;  // The bits to fill with.
  u64 step;   // What a sequence adds to them at each place.
  u32 item_bytes;
  u32 wide;  // Whether indices are u64.
};

// Calls `write(at, read(at))` for each place. A thread's reads come first, so that they overlap.
template <class Read, class Write>
WARPKIT_FN void for_each_place(const Shape& shape, Read read, Write write, u32 places_per_item = 1) {
  pdl_wait();
  pdl_launch_dependents();
  const u64 length = shape.segment(0).length * places_per_item,
            first = u64(blockIdx.x) * ELEMENTWISE_THREADS * ELEMENTWISE_BATCH + threadIdx.x;
  if (first >= length) return;
  decltype(read(0)) held[ELEMENTWISE_BATCH];
#pragma unroll
  for (u32 i = 0; i < ELEMENTWISE_BATCH; i++) held[i] = read(min(first + i * ELEMENTWISE_THREADS, length - 1));
#pragma unroll
  for (u32 i = 0; i < ELEMENTWISE_BATCH; i++) {
    if (first + i * ELEMENTWISE_THREADS < length) write(first + i * ELEMENTWISE_THREADS, held[i]);
  }
}

// Makes `result(items, at)` the result at each place.
template <class T, class Result>
WARPKIT_FN void map_places(const ElementwiseArguments& a, Result result) {
  const auto read = [&](u64 at) { return T(result(static_cast<const T*>(a.items), at)); };
  for_each_place(a.shape, read, [&](u64 at, T value) { static_cast<T*>(a.results)[at] = value; });
}

WARPKIT_FN void sequence(const ElementwiseArguments& a) {
  with_width(a.item_bytes,
             [&](auto width) { map_places<decltype(width)>(a, [&](auto, u64 at) { return a.value + at * a.step; }); });
}

WARPKIT_FN void gather(const ElementwiseArguments& a) {
  with_width(a.item_bytes, [&](auto width) {
    map_places<decltype(width)>(a, [&](auto items, u64 at) {
      const u64 index = load_index(a.indices, a.wide, at);
      return index < a.reach ? items[index] : a.value;
    });
  });
}

WARPKIT_FN void scatter(const ElementwiseArguments& a) {
  with_width(a.item_bytes, [&](auto width) {
    using T = decltype(width);
    struct Move {
      u64 to;
      T item;
    };
    const auto read = [&](u64 at) {
      return Move{load_index(a.indices, a.wide, at), static_cast<const T*>(a.items)[at]};
    };
    for_each_place(a.shape, read, [&](u64, Move move) {
      if (move.to < a.reach) static_cast<T*>(a.results)[move.to] = move.item;
    });
  });
}

// Items of type T are subtracted as Numbers.
template <class T, class Number = T>
WARPKIT_FN void adjacent_difference(const ElementwiseArguments& a) {
  map_places<T>(a, [](const T* items, u64 at) {
    const T item = items[at], difference = T(Number(item) - Number(items[at - (at > 0)]));
    return at ? difference : item;
  });
}

}  // namespace warpkit::detail
