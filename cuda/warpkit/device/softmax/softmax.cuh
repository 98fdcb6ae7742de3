// Softmax and log-softmax, by online softmax (online_softmax.cuh).
//
// A row that fits the card's registers is read only once (rows.cuh). Any other shape takes two launches: a reduction
// leaves each segment's state, and `normalize` reads the items again.
#pragma once
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/softmax/rows.cuh>

namespace warpkit::detail {

// Items for each block of `normalize`.
WARPKIT_MIRROR constexpr u32 NORMALIZE_TILE = 4096;

// Turns a row's items into their results, which have the type of the items or are f32.
template <class T>
class Normalizer {
 public:
  WARPKIT_FN Normalizer(const MonoidArguments& a, OnlineSoftmax sum) : a_(a), peak_(sum.max) {
    scale_ = a.op == SOFTMAX_LOG ? logf(sum.divisor()) : __frcp_rn(sum.divisor());
  }

  template <u32 N>
  WARPKIT_FN void operator()(const Array<T, N>& items, u64 at) const {
    if (is_same<T, f32> || a_.result_bytes == sizeof(T)) return write<T>(items, at);
    write<f32>(items, at);
  }

 private:
  template <class Result, u32 N>
  WARPKIT_FN void write(const Array<T, N>& items, u64 at) const {
    Array<Result, N> results;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const f32 below = f32(items[i]) - peak_;
      results[i] = Result(a_.op == SOFTMAX_LOG ? below - scale_ : quick_exp(below) * scale_);
    }
    store_items(static_cast<Result*>(a_.results) + at, results);
  }

  const MonoidArguments& a_;
  f32 peak_, scale_;
};

// For any shape, after a reduction has left each segment's sum in `plan.partials`.
template <class T>
WARPKIT_FN void normalize(const MonoidArguments& a) {
  constexpr u32 N = VECTOR_ITEMS<T>;
  __shared__ u64 segments[2];
  pdl_wait();
  const FlatSegments flat(a.plan.shape);
  const u64 begin = u64(blockIdx.x) * NORMALIZE_TILE, end = min(begin + NORMALIZE_TILE, flat.length);
  if (begin >= end) return;
  flat.find_segments(begin, end - 1, segments);
  __syncthreads();

  // A vector at a time, or piece by piece if it spans segments.
  const auto load = items_of<LogSumExp<T>>(a);
  for (u64 first = begin + threadIdx.x * N; first < end; first += blockDim.x * N) {
    const u64 last = min(first + N, end);
    for (u64 at = first; at < last;) {
      const u64 segment = flat.segment_at(at, segments[0], segments[1]);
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
