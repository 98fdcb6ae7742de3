// Lists the long segments of a shape whose offsets are on the device, and cuts the longest into parts.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 PART_LIST_THREADS = 256;

WARPKIT_MIRROR struct SegmentPart {
  u64 segment;
  u32 part;
  u32 parts;  // 0 in an entry that is not used.
};

// These are zeros between launches.
WARPKIT_MIRROR struct PartCounters {
  u64 split;
  u64 whole;
  u32 blocks;
};

// The list has room for `most_split` parts of segments that are cut, and then `most_whole` segments that are not. Only
// overlapping segments can need more.
WARPKIT_MIRROR struct ListPartsArguments {
  Shape shape;
  SegmentPart* list;  // Zeros between calls: whoever reads an entry clears it.
  PartCounters* counters;
  u64 most_split;
  u64 most_whole;
  u32 shortest;     // Shorter segments are not listed.
  u32 part_length;  // The most items in a part.
};

WARPKIT_FN void list_segment(const ListPartsArguments& a, u64 segment) {
  const u32 length = a.shape.segment(segment).length, parts = div_ceil(length, a.part_length);
  if (length < a.shortest) return;
  if (parts > 1) {
    const u64 first = atomicAdd(&a.counters->split, parts);
    if (first + parts <= a.most_split) {
      for (u32 part = 0; part < parts; part++) a.list[first + part] = {segment, part, parts};
      return;
    }
  }
  const u64 at = atomicAdd(&a.counters->whole, 1);
  if (at < a.most_whole) a.list[a.most_split + at] = {segment, 0, 1};
}

WARPKIT_FN void list_parts(const ListPartsArguments& a) {
  pdl_wait();
  pdl_launch_dependents();
  for (u64 segment = blockIdx.x * PART_LIST_THREADS + threadIdx.x; segment < a.shape.count;
       segment += gridDim.x * PART_LIST_THREADS)
    list_segment(a, segment);
  if (is_last_block(&a.counters->blocks, gridDim.x) && threadIdx.x == 0) a.counters->split = a.counters->whole = 0;
}

// This block's entry of the list. The whole block calls it.
WARPKIT_FN SegmentPart take_listed_part(SegmentPart* list) {
  const SegmentPart entry = list[blockIdx.x];
  if (__syncthreads_or(entry.parts) && threadIdx.x == 0) list[blockIdx.x] = {};
  return entry;
}

}  // namespace warpkit::detail
