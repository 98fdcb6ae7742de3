// Softmax and log-softmax, by online softmax (online_softmax.cuh).
//
// A row that fits the shared memory of some lanes, a block or a cluster is read only once, by `softmax_rows`. Any other
// shape takes two launches: a reduction leaves each segment's state, and `normalize` reads the items again.
#pragma once
#include <warpkit/detail/cluster.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SOFTMAX_PLAIN = 0;
WARPKIT_MIRROR constexpr u32 SOFTMAX_LOG = 1;
// Items for each block of `normalize`.
WARPKIT_MIRROR constexpr u32 NORMALIZE_TILE = 4096;

// Turns a row's items into their results, which have the type of the items or are f32.
template <class T>
class Normalizer {
 public:
  WARPKIT_FN Normalizer(const MonoidArguments& a, OnlineSoftmax sum) : a_(a), peak_(sum.max) {
    const f32 sum_of_exps =
        sum.sum_of_exps > 0 && sum.sum_of_exps <= sum.LARGEST ? sum.sum_of_exps : from_bits<f32>(~0u);
    scale_ = a.op == SOFTMAX_LOG ? logf(sum_of_exps) : __frcp_rn(sum_of_exps);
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

// Gives some lanes, a block or a cluster to each row, and keeps the row in dynamic shared memory meanwhile.
template <class T>
WARPKIT_FN void softmax_rows(const MonoidArguments& a) {
  constexpr u32 N = VECTOR_ITEMS<T>;
  __shared__ BlockStorage<OnlineSoftmax, DYNAMIC> storage;
  __shared__ OnlineSoftmax part;
  const Cluster cluster = Cluster::launched();
  const LogSumExp<T> monoid{a};
  pdl_launch_dependents();
  pdl_wait();
  const RowGroup group(a.plan);
  const auto load = items_of<LogSumExp<T>>(a);
  const u32 length = group.span.length, tail = length / N * N;
  const auto for_each_vector = [&](auto visit) {
    T* slot = dynamic_shared<T>() + threadIdx.x * N;
#pragma unroll 2
    for (u32 at = group.rank * N; at < tail; at += group.size * N, slot += blockDim.x * N)
      visit(slot, group.span.begin + at);
  };
  const auto for_each_single = [&](auto visit) {
#pragma unroll 1
    for (u32 at = tail + group.rank; at < length; at += group.size)
      visit(Array<T, 1>{load(group.span.begin + at)}, group.span.begin + at);
  };

  // Sum this block's part of the row.
  OnlineSoftmax sum = monoid.identity();
  for_each_vector([&](T* slot, u64 at) { load.template stage<N>(slot, at); });
  for_each_single([&](auto items, u64 at) { sum = monoid.accumulate(sum, items, at); });
  await_copies();
  for_each_vector([&](T* slot, u64 at) { sum = monoid.accumulate(sum, load_aligned<N>(slot), at); });
  sum = reduce_row_group(sum, monoid, a.plan.lanes, storage);

  // Add the other blocks' parts.
  if (cluster.size > 1) {
    if (threadIdx.x == 0) part = sum;
    cluster.sync();
    sum = monoid.across_lanes(lane_index() < cluster.size ? *cluster.peer(&part, lane_index()) : monoid.identity(),
                              WARP_SIZE);
    cluster.arrive();
  }

  // Write the results. The block must not end while others read its part.
  const Normalizer<T> normalize(a, sum);
  for_each_vector([&](T* slot, u64 at) { normalize(load_aligned<N>(slot), at); });
  for_each_single(normalize);
  cluster.wait();
}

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
