// Buffers: items or keys, flags or values, results, totals, the count. A histogram's parameter is its number of bins.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_select.cuh>

#include "problem.cuh"

cudaError_t flagged(Problem& p) {
  return cub::DeviceSelect::Flagged(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<u8>(1), p.at<f32>(2), p.at<u32>(4),
                                    p.length, p.stream);
}

cudaError_t run_length(Problem& p) {
  return cub::DeviceRunLengthEncode::Encode(p.scratch, p.scratch_bytes, p.at<u32>(0), p.at<u32>(2), p.at<u32>(3),
                                            p.at<u32>(4), int(p.length), p.stream);
}

cudaError_t sum_by_key(Problem& p) {
  return cub::DeviceReduce::ReduceByKey(p.scratch, p.scratch_bytes, p.at<u32>(0), p.at<u32>(2), p.at<f32>(1),
                                        p.at<f32>(3), p.at<u32>(4), cuda::std::plus<>{}, int(p.length), p.stream);
}

cudaError_t histogram(Problem& p) {
  return cub::DeviceHistogram::HistogramEven(p.scratch, p.scratch_bytes, p.at<u32>(0), p.at<u32>(2),
                                             int(p.parameter + 1), 0u, u32(p.parameter), int(p.length), p.stream);
}

PEER(select_f32, flagged)
PEER(run_length_u32, run_length)
PEER(sum_by_key_u32_f32, sum_by_key)
PEER(histogram_u32, histogram)
