// Buffers: items, results, and for segments their offsets. `rows` counts the segments.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_scan.cuh>

#include "problem.cuh"

cudaError_t sum(Problem& p) {
  return cub::DeviceReduce::Sum(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1), int(p.length), p.stream);
}

// The results are the index, and the value after it.
cudaError_t argmax(Problem& p) {
  return cub::DeviceReduce::ArgMax(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1) + 1, p.at<u32>(1), p.length,
                                   p.stream);
}

template <class T>
cudaError_t scan(Problem& p) {
  return cub::DeviceScan::InclusiveSum(p.scratch, p.scratch_bytes, p.at<T>(0), p.at<T>(1), int(p.length), p.stream);
}

cudaError_t segmented_sum(Problem& p) {
  return cub::DeviceSegmentedReduce::Sum(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1), p.rows, p.at<int>(2),
                                         p.at<int>(2) + 1, p.stream);
}

cudaError_t segmented_scan(Problem& p) {
  return cub::DeviceSegmentedScan::InclusiveSegmentedSum(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1),
                                                         p.at<int>(2), p.at<int>(2) + 1, p.rows, p.stream);
}

cudaError_t row_sum(Problem& p) {
  return cub::DeviceSegmentedReduce::Sum(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1), p.rows, int(p.length),
                                         p.stream);
}

// The results are pairs of index and value.
cudaError_t row_argmax(Problem& p) {
  return cub::DeviceSegmentedReduce::ArgMax(p.scratch, p.scratch_bytes, p.at<f32>(0),
                                            p.at<cuda::std::pair<int, f32>>(1), p.rows, int(p.length), p.stream);
}

PEER(sum_f32, sum)
PEER(argmax_f32, argmax)
PEER(scan_f32, scan<f32>)
PEER(scan_u32, scan<u32>)
PEER(scan_u64, scan<u64>)
PEER(segmented_sum_f32, segmented_sum)
PEER(segmented_scan_f32, segmented_scan)
PEER(row_sum_f32, row_sum)
PEER(row_argmax_f32, row_argmax)
