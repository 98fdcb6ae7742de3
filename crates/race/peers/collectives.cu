// Warp and block collectives inside a kernel: ours in variants 0 and 1, and CUB's in 2 and 3. The odd ones rake.
// Buffers: an item for each thread, and a result. `rows` is blocks, and the parameter is rounds.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <warpkit/block/raking.cuh>
#include <warpkit/block/scan.cuh>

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

// Two storages take turns, so that no barrier is needed between rounds.
template <class T, class Collective>
__global__ __launch_bounds__(THREADS) void repeat(const T* items, T* results, int rounds) {
  __shared__ Collective even, odd;
  const T item = items[blockIdx.x * THREADS + threadIdx.x];
  T x = 0;
  for (int round = 0; round < rounds; round += 2) x = odd(even(x + item) + item);
  results[blockIdx.x * THREADS + threadIdx.x] = x;
}

template <template <class, int> class Collective, class T>
cudaError_t run(Problem& p) {
  const auto kernel = p.variant == 0   ? repeat<T, Collective<T, 0>>
                      : p.variant == 1 ? repeat<T, Collective<T, 1>>
                      : p.variant == 2 ? repeat<T, Collective<T, 2>>
                                       : repeat<T, Collective<T, 3>>;
  kernel<<<p.rows, THREADS, 0, p.stream>>>(p.at<T>(0), p.at<T>(1), p.parameter);
  return cudaGetLastError();
}

PEER(warp_reduce_f32, run<WarpReduce, f32>)
PEER(warp_reduce_u32, run<WarpReduce, u32>)
PEER(warp_scan_f32, run<WarpScan, f32>)
PEER(warp_scan_u32, run<WarpScan, u32>)
PEER(block_reduce_f32, run<BlockReduce, f32>)
PEER(block_reduce_u32, run<BlockReduce, u32>)
PEER(block_scan_f32, run<BlockScan, f32>)
PEER(block_scan_u32, run<BlockScan, u32>)
