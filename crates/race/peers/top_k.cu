// Buffers: items, values, indices. The parameter is k.
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT
#include <cub/device/device_batched_topk.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/argument>
#include <cuda/iterator>
#include <flashinfer/sampling.cuh>
#include <flashinfer/topk.cuh>

#include <flashinfer/fast_topk_clusters_exact.cuh>

#include "problem.cuh"

using namespace flashinfer::sampling;
namespace execution = cuda::execution;

// FlashInfer's row states come first in the scratch, and must stay as it leaves them.
constexpr size_t STATES = 1 << 20;

template <class T>
cudaError_t cub_rows(Problem& p) {
  const auto promises =
      execution::require(execution::determinism::gpu_to_gpu, execution::tie_break::prefer_smaller_index,
                         execution::output_ordering::unsorted);
  const auto rows = [](auto* first, i64 step) {
    return cuda::make_strided_iterator(cuda::make_counting_iterator(first), step);
  };
  const auto bounds = cuda::args::bounds<i64{1}, i64{1} << 21>();
  size_t bytes = p.scratch_bytes - STATES;
  return cub::DeviceBatchedTopK::MaxPairs(
      p.scratch + STATES, bytes, rows(p.at<const T>(0), p.length), rows(p.at<T>(1), p.parameter),
      cuda::make_constant_iterator(cuda::make_counting_iterator(0)), rows(p.at<int>(2), p.parameter),
      cuda::args::immediate{p.length, bounds}, cuda::args::immediate{p.parameter, bounds},
      cuda::args::immediate{p.rows}, cuda::std::execution::env{promises, cuda::stream_ref{p.stream}});
}

template <class T>
cudaError_t cub_whole(Problem& p) {
  const auto promises =
      execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
  size_t bytes = p.scratch_bytes - STATES;
  return cub::DeviceTopK::MaxPairs(p.scratch + STATES, bytes, p.at<T>(0), p.at<T>(1), cuda::counting_iterator<u32>(0),
                                   p.at<u32>(2), int(p.length), int(p.parameter),
                                   cuda::std::execution::env{cuda::stream_ref{p.stream}, promises});
}

// Unsorted, and free to break ties as it likes.
template <class T>
cudaError_t radix(Problem& p) {
  return TopKDispatch<T, int>(p.at<T>(0), p.at<int>(2), p.at<T>(1), p.rows, p.parameter, p.length,
                              reinterpret_cast<RadixRowState*>(p.scratch), false, false, TopKTieBreak::None, p.stream);
}

// FlashInfer picks this kernel only on Blackwell, but it is its fastest on Hopper too. The variant is the cluster
// size, plus 100 to let the kernel start before the last has ended.
template <class T>
cudaError_t clusters(Problem& p) {
  const int blocks = p.variant % 100, k = p.parameter, cached = (232448 / 2 - (k + 5 + 3 * 256 + 8) * 4 - 1024) / 16;
  launch_fast_topk_clusters_exact<T, int>(p.at<T>(0), p.at<int>(2), p.at<T>(1), p.length, nullptr,
                                          reinterpret_cast<int*>(p.scratch + STATES), p.length / blocks, p.rows,
                                          p.length, k, cached, blocks, p.variant > 100, k, p.stream);
  return cudaGetLastError();
}

PEER(cub_rows_f32, cub_rows<f32>)
PEER(cub_rows_bf16, cub_rows<bf16>)
PEER(cub_whole_f32, cub_whole<f32>)
PEER(cub_whole_bf16, cub_whole<bf16>)
PEER(radix_f32, radix<f32>)
PEER(radix_bf16, radix<bf16>)
PEER(clusters_f32, clusters<f32>)
PEER(clusters_bf16, clusters<bf16>)
