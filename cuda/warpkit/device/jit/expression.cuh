// The transform, the reduction and the scan of an expression (evaluate.cuh).
#pragma once
#include <warpkit/device/jit/evaluate.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/scan/scan.cuh>

namespace warpkit::detail {

// The vectors that a thread of `transform` has in flight.
WARPKIT_MIRROR constexpr u32 TRANSFORM_BATCH = 2;

// The items that a shape covers, as vectors of N. Those at the ends may be shorter, and past an end they are empty.
template <u32 N>
struct Vectors {
  const Shape& shape;
  Span all = {};  // The items, if they have no gaps.

  WARPKIT_FN explicit Vectors(const Shape& shape) : shape(shape) {
    if (shape.has_gaps()) return;
    const FlatSegments flat(shape);
    all = {flat.origin, flat.length};
  }

  WARPKIT_FN u64 in_row() const { return div_ceil<u64>(shape.longest, N); }

  WARPKIT_FN u64 count() const {
    return shape.has_gaps() ? shape.count * in_row() : div_ceil<u64>(all.begin % N + all.length, N);
  }

  WARPKIT_FN Span operator[](u64 vector) const {
    if (vector >= count()) return {};
    if (shape.has_gaps()) {
      const u64 row = vector / in_row(), column = (vector - row * in_row()) * N;
      const Span span = shape.segment(row);
      return {span.begin + column, min(span.length - min(column, span.length), u64(N))};
    }
    const u64 aligned = (all.begin / N + vector) * N, begin = max(aligned, all.begin);
    return {begin, min(aligned + N, all.end()) - begin};
  }
};

// The results may take the place of one of the buffers.
template <class Formula, u32 N>
WARPKIT_FN void transform(const ExpressionArguments& a) {
  using Result = typename Formula::Result;
  const Evaluate<Formula, Result> load = {a};
  const Vectors<N> vectors(a.monoid.plan.shape);
  Result* const results = static_cast<Result*>(a.monoid.results);

  const u64 in_block = blockDim.x * TRANSFORM_BATCH;
#pragma unroll 1
  for (u64 first = blockIdx.x * in_block + threadIdx.x; first < vectors.count(); first += gridDim.x * in_block) {
    // Start every load.
    Span spans[TRANSFORM_BATCH];
    decltype(load.template words<N>(0)) batch[TRANSFORM_BATCH];
#pragma unroll
    for (u32 i = 0; i < TRANSFORM_BATCH; i++) {
      spans[i] = vectors[first + i * blockDim.x];
      if (spans[i].length == N) batch[i] = load.template words<N>(spans[i].begin);
    }

    // Compute and store, item by item where a vector is short.
#pragma unroll
    for (u32 i = 0; i < TRANSFORM_BATCH; i++) {
      if (spans[i].length == N) {
        store_items(results + spans[i].begin, load.template unpack<N>(batch[i], spans[i].begin));
      } else {
#pragma unroll 1
        for (u64 at = spans[i].begin; at < spans[i].end(); at++) results[at] = load(at);
      }
    }
  }
}

// Stores a min or a max. Its item is in no buffer, so it is computed again.
template <class Formula, class T>
struct StoreExtreme {
  const ExpressionArguments& a;

  WARPKIT_FN void operator()(u64 segment, typename ArgGreatest<T>::Total total) const {
    const ArgGreatest<T> monoid = {a.monoid};
    const u64 end = a.monoid.plan.shape.segment(segment).end();
    T item = from_bits<T>(a.monoid.identity);
#pragma unroll 1
    for (u64 at = total.index(); at < end; at++) {
      item = Evaluate<Formula, T>{a}(at);
      if (monoid.map(item, at).key == total.key) break;
    }
    static_cast<T*>(a.monoid.results)[segment] = item;
  }
};

template <class Formula, class Monoid, u32 STRATEGY>
WARPKIT_FN void transform_reduce(const ExpressionArguments& a) {
  using Item = typename Monoid::Item;
  const Monoid monoid = {a.monoid};
  if constexpr (is_same<Monoid, ArgGreatest<Item>>) {
    reduce<STRATEGY>(a.monoid.plan, Evaluate<Formula, Item>{a}, monoid, StoreExtreme<Formula, Item>{a});
  } else {
    reduce<STRATEGY>(a.monoid.plan, Evaluate<Formula, Item>{a}, monoid, OwnStore<Monoid>{monoid});
  }
}

template <class Formula, class Monoid>
WARPKIT_FN void transform_scan(const ExpressionArguments& a) {
  using Item = typename Monoid::Item;
  const Store<Item> store = {static_cast<Item*>(a.monoid.results)};
  const auto initial = from_bits<typename Monoid::Total>(a.monoid.initial);
  scan(a.monoid.plan, Evaluate<Formula, Item>{a}, Monoid{a.monoid}, store, initial, a.monoid.exclusive);
}

}  // namespace warpkit::detail
