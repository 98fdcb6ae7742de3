// A shape's segments laid end to end, so that work can be split by items whatever the segments' lengths.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

// An item's position counts only the items that segments cover; its index counts the whole buffer, gaps included. Bad
// offsets give positions that are still within `length`.
struct FlatSegments {
  const Shape& shape;
  u64 origin;  // The index of position 0.
  u64 length;

  WARPKIT_FN explicit FlatSegments(const Shape& shape) : shape(shape), origin(0), length(shape.count * shape.longest) {
    if (shape.kind == SHAPE_ROWS) return;
    if (is_ragged()) origin = shape.bound(0);
    length = max(shape.bound(is_ragged() ? shape.count : 0), origin) - origin;
  }

  WARPKIT_FN bool is_ragged() const { return shape.kind == SHAPE_SEGMENTS; }
  WARPKIT_FN bool has_gaps() const { return shape.stride > shape.longest; }

  WARPKIT_FN u64 index(u64 position) const {
    return has_gaps() ? position + position / shape.longest * (shape.stride - shape.longest) : origin + position;
  }

  // The position that an offset points to.
  WARPKIT_FN u64 position(u64 offset) const { return min(max(offset, origin) - origin, length); }

  // Where a segment starts, and the one before it ends.
  WARPKIT_FN u64 start(u64 segment) const {
    return is_ragged() ? position(load_index(shape.bounds, shape.wide, segment)) : min(segment * shape.longest, length);
  }

  // Shares `count` segments from `first` among the block's threads, and calls `visit(segment, start, end)` for each.
  template <class Visit>
  WARPKIT_FN void for_each_segment(u64 first, u32 count, Visit visit) const {
    const auto bounds = [&](u32 i) -> Array<u64, 2> {
      const u64 segment = first + i;
      if (!is_ragged()) return {origin + start(segment), origin + start(segment + 1)};
      return {load_index(shape.bounds, shape.wide, segment), load_index(shape.bounds, shape.wide, segment + 1)};
    };
    if (threadIdx.x >= count) return;
    // Each iteration's offsets are loaded during the one before.
    Array<u64, 2> next = bounds(threadIdx.x);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
      const Array<u64, 2> now = next;
      if (i + blockDim.x < count) next = bounds(i + blockDim.x);
      visit(first + i, min(now[0] - origin, length), min(now[1] - origin, length));
    }
  }

  // The segment that holds `position`, given that it is one of `low` to `high`.
  WARPKIT_FN u64 segment_at(u64 position, u64 low, u64 high) const {
    return partition_point(low + 1, high + 1, [&](u64 i) { return start(i) <= position; }) - 1;
  }

  // The same among all segments, by a whole warp. For ragged segments, `position` may also count `gap` extra places
  // after each segment.
  WARPKIT_FN u64 warp_segment_at(u64 position, u32 gap = 0) const {
    if (!is_ragged()) return position / shape.longest;
    return warp_partition_point(1, shape.count, [&](u64 i) { return start(i) + i * gap <= position; }) - 1;
  }

  // Puts the segments that hold positions `first` and `last` in shared memory. The block has at least two warps, and a
  // barrier must follow.
  WARPKIT_FN void find_segments(u64 first, u64 last, u64 (&found)[2]) const {
    if (warp_index() >= 2) return;
    const u64 segment = shape.count == 1 ? 0 : warp_segment_at(warp_index() ? last : first);
    if (lane_index() == 0) found[warp_index()] = segment;
  }
};

}  // namespace warpkit::detail
