// Softmax, log-softmax and log-sum-exp.
#pragma once
#include <warpkit/core/cluster.cuh>
#include <warpkit/device/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SOFTMAX_PLAIN = 0;
WARPKIT_MIRROR constexpr u32 SOFTMAX_LOG = 1;
// Items for each block of `normalize`.
WARPKIT_MIRROR constexpr u32 NORMALIZE_TILE = 4096;

WARPKIT_FN f32 quick_exp(f32 x) {
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
  return power;
}

// A sum of exponentials, as exp(peak) * scaled. The peak is always finite, so infinite items make no NaN of their own.
struct alignas(8) ExpSum {
  f32 peak, scaled;
};

template <class T>
struct SumOfExps {
  using Item = T;
  using Total = ExpSum;
  static constexpr f32 LARGEST = 3.40282347e38f;
  const FoldArguments& a;

  WARPKIT_FN ExpSum identity() const { return {-LARGEST, 0}; }
  WARPKIT_FN ExpSum lift(T item, u64) const { return absorb(identity(), Array<T, 1>{item}, 0); }

  WARPKIT_FN ExpSum operator()(ExpSum x, ExpSum y) const {
    const f32 peak = fmaxf(x.peak, y.peak);
    return {peak, x.scaled * quick_exp(x.peak - peak) + y.scaled * quick_exp(y.peak - peak)};
  }

  template <u32 N>
  WARPKIT_FN ExpSum absorb(ExpSum total, const Array<T, N>& items, u64) const {
    f32 peak = total.peak, scaled = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) peak = fmaxf(peak, f32(items[i]));
    peak = fminf(peak, LARGEST);
#pragma unroll
    for (u32 i = 0; i < N; i++) scaled += quick_exp(f32(items[i]) - peak);
    return {peak, total.scaled * quick_exp(total.peak - peak) + scaled};
  }

  WARPKIT_FN ExpSum across_lanes(ExpSum total, u32 lanes) const {
    // As integers, the hardware can compare them.
    const auto rising = [](i32 bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; };
    const f32 peak = __int_as_float(rising(warp_reduce(rising(__float_as_int(total.peak)), Max{}, lanes)));
    return {peak, warp_reduce(__fmul_rn(total.scaled, quick_exp(total.peak - peak)), Sum{}, lanes)};
  }

  // The logarithm, or the sum itself for `normalize`.
  WARPKIT_FN void store(u64 segment, ExpSum total) const {
    if (a.result_bytes == sizeof(ExpSum)) {
      static_cast<ExpSum*>(a.results)[segment] = total;
    } else {
      Arithmetic<T, f32>{a}.store(segment, total.peak + logf(total.scaled));
    }
  }
};

// Turns a row's items into their results, which have the type of the items or are f32.
template <class T>
class Normalizer {
 public:
  WARPKIT_FN Normalizer(const FoldArguments& a, ExpSum sum) : a_(a), peak_(sum.peak) {
    const f32 scaled = sum.scaled > 0 && sum.scaled <= SumOfExps<T>::LARGEST ? sum.scaled : from_bits<f32>(~0u);
    scale_ = a.op == SOFTMAX_LOG ? logf(scaled) : __frcp_rn(scaled);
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

  const FoldArguments& a_;
  f32 peak_, scale_;
};

// Some lanes, a block or a cluster to a row, which waits in dynamic shared memory so that it is read only once.
template <class T>
WARPKIT_FN void softmax_rows(const FoldArguments& a) {
  constexpr u32 N = VECTOR_ITEMS<T>;
  __shared__ BlockStorage<ExpSum, DYNAMIC> storage;
  __shared__ ExpSum part;
  const Cluster cluster = Cluster::launched();
  const SumOfExps<T> fold{a};
  admit_next_kernel();
  await_previous_kernel();
  const Team team(a.plan);
  const auto load = items_of<SumOfExps<T>>(a);
  const u32 length = team.span.length, tail = length / N * N;
  const auto for_each_vector = [&](auto visit) {
    T* slot = dynamic_shared<T>() + threadIdx.x * N;
#pragma unroll 2
    for (u32 at = team.rank * N; at < tail; at += team.size * N, slot += blockDim.x * N)
      visit(slot, team.span.begin + at);
  };
  const auto for_each_single = [&](auto visit) {
#pragma unroll 1
    for (u32 at = tail + team.rank; at < length; at += team.size)
      visit(Array<T, 1>{load(team.span.begin + at)}, team.span.begin + at);
  };

  // Sum this block's part of the row.
  ExpSum sum = fold.identity();
  for_each_vector([&](T* slot, u64 at) { load.template stage<N>(slot, at); });
  for_each_single([&](auto items, u64 at) { sum = fold.absorb(sum, items, at); });
  await_copies();
  for_each_vector([&](T* slot, u64 at) { sum = fold.absorb(sum, load_aligned<N>(slot), at); });
  sum = combine_team(sum, fold, a.plan.lanes, storage);

  // Add the other blocks' parts.
  if (cluster.size > 1) {
    if (threadIdx.x == 0) part = sum;
    cluster.sync();
    sum = fold.across_lanes(lane_index() < cluster.size ? *cluster.peer(&part, lane_index()) : fold.identity(),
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
WARPKIT_FN void normalize(const FoldArguments& a) {
  constexpr u32 N = VECTOR_ITEMS<T>;
  __shared__ u64 segments[2];
  await_previous_kernel();
  const Packed packed(a.plan.shape);
  const u64 begin = u64(blockIdx.x) * NORMALIZE_TILE, end = min(begin + NORMALIZE_TILE, packed.length);
  if (begin >= end) return;
  packed.find_segments(begin, end - 1, segments);
  __syncthreads();

  // A vector at a time, or piece by piece if it spans segments.
  const auto load = items_of<SumOfExps<T>>(a);
  for (u64 first = begin + threadIdx.x * N; first < end; first += blockDim.x * N) {
    const u64 last = min(first + N, end);
    for (u64 at = first; at < last;) {
      const u64 segment = packed.segment_at(at, segments[0], segments[1]);
      const u64 stop = min(max(packed.start(segment + 1), at + 1), last), shift = packed.index(at) - at;
      const Normalizer<T> normalize(a, static_cast<const ExpSum*>(a.plan.partials)[segment]);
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
