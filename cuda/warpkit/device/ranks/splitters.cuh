// Exact splitters for a sort across ranks: the key at the start of each rank's share of the sorted array.
//
// Each rank's own keys are sorted already. A block finds one splitter, a byte at each launch, from the highest:
//   1. The bytes so far have 256 continuations. For each, a thread counts this rank's keys below it, by binary search.
//   2. Between launches, the counts are summed over the ranks.
//   3. The next byte is the last one that has no more keys below it than precede the share.
// The last launch gives the bounds of this rank's keys that equal the splitter.
#pragma once
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/search.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SPLITTER_BITS = 8;

WARPKIT_MIRROR struct SplitterArguments {
  KeyOrder order;
  u64 key_mask;
  const void* keys;
  u64 length;
  u64 whole_length;
  u64* splitters;  // Their bits so far.
  u64* counts;     // [splitters][threads]
  u64* bounds;     // [splitters][lower, upper]
  u32 known_bits;  // Once this launch has used the counts.
};

template <class K>
WARPKIT_FN void find_splitters(const SplitterArguments& a) {
  const u32 unknown_bits = 8 * sizeof(K) - a.known_bits;
  u64& count = a.counts[blockIdx.x * blockDim.x + threadIdx.x];
  u64 splitter = 0;
  if (a.known_bits > 0) {
    splitter = a.splitters[blockIdx.x];
    const u32 fitting = __syncthreads_count(count <= a.whole_length * blockIdx.x / gridDim.x);
    splitter |= u64(max(fitting, 1u) - 1) << unknown_bits;
  }
  if (threadIdx.x == 0) a.splitters[blockIdx.x] = splitter;

  const auto count_keys = [&](auto is_counted) {
    const K* const keys = static_cast<const K*>(a.keys);
    return partition_point<u64>(0, a.length, [&](u64 i) { return is_counted(a.order.key(keys[i]) & a.key_mask); });
  };
  if (unknown_bits > 0) {
    count = count_keys([&](u64 key) { return key < (splitter | u64(threadIdx.x) << (unknown_bits - SPLITTER_BITS)); });
  } else if (threadIdx.x < 2) {
    a.bounds[2 * blockIdx.x + threadIdx.x] =
        count_keys([&](u64 key) { return key < splitter || (threadIdx.x && key == splitter); });
  }
}

}  // namespace warpkit::detail
