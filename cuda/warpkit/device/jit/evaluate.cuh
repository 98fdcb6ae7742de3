// An element-wise expression as the input of a kernel, whose items are then computed and never stored.
//
// The host writes a `Formula` for each expression, and NVRTC compiles it. It has
//   Result                                             the expression's type
//   USES_ROWS                                          whether it depends on an item's segment
//   IS_CALLED                                          whether it is too large to have a copy for each item
//   Operands<N> fetch<N>(arguments, at)                loads N items from each of its buffers
//   Result evaluate(arguments, operands, i, place)     the result for the i-th of those
//   void prefetch(arguments, at, count)
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/jit/operations.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 EXPRESSION_BUFFERS = 8;
WARPKIT_MIRROR constexpr u32 EXPRESSION_SCALARS = 64;

WARPKIT_MIRROR struct ExpressionArguments {
  MonoidArguments monoid;  // Its shape places the items. Only a transform, a reduction and a scan use the rest.
  const void* buffers[EXPRESSION_BUFFERS];
  u64 lengths[EXPRESSION_BUFFERS];  // Of the buffers that are read at computed indices.
  u64 scalars[EXPRESSION_SCALARS];
  u64 inner;  // Only for `AlongAxis`.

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

// A formula whose segments are the lines along the middle axis of [outer][length][inner] items. The shape in its
// arguments is that of the transpose's rows.
template <class Formula>
struct AlongAxis : Formula {
  static constexpr bool USES_ROWS = false;

  template <class Operands>
  WARPKIT_FN static auto evaluate(const ExpressionArguments& a, const Operands& operands, u32 i, Place place) {
    if constexpr (Formula::USES_ROWS) {
      const u64 length = a.monoid.plan.shape.longest, plane = place.index / a.inner, slab = plane / length;
      place.row = place.index - (plane - slab) * a.inner, place.column = plane - slab * length;
    }
    return Formula::evaluate(a, operands, i, place);
  }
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
  static constexpr bool DEFERS =
      !Formula::IS_CALLED && (sizeof(Operands<N>) <= 32 || sizeof(Operands<N>) < N * sizeof(T));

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

// A formula's results, where a kernel would take a pointer to its items.
template <class Formula, class T>
struct ComputedIterator {
  Evaluate<Formula, T> load;
  u64 first = 0;

  WARPKIT_FN T operator[](u64 at) const { return load(first + at); }
  WARPKIT_FN ComputedIterator operator+(u64 count) const { return {load, first + count}; }
};

// The vectors that a thread has in flight while it stages a formula's results.
WARPKIT_MIRROR constexpr u32 STAGING_BATCH = 4;

// The overload of common/load_store.cuh for computed items. They pass through registers, so their loads are batched.
template <u32 N, u32 STEPS, u32 = STEPS, class Formula, class T, class Slot>
WARPKIT_FN void stage_warp_tile(const Evaluate<Formula, T>& load, u64 begin, u32 count, T padding, Slot slot) {
  const u32 whole = count / N * N;
  for_each_batched<STAGING_BATCH>(
      lane_index() * N, whole, WARP_SIZE * N, [&](u32 at) { return load.template words<N>(begin + at); },
      [&](const auto& words, u32 at) { store_aligned(slot(at), load.template unpack<N>(words, begin + at)); });
#pragma unroll 1
  for (u32 at = whole + lane_index(); at < WARP_SIZE * STEPS * N; at += WARP_SIZE)
    slot(at / N * N)[at % N] = at < count ? load(begin + at) : padding;
}

}  // namespace warpkit::detail
