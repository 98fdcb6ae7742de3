// Merges, comparison sorts and searches of u32.
#include <cub/device/device_find.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>

#include "problem.cuh"

constexpr cuda::std::less<> LESS;

// Buffers: the two runs end to end, the merged keys, and the same for values. The parameter is the first run's length.
cudaError_t merge_keys(Problem& p) {
  return cub::DeviceMerge::MergeKeys(p.scratch, p.scratch_bytes, p.at<u32>(0), p.parameter, p.at<u32>(0) + p.parameter,
                                     p.length - p.parameter, p.at<u32>(1), LESS, p.stream);
}

cudaError_t merge_pairs(Problem& p) {
  return cub::DeviceMerge::MergePairs(p.scratch, p.scratch_bytes, p.at<u32>(0), p.at<u32>(2), p.parameter,
                                      p.at<u32>(0) + p.parameter, p.at<u32>(2) + p.parameter, p.length - p.parameter,
                                      p.at<u32>(1), p.at<u32>(3), LESS, p.stream);
}

// Buffers: items, results. It copies the items and sorts the copy in place, as warpkit has to.
cudaError_t merge_sort(Problem& p) {
  cudaMemcpyAsync(p.at<u32>(1), p.at<u32>(0), p.length * sizeof(u32), cudaMemcpyDeviceToDevice, p.stream);
  return cub::DeviceMergeSort::StableSortKeys(p.scratch, p.scratch_bytes, p.at<u32>(1), int(p.length), LESS, p.stream);
}

// Buffers: sorted items, queries, bounds. The parameter counts the queries, and variant 1 is told that they are sorted.
cudaError_t lower_bound(Problem& p) {
  if (p.variant == 1) {
    return cub::DeviceFind::LowerBoundSortedValues(p.scratch, p.scratch_bytes, p.at<u32>(0), int(p.length),
                                                   p.at<u32>(1), int(p.parameter), p.at<u32>(2), LESS, p.stream);
  }
  return cub::DeviceFind::LowerBound(p.scratch, p.scratch_bytes, p.at<u32>(0), int(p.length), p.at<u32>(1),
                                     int(p.parameter), p.at<u32>(2), LESS, p.stream);
}

PEER(keys_u32, merge_keys)
PEER(pairs_u32, merge_pairs)
PEER(sort_u32, merge_sort)
PEER(lower_bound_u32, lower_bound)
