// Kernels whose items are computed from an element-wise expression, and never stored.
//
// The host writes a `Formula` for each expression, and NVRTC compiles it. It has
//   Result                                             the expression's type
//   USES_ROWS                                          whether it depends on an item's segment
//   IS_CALLED                                          whether it is too large to have a copy for each item
//   Operands<N> fetch<N>(arguments, at)                loads N items from each of its buffers
//   Result evaluate(arguments, operands, i, place)     the result for the i-th of those
//   void prefetch(arguments, at, count)
#pragma once
#include <warpkit/device/jit/operations.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/scan/scan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 EXPRESSION_BUFFERS = 8;
WARPKIT_MIRROR constexpr u32 EXPRESSION_SCALARS = 64;
// The vectors that a thread of `transform` has in flight.
WARPKIT_MIRROR constexpr u32 TRANSFORM_BATCH = 2;

WARPKIT_MIRROR struct ExpressionArguments {
  MonoidArguments monoid;  // A transform uses only its shape and its results.
  const void* buffers[EXPRESSION_BUFFERS];
  u64 lengths[EXPRESSION_BUFFERS];  // Of the buffers that are read at computed indices.
  u64 scalars[EXPRESSION_SCALARS];

  template <class T>
  WARPKIT_FN const T* buffer(u32 slot) const {
    return static_cast<const T*>(buffers[slot]);
  }

  template <class T>
  WARPKIT_FN operations::Table<T> table(u32 slot) const {
    return {buffer<T>(slot), lengths[slot]};
  }
};

template <class T, u32 N>
WARPKIT_FN T item_of(const Words<T, N>& words, u32 i) {
  return bit_cast<Array<T, N>>(words)[i];
}

// Where an item stands.
struct Place {
  u64 index, row, column;
};

// A loader (common/load_store.cuh) of a formula's results. It gives their bits as type T.
template <class Formula, class T>
struct Evaluate {
  const ExpressionArguments& a;

  template <u32 N>
  using Operands = typename Formula::template Operands<N>;

  // Whether operands wait in registers until `unpack`. That lets several loads be in flight, but too many would spill.
  // A formula that is called spends its time on arithmetic, and gains nothing by it.
  template <u32 N>
  static constexpr bool DEFERS = !Formula::IS_CALLED && sizeof(Operands<N>) <= 32;

  template <u32 N>
  WARPKIT_FN auto words(u64 at, bool = false) const {
    if constexpr (DEFERS<N>) {
      return Formula::template fetch<N>(a, at);
    } else if constexpr (Formula::IS_CALLED) {
      return called_results<N>(a, at);
    } else {
      return results<N>(Formula::template fetch<N>(a, at), at);
    }
  }

  // One copy of the loads, and of the search for the items' rows, which are also slow to compile.
  template <u32 N>
  WARPKIT_CALLED_FN static Array<T, N> called_results(const ExpressionArguments& a, u64 at) {
    return Evaluate{a}.results<N>(Formula::template fetch<N>(a, at), at);
  }

  template <u32 N, class Fetched>
  WARPKIT_FN Array<T, N> unpack(const Fetched& fetched, u64 at) const {
    if constexpr (DEFERS<N>) {
      return results<N>(fetched, at);
    } else {
      return fetched;
    }
  }

  WARPKIT_FN T operator()(u64 at) const { return unpack<1>(words<1>(at), at)[0]; }

  template <u32 N>
  WARPKIT_FN void stage(T* to, u64 at) const {
    store_aligned(to, unpack<N>(words<N>(at), at));
  }

  WARPKIT_FN void prefetch(u64 at, u32 count) const { Formula::prefetch(a, at, count); }

  template <u32 N>
  WARPKIT_FN Array<T, N> results(const Operands<N>& operands, u64 at) const {
    Array<T, N> items;
    const Shape& shape = a.monoid.plan.shape;
    // One iteration for each segment that the items lie in. Mostly that is one, and its values are loaded once.
#pragma unroll 1
    for (u32 done = 0; done < N;) {
      const u64 first = at + done;
      u64 row = 0;
      Span span = {};
      if constexpr (Formula::USES_ROWS) {
        if (shape.count > 1) row = shape.kind == SHAPE_SEGMENTS ? shape.segment_at(first) : first / shape.stride;
        span = shape.segment(row);
      }
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i >= done) items[i] = bit_cast<T>(Formula::evaluate(a, operands, i, {at + i, row, at + i - span.begin}));
      }
      done = span.end() > first ? min(span.end() - at, u64(N)) : N;
    }
    return items;
  }
};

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
