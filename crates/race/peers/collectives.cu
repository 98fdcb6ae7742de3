// Warp and block collectives inside a kernel: ours in variants 0 and 1, and CUB's in 2 and 3. Where there are two
// algorithms, the odd variants have the second: for a block's reductions and scans, raking.
// Buffers: an item for each thread, and a result. `rows` is blocks, and the parameter is rounds.
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_run_length_decode.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <warpkit/block/adjacent.cuh>
#include <warpkit/block/histogram.cuh>
#include <warpkit/block/radix_sort.cuh>
#include <warpkit/block/raking.cuh>
#include <warpkit/block/run_length_decode.cuh>
#include <warpkit/block/scan.cuh>
#include <warpkit/warp/segmented.cuh>

#include "problem.cuh"

constexpr int THREADS = 256;

template <class T, int VARIANT>
using Storage =
    warpkit::detail::Conditional<VARIANT == 1, warpkit::RakingStorage<T, THREADS>, warpkit::BlockStorage<T, THREADS>>;

// Each of these gives every thread a result, as a normalisation needs. CUB's reductions leave that to the caller.
template <class T, int VARIANT>
struct WarpReduce {
  typename cub::WarpReduce<T>::TempStorage theirs[THREADS / 32];

  __device__ T operator()(T x) {
    if (VARIANT < 2) return warpkit::warp_reduce(x, warpkit::Sum{});
    return __shfl_sync(~0u, cub::WarpReduce<T>(theirs[threadIdx.x / 32]).Sum(x), 0);
  }
};

template <class T, int VARIANT>
struct WarpScan {
  typename cub::WarpScan<T>::TempStorage theirs[THREADS / 32];

  __device__ T operator()(T x) {
    if (VARIANT < 2) return warpkit::warp_inclusive_scan(x, warpkit::Sum{});
    cub::WarpScan<T>(theirs[threadIdx.x / 32]).InclusiveSum(x, x);
    return x;
  }
};

template <class T, int VARIANT>
struct BlockReduce {
  using Cub = cub::BlockReduce<T, THREADS, VARIANT == 2 ? cub::BLOCK_REDUCE_WARP_REDUCTIONS : cub::BLOCK_REDUCE_RAKING>;
  typename Cub::TempStorage theirs;
  Storage<T, VARIANT> ours;
  T total;

  __device__ T operator()(T x) {
    if (VARIANT < 2) return warpkit::block_reduce<THREADS>(x, warpkit::Sum{}, ours);
    x = Cub(theirs).Sum(x);
    if (threadIdx.x == 0) total = x;
    __syncthreads();
    return total;
  }
};

template <class T, int VARIANT>
struct BlockScan {
  using Cub = cub::BlockScan<T, THREADS, VARIANT == 2 ? cub::BLOCK_SCAN_WARP_SCANS : cub::BLOCK_SCAN_RAKING>;
  typename Cub::TempStorage theirs;
  Storage<T, VARIANT> ours;

  __device__ T operator()(T x) {
    if (VARIANT < 2) return warpkit::block_inclusive_scan<THREADS>(x, warpkit::Sum{}, ours);
    Cub(theirs).InclusiveSum(x, x);
    return x;
  }
};

// A random word for each thread and each `x`.
__device__ u32 noise(u32 x) {
  x = (x + threadIdx.x) * 0x9e3779b1;
  return (x ^ x >> 15) * 0x85ebca6b;
}

// About one lane in eight starts a segment.
template <class T, int VARIANT>
struct SegmentedReduce {
  typename cub::WarpReduce<T>::TempStorage theirs[THREADS / 32];

  __device__ T operator()(T x) {
    const bool is_head = threadIdx.x % 32 == 0 || noise(x) >> 29 == 0;
    if (VARIANT < 2) return warpkit::warp_segmented_reduce(x, warpkit::Sum{}, is_head);
    const int head = 31 - __clz(__ballot_sync(~0u, is_head) & ((2u << threadIdx.x % 32) - 1));
    return __shfl_sync(~0u, cub::WarpReduce<T>(theirs[threadIdx.x / 32]).HeadSegmentedSum(x, is_head), head);
  }
};

// CUB has no segmented scan by flags, so it scans pairs of a flag and a value, as its own scan by key does.
template <class T, int VARIANT>
struct SegmentedScan {
  using Pair = cub::KeyValuePair<u32, T>;
  typename cub::WarpScan<Pair>::TempStorage theirs[THREADS / 32];

  __device__ T operator()(T x) {
    const bool is_head = noise(x) >> 29 == 0;
    if (VARIANT < 2) return warpkit::warp_segmented_inclusive_scan(x, warpkit::Sum{}, is_head);
    Pair pair(is_head, x);
    const auto add = [](Pair a, Pair b) { return Pair(a.key | b.key, b.key ? b.value : a.value + b.value); };
    cub::WarpScan<Pair>(theirs[threadIdx.x / 32]).InclusiveScan(pair, pair, add);
    return pair.value;
  }
};

// The rest work on a tile of N items for each thread, which is made from `x`, and return a digest of their results.
template <u32 N>
__device__ warpkit::Array<u32, N> random_items(u32 x, u32 bits) {
  warpkit::Array<u32, N> items;
  x = noise(x);
  for (u32 i = 0; i < N; i++) items[i] = x * (0x9e3779b1 * (2 * i + 1)) >> (32 - bits);
  return items;
}

template <class T, u32 N>
__device__ u32 digest(const warpkit::Array<T, N>& items) {
  u32 sum = 0;
  for (u32 i = 0; i < N; i++) sum = 3 * sum + items[i];
  return sum;
}

template <u32 N, int VARIANT>
struct RadixSortPairs {
  using Cub = cub::BlockRadixSort<u32, THREADS, N, u32, VARIANT == 2 ? 4 : 5>;
  warpkit::detail::Conditional<(VARIANT < 2), warpkit::RadixSortStorage<u32, THREADS, N>, typename Cub::TempStorage>
      storage;

  __device__ u32 operator()(u32 x) {
    auto keys = random_items<N>(x, 32), values = random_items<N>(x, 16);
    if constexpr (VARIANT < 2) {
      warpkit::block_radix_sort_pairs(keys, values, THREADS * N, storage);
    } else {
      Cub(storage).Sort(keys.items, values.items);
    }
    return digest(keys) + digest(values);
  }
};

template <class, int VARIANT>
using RadixSort4 = RadixSortPairs<4, VARIANT>;
template <class, int VARIANT>
using RadixSort16 = RadixSortPairs<16, VARIANT>;

template <u32 BITS, int VARIANT>
struct Histogram {
  static constexpr u32 N = 8, BINS = 1 << BITS;
  using Cub =
      cub::BlockHistogram<u32, THREADS, N, BINS, VARIANT == 2 ? cub::BLOCK_HISTO_ATOMIC : cub::BLOCK_HISTO_SORT>;
  typename Cub::TempStorage theirs;
  u32 counts[BINS];

  __device__ u32 operator()(u32 x) {
    auto items = random_items<N>(x, BITS);
    if (VARIANT < 2) {
      warpkit::block_histogram<THREADS>(items, THREADS * N, counts, BINS);
    } else {
      Cub(theirs).Histogram(items.items, counts);
      __syncthreads();
    }
    return counts[threadIdx.x % BINS];
  }
};

template <class, int VARIANT>
using Histogram8 = Histogram<3, VARIANT>;
template <class, int VARIANT>
using Histogram256 = Histogram<8, VARIANT>;

template <class T, int VARIANT>
struct HeadFlags {
  typename cub::BlockDiscontinuity<T, THREADS>::TempStorage theirs;
  warpkit::BlockStorage<T, THREADS> ours;

  __device__ u32 operator()(u32 x) {
    auto items = random_items<8>(x, 2);
    if (VARIANT < 2) return digest(warpkit::block_head_flags(items, THREADS * 8, ours));
    warpkit::Array<bool, 8> heads;
    cub::BlockDiscontinuity<T, THREADS>(theirs).FlagHeads(heads.items, items.items, cuda::std::not_equal_to<>{});
    return digest(heads);
  }
};

template <class T, int VARIANT>
struct AdjacentDifference {
  typename cub::BlockAdjacentDifference<T, THREADS>::TempStorage theirs;
  warpkit::BlockStorage<T, THREADS> ours;

  __device__ u32 operator()(u32 x) {
    auto items = random_items<8>(x, 20);
    if (VARIANT < 2) {
      warpkit::block_adjacent_difference(items, THREADS * 8, ours);
    } else {
      cub::BlockAdjacentDifference<T, THREADS>(theirs).SubtractLeft(items.items, items.items, cuda::std::minus<>{});
    }
    return digest(items);
  }
};

// Runs of 1 to 2^BITS items. CUB takes no empty ones.
template <u32 BITS, int VARIANT>
struct RunLengthDecode {
  static constexpr u32 RUNS = 2, N = 8;
  using Cub = cub::BlockRunLengthDecode<u32, THREADS, RUNS, N>;
  typename Cub::TempStorage theirs;
  warpkit::RunLengthStorage<u32, THREADS, RUNS> ours;

  __device__ u32 operator()(u32 x) {
    auto values = random_items<RUNS>(x, 32), lengths = random_items<RUNS>(x, BITS);
    for (u32& length : lengths.items) length++;
    u32 total, sum = 0;
    const auto add = [&](u32 first, auto item) {
      for (u32 i = 0; i < N; i++) sum += first + threadIdx.x * N + i < total ? item(i) : 0;
    };
    if (VARIANT < 2) {
      total = warpkit::block_store_runs(values, lengths, ours);
      for (u32 first = 0; first < total; first += THREADS * N) {
        const auto items = warpkit::block_run_length_decode<N>(first, ours);
        add(first, [&](u32 i) { return items[i].value ^ items[i].index; });
      }
    } else {
      Cub runs(theirs, values.items, lengths.items, total);
      for (u32 first = 0; first < total; first += THREADS * N) {
        u32 items[N], indices[N];
        runs.RunLengthDecode(items, indices, first);
        add(first, [&](u32 i) { return items[i] ^ indices[i]; });
      }
    }
    return sum;
  }
};

template <class, int VARIANT>
using RunLengthDecode4 = RunLengthDecode<2, VARIANT>;
template <class, int VARIANT>
using RunLengthDecode32 = RunLengthDecode<5, VARIANT>;

// Two storages take turns, so that no barrier is needed between rounds.
template <class T, class Collective>
__global__ __launch_bounds__(THREADS) void repeat(const T* items, T* results, int rounds) {
  extern __shared__ uint4 shared[];
  Collective &even = reinterpret_cast<Collective*>(shared)[0], &odd = reinterpret_cast<Collective*>(shared)[1];
  const T item = items[blockIdx.x * THREADS + threadIdx.x];
  T x = 0;
  for (int round = 0; round < rounds; round += 2) x = odd(even(x + item) + item);
  results[blockIdx.x * THREADS + threadIdx.x] = x;
}

template <class T, class Collective>
cudaError_t launch(Problem& p) {
  cudaFuncSetAttribute(repeat<T, Collective>, cudaFuncAttributeMaxDynamicSharedMemorySize, 2 * sizeof(Collective));
  repeat<T, Collective><<<p.rows, THREADS, 2 * sizeof(Collective), p.stream>>>(p.at<T>(0), p.at<T>(1), p.parameter);
  return cudaGetLastError();
}

template <template <class, int> class Collective, class T>
cudaError_t run(Problem& p) {
  return p.variant == 0   ? launch<T, Collective<T, 0>>(p)
         : p.variant == 1 ? launch<T, Collective<T, 1>>(p)
         : p.variant == 2 ? launch<T, Collective<T, 2>>(p)
                          : launch<T, Collective<T, 3>>(p);
}

PEER(warp_reduce_f32, run<WarpReduce, f32>)
PEER(warp_reduce_u32, run<WarpReduce, u32>)
PEER(warp_scan_f32, run<WarpScan, f32>)
PEER(warp_scan_u32, run<WarpScan, u32>)
PEER(block_reduce_f32, run<BlockReduce, f32>)
PEER(block_reduce_u32, run<BlockReduce, u32>)
PEER(block_scan_f32, run<BlockScan, f32>)
PEER(block_scan_u32, run<BlockScan, u32>)
PEER(warp_segmented_reduce_u32, run<SegmentedReduce, u32>)
PEER(warp_segmented_scan_u32, run<SegmentedScan, u32>)
PEER(block_radix_sort_pairs_4_items_u32, run<RadixSort4, u32>)
PEER(block_radix_sort_pairs_16_items_u32, run<RadixSort16, u32>)
PEER(block_histogram_8_bins_u32, run<Histogram8, u32>)
PEER(block_histogram_256_bins_u32, run<Histogram256, u32>)
PEER(block_head_flags_u32, run<HeadFlags, u32>)
PEER(block_adjacent_difference_u32, run<AdjacentDifference, u32>)
PEER(block_decode_short_runs_u32, run<RunLengthDecode4, u32>)
PEER(block_decode_long_runs_u32, run<RunLengthDecode32, u32>)
