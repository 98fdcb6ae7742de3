// Histogram, by privatisation: each block counts in shared memory, and adds its counts to the global ones at the end.
// With more bins than shared memory holds, threads add to the global counts directly.
//
// A binning maps an item's bits to its bin, or to `bins` to skip it.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/core/thread.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 HISTOGRAM_MAX_THREADS = 1024;

WARPKIT_MIRROR struct HistogramArguments {
  Shape shape;
  KeyOrder order;
  const void* items;
  const void* edges;
  u32* counts;  // They start as zeros.
  f64 low;
  f64 high;
  f64 bin_width;
  f64 bins_per_unit;
  u32 bins;
  u32 is_private;  // Whether each block counts in dynamic shared memory, with a spare bin for what it skips.
};

template <class T>
struct IntegerBins {
  const HistogramArguments& a;

  WARPKIT_FN u32 operator()(T item) const {
    return item & T(a.order.sign) ? a.bins : min(Key<T>(item), Key<T>(a.bins));
  }
};

template <class T>
struct EvenBins {
  const HistogramArguments& a;

  // From 2^52 to 2^53, an f64 is a whole number that stands in its low bits. That is quicker than a conversion.
  static constexpr f64 WHOLE = 1ull << 52;

  // Finds the nearest edge, which rounding cannot upset, and then the item's side of it. The edge is not fused, so that
  // it rounds as on a CPU.
  WARPKIT_FN u32 operator()(T item) const {
    const f64 x = number(item), nearest = fma(x - a.low, a.bins_per_unit, WHOLE);
    const f64 edge = __dadd_rn(__dmul_rn(nearest - WHOLE, a.bin_width), a.low);
    return (a.low <= x) & (x <= a.high) ? min(u32(bit_cast<u64>(nearest)) - (x < edge), a.bins - 1) : a.bins;
  }

  WARPKIT_FN f64 number(T item) const {
    if constexpr (sizeof(T) == 8) {
      return a.order.float_sign ? bit_cast<f64>(item) : a.order.sign ? f64(i64(item)) : f64(item);
    } else {
      const auto above_whole = [](u32 bits) { return bit_cast<f64>(bit_cast<u64>(f64(WHOLE)) | bits); };
      const f64 integer = above_whole(item ^ u32(a.order.sign)) - above_whole(a.order.sign);
      return a.order.float_sign ? real(item) : integer;
    }
  }

  WARPKIT_FN f32 real(T item) const {
    constexpr u64 F16_INFINITY = 0x7c00;
    if (sizeof(T) == 4) return bit_cast<f32>(u32(item));
    return a.order.infinity == F16_INFINITY ? f32(bit_cast<f16>(u16(item))) : f32(bit_cast<bf16>(u16(item)));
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

template <template <class> class Bins, class T>
WARPKIT_FN void histogram(const HistogramArguments& a) {
  constexpr u32 BATCH = is_same<Bins<T>, EdgeBins<T>> ? 1 : sizeof(T) < 4 ? sizeof(T) : 4;
  const Bins<T> bin_of = {a};
  const T* const items = static_cast<const T*>(a.items);
  pdl_launch_dependents();
  pdl_wait();
  const u32 length = a.shape.segment(0).length;

  // Too many bins for shared memory. Each thread adds a run of equal bins at once, so that one hot bin costs little.
  if (!a.is_private) {
    u32 last = a.bins, repeats = 0;
#pragma unroll 1
    for (u64 at = blockIdx.x * blockDim.x + threadIdx.x; at < length; at += gridDim.x * blockDim.x, repeats++) {
      const u32 bin = bin_of(items[at]);
      if (bin == last) continue;
      if (last < a.bins) atomicAdd(a.counts + last, repeats);
      last = bin, repeats = 0;
    }
    if (last < a.bins) atomicAdd(a.counts + last, repeats);
    return;
  }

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

}  // namespace warpkit::detail
