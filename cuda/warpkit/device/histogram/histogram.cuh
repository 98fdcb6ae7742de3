// Histogram, by privatisation: each block counts in shared memory, and adds its counts to the global ones at the end.
// With more bins than shared memory holds, a block counts there only the bins that it meets first (bin_cache.cuh).
//
// A binning maps an item's bits to its bin, or to `bins` to skip it.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/histogram/bin_cache.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 HISTOGRAM_MAX_THREADS = 1024;

// From 2^52 to 2^53, an f64 is a whole number that stands in its low bits. That is quicker than a conversion.
constexpr f64 WHOLE_F64 = 1ull << 52;

// Edge i is `low + i * width` in f64, and the last is `high`.
WARPKIT_MIRROR struct EvenEdges {
  f64 low;
  f64 high;
  f64 width;
  f64 bins_per_unit;

  // For an x from `low` to `high`, finds the nearest edge, which rounding cannot upset, and then x's side of it. The
  // edge is not fused, so that it rounds as on a CPU.
  WARPKIT_FN u32 bin_of(f64 x, u32 bins) const {
    const f64 nearest = fma(x - low, bins_per_unit, WHOLE_F64);
    const f64 edge = __dadd_rn(__dmul_rn(nearest - WHOLE_F64, width), low);
    return min(u32(bit_cast<u64>(nearest)) - (x < edge), bins - 1);
  }
};

// For RoundedBins, whose items are floats narrower than f64.
WARPKIT_MIRROR struct EdgeRounding {
  f64 least;  // With `greatest`, the bounds of the rounding limits of the items that count.
  f64 greatest;
  f64 scale;  // Makes up for the difference between the exponent biases of the items and of f64.
  u32 shift;  // Puts a bit that lies just below an item's last at its place in an f64.
};

// For ExactBins. `whole` and the two fractions are bins / span in fixed point, rounded up.
WARPKIT_MIRROR struct IntegerRange {
  u64 low;
  u64 span;
  u64 fraction;
  u64 finer_fraction;  // Only for 64-bit items.
  u32 whole;
};

WARPKIT_MIRROR struct HistogramArguments {
  Shape shape;
  KeyOrder order;
  const void* items;
  const void* edges;
  u32* counts;  // They start as zeros.
  EvenEdges even;
  EdgeRounding rounding;
  IntegerRange range;
  u32 bins;
  u32 is_private;  // Whether each block counts in dynamic shared memory, with a spare bin for what it skips.
                   // If not, that holds a BinCache.
};

template <class T>
struct IntegerBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    return item & T(a.order.sign) ? a.bins : min(Key<T>(item), Key<T>(a.bins));
  }
};

// Even bins of integers or of f64, which are compared as f64.
template <class T>
struct EvenBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    const f64 x = number(item);
    const u32 bin = a.even.bin_of(x, a.bins);
    return (a.even.low <= x) & (x <= a.even.high) ? bin : a.bins;
  }

  WARPKIT_FN f64 number(T item) const {
    if constexpr (sizeof(T) == 8) {
      return a.order.float_sign ? bit_cast<f64>(item) : a.order.sign ? f64(i64(item)) : f64(item);
    } else {
      const auto above_whole = [](u32 bits) { return bit_cast<f64>(bit_cast<u64>(f64(WHOLE_F64)) | bits); };
      return above_whole(item ^ u32(a.order.sign)) - above_whole(a.order.sign);
    }
  }
};

// Even bins of f16, bf16 or f32, whose edges are rounded to that type.
//
// An item's rounding limit is the greatest f64 that rounds to it. The item reaches a rounded edge exactly if its limit
// reaches the unrounded one. So it is the limit that is binned, which holds even where many edges round to one number.
template <class T>
struct RoundedBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    const f64 x = rounding_limit(item);
    const u32 bin = a.even.bin_of(x < a.even.high ? x : a.even.high, a.bins);
    return (a.rounding.least <= x) & (x <= a.rounding.greatest) ? bin : a.bins;
  }

  // Infinities and NaNs give numbers beyond those of all the finite items.
  WARPKIT_FN f64 rounding_limit(u32 bits) const {
    // Halfway to the next item up is one more bit of magnitude, or below zero one less. Subnormals are no exception.
    constexpr u32 SIGN = 1u << (8 * sizeof(T) - 1);
    constexpr u64 F64_SIGN = 1ull << 63;
    const bool is_negative = bits > SIGN;
    const u64 halfway = u64(2 * (bits & ~SIGN) + (is_negative ? -1 : 1)) << a.rounding.shift;
    // A tie rounds to the even item. For an odd one, adding the least negative f64 gives the f64 before halfway.
    return __fma_rd(bit_cast<f64>(halfway | (is_negative ? F64_SIGN : 0)), a.rounding.scale,
                    bit_cast<f64>(F64_SIGN | (bits & 1)));
  }
};

// Even bins of integers between integer bounds: the bin is floor((item - low) * bins / span), with no rounding.
//
// The fraction has at least twice an item's bits. So rounding it up adds less than 1 / span to the product, which is
// too little to reach the next whole number.
template <class T>
struct ExactBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    const IntegerRange& range = a.range;
    const Key<T> offset = T(item - T(range.low));
    u32 bin = u32(offset) * range.whole + u32(__umul64hi(offset, range.fraction));
    if constexpr (sizeof(T) == 8) {
      const u64 remainder = offset * range.fraction;
      bin += remainder + __umul64hi(offset, range.finer_fraction) < remainder;
    }
    return offset <= Key<T>(range.span) ? min(bin, a.bins - 1) : a.bins;
  }
};

template <class T>
struct EdgeBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    const Key<T> key = a.order.key(item);
    const u32 bin = partition_point(1u, a.bins, [&](u32 i) { return edge(i) <= key; }) - 1;
    const bool is_nan = a.order.float_sign && key == T(~0ull);
    return edge(0) <= key && key <= edge(a.bins) && !is_nan ? bin : a.bins;
  }

  WARPKIT_FN Key<T> edge(u32 i) const { return a.order.key(static_cast<const T*>(a.edges)[i]); }
};

// Shares the items among the grid's threads. Each has BATCH vectors in flight.
template <u32 BATCH, class T, class Visit>
WARPKIT_FN void for_each_item(const T* items, u32 length, Visit visit) {
  constexpr u32 N = VECTOR_ITEMS<T>;
  using Loaded = Words<T, VECTOR_ITEMS<T>>;  // With N here, nvcc 12 crashes.
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  const u32 head = min(items_until_aligned(items), length), vectors = (length - head) / N;
  const auto* const aligned = reinterpret_cast<const Loaded*>(items + head);
  const auto visit_vector = [&](const Loaded& words, u32) {
#pragma unroll
    for (u32 i = 0; i < N; i++) visit(bit_cast<Vector<T>>(words)[i]);
  };
  for_each_batched<BATCH>(thread, vectors, threads, [&](u32 at) { return aligned[at]; }, visit_vector);
  if (thread < length - vectors * N) visit(items[thread < head ? thread : thread + vectors * N]);
}

// `items` is a pointer to T, or an iterator that has its own `for_each_item`.
template <template <class> class Bins, class T, class Items>
WARPKIT_FN void histogram_of(const HistogramArguments& a, Items items) {
  constexpr u32 BATCH = is_same<Bins<T>, EdgeBins<T>> ? 1 : sizeof(T) < 4 ? sizeof(T) : 4;
  const Bins<T> bin_of = {a};
  pdl_launch_dependents();
  pdl_wait();
  const u32 length = a.shape.segment(0).length;

  if (!a.is_private) return count_through_cache(items, length, bin_of, a.counts, a.bins);

  // Clear the block's counts.
  u32* const counts = dynamic_shared<u32>();
#pragma unroll 1
  for (u32 bin = threadIdx.x; bin <= a.bins; bin += blockDim.x) counts[bin] = 0;
  __syncthreads();

  // Count its items.
  for_each_item<BATCH>(items, length, [&](T item) { atomicAdd(counts + bin_of(item), 1); });
  __syncthreads();

  // Add them to the grid's.
#pragma unroll 1
  for (u32 bin = threadIdx.x; bin < a.bins; bin += blockDim.x) {
    if (counts[bin]) atomicAdd(a.counts + bin, counts[bin]);
  }
}

template <template <class> class Bins, class T>
WARPKIT_FN void histogram(const HistogramArguments& a) {
  histogram_of<Bins, T>(a, static_cast<const T*>(a.items));
}

}  // namespace warpkit::detail
