// Which segment each position of a local sort is in.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

template <u32 TILE>
struct SegmentMap {
  // For each 32 positions: which begin a segment, where the first one's segment begins, and where the last one's ends.
  u32 heads[TILE / WARP_SIZE];
  u16 begins[TILE / WARP_SIZE], ends[TILE / WARP_SIZE];

  WARPKIT_FN void add(u32 begin, u32 end) {
    atomicOr(heads + begin / WARP_SIZE, 1u << begin % WARP_SIZE);
    for (u32 word = div_ceil(begin, WARP_SIZE); word * WARP_SIZE < end; word++) begins[word] = begin;
    for (u32 word = begin / WARP_SIZE; word < end / WARP_SIZE; word++) ends[word] = end;
  }

  WARPKIT_FN u32 begin_of(u32 position) const {
    const u32 word = position / WARP_SIZE, earlier = heads[word] << (WARP_SIZE - 1 - position % WARP_SIZE);
    return earlier ? position - __clz(earlier) : begins[word];
  }

  WARPKIT_FN u32 end_of(u32 position, u32 size) const {
    const u32 word = position / WARP_SIZE, later = heads[word] >> 1 >> position % WARP_SIZE;
    return later ? position + __ffs(later) : word < size / WARP_SIZE ? ends[word] : size;
  }
};

}  // namespace warpkit::detail
