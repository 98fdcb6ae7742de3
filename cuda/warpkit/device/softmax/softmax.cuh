// Softmax and log-softmax, by online softmax (online_softmax.cuh).
//
// A row that fits the card's registers is read only once (rows.cuh). Any other shape takes two launches: a reduction
// leaves each segment's state, and `normalize` reads the items again.
#pragma once
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/softmax/rows.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct NormalizeArguments {
  MonoidArguments monoid;
  u32 tile;  // Items for each block: whole vectors.
};

// Turns a row's items into their results, which have the type of the items or are f32.
template <class T>
class Normalizer {
 public:
  WARPKIT_FN Normalizer(const MonoidArguments& a, OnlineSoftmax sum) : a_(a), peak_(sum.max) {
    scale_ = a.op == SOFTMAX_LOG ? logf(sum.divisor()) : __frcp_rn(sum.divisor());
  }

  // Calls `use(the results, a function from an item to its result)`.
  template <class Use>
  WARPKIT_FN void with_results(Use use) const {
    if (is_same<T, f32> || a_.result_bytes == sizeof(T)) return with_results_as<T>(use);
    with_results_as<f32>(use);
  }

  template <u32 N>
  WARPKIT_FN void operator()(const Array<T, N>& items, u64 at) const {
    with_results([&](auto* all, auto result_of) {
      Array<decltype(result_of(items[0])), N> results;
#pragma unroll
      for (u32 i = 0; i < N; i++) results[i] = result_of(items[i]);
      store_items(all + at, results);
    });
  }

 private:
  template <class Result, class Use>
  WARPKIT_FN void with_results_as(Use use) const {
    use(static_cast<Result*>(a_.results), [&](T item) {
      const f32 below = f32(item) - peak_;
      return Result(a_.op == SOFTMAX_LOG ? below - scale_ : quick_exp(below) * scale_);
    });
  }

  const MonoidArguments& a_;
  f32 peak_, scale_;
};

// For any shape, after a reduction has left each segment's sum in `plan.partials`.
template <class T>
WARPKIT_FN void normalize(const NormalizeArguments& arguments) {
  const MonoidArguments& a = arguments.monoid;
  constexpr u32 N = VECTOR_ITEMS<T>;
  __shared__ u64 segments[2];
  pdl_wait();
  const FlatSegments flat(a.plan.shape);
  const u64 begin = u64(blockIdx.x) * arguments.tile, end = min(begin + arguments.tile, flat.length);
  if (begin >= end) return;
  flat.find_segments(begin, end - 1, segments);
  __syncthreads();

  // A vector at a time, or piece by piece if it spans segments.
  const auto load = items_of<LogSumExp<T>>(a);
  for (u64 first = begin + threadIdx.x * N; first < end; first += blockDim.x * N) {
    const u64 last = min(first + N, end);
    for (u64 at = first, segment = segments[0]; at < last;) {
      const bool is_next = at > first && segment < segments[1] && at < flat.start(segment + 2);
      segment = is_next ? segment + 1 : flat.segment_at(at, segment, segments[1]);
      const u64 stop = min(max(flat.start(segment + 1), at + 1), last), shift = flat.index(at, segment, segment) - at;
      const Normalizer<T> normalize(a, static_cast<const OnlineSoftmax*>(a.plan.partials)[segment]);
      if (stop - at == N) {
        normalize(load_items<N>(load.from + at + shift), at + shift);
        break;
      }
#pragma unroll 1
      for (; at < stop; at++) normalize(Array<T, 1>{load(at + shift)}, at + shift);
    }
  }
}

}  // namespace warpkit::detail
