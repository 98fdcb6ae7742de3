// The histogram (histogram/histogram.cuh) of an expression.
#pragma once
#include <warpkit/device/histogram/histogram.cuh>
#include <warpkit/device/jit/evaluate.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedHistogramArguments {
  ExpressionArguments items;
  HistogramArguments histogram;
};

// Computed items, of which a thread takes N at once.
template <class Formula, class T, u32 N>
struct ComputedVectors : ComputedIterator<Formula, T> {};

// The buffers may each have another alignment, so these vectors start at the first item.
template <u32 BATCH, class Formula, class T, u32 N, class Visit>
WARPKIT_FN void for_each_item(const ComputedVectors<Formula, T, N>& items, u32 length, Visit visit) {
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x, vectors = length / N;
  const auto visit_vector = [&](const auto& words, u32 vector) {
    const Array<T, N> computed = items.load.template unpack<N>(words, vector * N);
#pragma unroll
    for (u32 i = 0; i < N; i++) visit(computed[i]);
  };
  const auto load_vector = [&](u32 vector) { return items.load.template words<N>(vector * N); };
  for_each_batched<BATCH>(thread, vectors, threads, load_vector, visit_vector);
  if (thread < length % N) visit(items[vectors * N + thread]);
}

template <class Formula, template <class> class Bins, class T, u32 N>
WARPKIT_FN void fused_histogram(const FusedHistogramArguments& a) {
  histogram_of<Bins, T>(a.histogram, ComputedVectors<Formula, T, N>{{{a.items}}});
}

}  // namespace warpkit::detail
