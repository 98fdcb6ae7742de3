// Buffers: keys, sorted keys, values, sorted values, offsets. The parameter is the number of bits that count.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "problem.cuh"

template <class K>
cudaError_t keys(Problem& p) {
  return cub::DeviceRadixSort::SortKeys(p.scratch, p.scratch_bytes, p.at<K>(0), p.at<K>(1), int(p.length), 0,
                                        p.parameter, p.stream);
}

template <class K>
cudaError_t pairs(Problem& p) {
  return cub::DeviceRadixSort::SortPairs(p.scratch, p.scratch_bytes, p.at<K>(0), p.at<K>(1), p.at<u32>(2), p.at<u32>(3),
                                         int(p.length), 0, p.parameter, p.stream);
}

// In these two, `length` counts the items of all the segments.
cudaError_t radix_segments(Problem& p) {
  return cub::DeviceSegmentedRadixSort::SortPairs(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1), p.at<u32>(2),
                                                  p.at<u32>(3), p.length, p.rows, p.at<int>(4), p.at<int>(4) + 1, 0, 32,
                                                  p.stream);
}

cudaError_t sized_segments(Problem& p) {
  return cub::DeviceSegmentedSort::StableSortPairs(p.scratch, p.scratch_bytes, p.at<f32>(0), p.at<f32>(1), p.at<u32>(2),
                                                   p.at<u32>(3), p.length, p.rows, p.at<int>(4), p.at<int>(4) + 1,
                                                   p.stream);
}

PEER(keys_u32, keys<u32>)
PEER(keys_u64, keys<u64>)
PEER(keys_f32, keys<f32>)
PEER(keys_f64, keys<f64>)
PEER(pairs_u32, pairs<u32>)
PEER(pairs_u64, pairs<u64>)
PEER(pairs_f32, pairs<f32>)
PEER(pairs_bf16, pairs<bf16>)
PEER(radix_segments_f32, radix_segments)
PEER(sized_segments_f32, sized_segments)
