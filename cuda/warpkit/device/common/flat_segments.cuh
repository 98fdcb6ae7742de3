// A shape's segments laid end to end, so that work can be split by items whatever the segments' lengths.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

// An item's position counts only the items that segments cover; its index counts the whole buffer, gaps included. Bad
// offsets give positions that are still within `length`. Ragged rows must have been given their offsets.
struct FlatSegments {
  const Shape& shape;
  u64 origin;  // The index of position 0, if there are no gaps.
  u64 length;

  WARPKIT_FN explicit FlatSegments(const Shape& shape) : shape(shape), origin(0), length(shape.count * shape.longest) {
    if (shape.kind == SHAPE_ROWS) return;
    if (shape.kind == SHAPE_RAGGED_ROWS) {
      length = static_cast<const u64*>(shape.bounds)[shape.count];
      return;
    }
    if (has_offsets()) origin = shape.bound(0);
    length = max(shape.bound(has_offsets() ? shape.count : 0), origin) - origin;
  }

  WARPKIT_FN bool has_offsets() const { return shape.kind == SHAPE_SEGMENTS || shape.kind == SHAPE_RAGGED_ROWS; }

  // The indices of the items that lie together in memory from `position` on, which is in one of segments `low` to
  // `high`. Only ragged rows need those two.
  WARPKIT_FN Span contiguous_from(u64 position, u64 low, u64 high) const {
    if (!shape.has_gaps()) return {origin + position, length - position};
    if (shape.kind == SHAPE_RAGGED_ROWS) {
      const u64* const starts = static_cast<const u64*>(shape.bounds);
      const u64 row = partition_point(low + 1, high + 1, [&](u64 i) { return starts[i] <= position; }) - 1;
      const u64 column = shape.ragged.part(row, shape.longest).begin + (position - starts[row]);
      return {row * shape.stride + column, starts[row + 1] - position};
    }
    const u64 row = position / shape.longest, column = position - row * shape.longest;
    return {row * shape.stride + column, shape.longest - column};
  }

  WARPKIT_FN u64 index(u64 position, u64 low, u64 high) const { return contiguous_from(position, low, high).begin; }

  // The position that an offset points to.
  WARPKIT_FN u64 position(u64 offset) const { return min(max(offset, origin) - origin, length); }

  // Where a segment starts, and the one before it ends.
  WARPKIT_FN u64 start(u64 segment) const {
    return has_offsets() ? position(load_index(shape.bounds, shape.wide, segment))
                         : min(segment * shape.longest, length);
  }

  // Shares `count` segments from `first` among the block's threads, and calls `visit(segment, start, end)` for each.
  template <class Visit>
  WARPKIT_FN void for_each_segment(u64 first, u32 count, Visit visit) const {
    const auto bounds = [&](u32 i) -> Array<u64, 2> {
      const u64 segment = first + i;
      if (!has_offsets()) return {origin + start(segment), origin + start(segment + 1)};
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

  // The same among all segments, by a whole warp. For segments with offsets, `position` may also count `gap` extra
  // places after each segment.
  WARPKIT_FN u64 warp_segment_at(u64 position, u32 gap = 0) const {
    if (!has_offsets()) return position / shape.longest;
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
