// How a buffer is cut into the segments that an algorithm treats separately. A whole buffer is one row.
#pragma once
#include <warpkit/detail/search.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SHAPE_ROWS = 0;         // Equal rows, `stride` items apart.
WARPKIT_MIRROR constexpr u32 SHAPE_SEGMENTS = 1;     // From each offset to the next.
WARPKIT_MIRROR constexpr u32 SHAPE_FIRST = 2;        // One segment, whose length is on the device.
WARPKIT_MIRROR constexpr u32 SHAPE_RAGGED_ROWS = 3;  // A part of each row, whose length and start are on the device.

struct Span {
  u64 begin;
  u64 length;

  WARPKIT_FN u64 end() const { return begin + length; }
};

// Reads from, or writes to, an array of u64 if `wide` and of u32 otherwise.
WARPKIT_FN u64 load_index(const void* indices, bool wide, u64 at) {
  return wide ? static_cast<const u64*>(indices)[at] : static_cast<const u32*>(indices)[at];
}

WARPKIT_FN void store_index(void* indices, bool wide, u64 at, u64 index) {
  if (wide) {
    static_cast<u64*>(indices)[at] = index;
  } else {
    static_cast<u32*>(indices)[at] = u32(index);
  }
}

// The part of each padded row that is a segment.
WARPKIT_MIRROR struct RaggedRows {
  const void* lengths;
  const void* starts;  // Or null: all are 0.
  u32 wide;            // Whether both have 64 bits.
  u32 is_signed;

  // Counts from the beginning of the padded row, and stays within its `columns`.
  WARPKIT_FN Span part(u64 row, u64 columns) const {
    const u64 start = starts ? min(load(starts, row), columns) : 0;
    return {start, min(load(lengths, row), columns - start)};
  }

  // A negative number counts as 0.
  WARPKIT_FN u64 load(const void* numbers, u64 row) const {
    const u64 number = load_index(numbers, wide, row);
    return is_signed && number >> (wide ? 63 : 31) ? 0 : number;
  }
};

WARPKIT_MIRROR struct Shape {
  // The offsets of SHAPE_SEGMENTS, or the count of SHAPE_FIRST. Ragged rows have none, unless the host has asked for
  // the offsets that they would have without their padding (scan/row_offsets.cuh).
  const void* bounds;
  u64 count;    // Segments.
  u64 longest;  // A row's columns, or else the buffer's length.
  u64 stride;
  u32 kind;
  u32 wide;  // Whether the bounds are u64.
  RaggedRows ragged;

  // Whether padding may lie between one segment and the next.
  WARPKIT_FN bool has_gaps() const { return stride > longest || kind == SHAPE_RAGGED_ROWS; }

  // Offset i, or the count, clamped to the buffer. Bad offsets may fall, and then segments overlap.
  WARPKIT_FN u64 bound(u64 i) const { return min(load_index(bounds, wide, i), longest); }

  WARPKIT_FN Span segment(u64 i) const {
    if (kind == SHAPE_ROWS) return {i * stride, longest};
    if (kind == SHAPE_FIRST) return {0, bound(0)};
    if (kind == SHAPE_RAGGED_ROWS) {
      const Span part = ragged.part(i, longest);
      return {i * stride + part.begin, part.length};
    }
    const u64 begin = bound(i), end = bound(i + 1);
    return {begin, end > begin ? end - begin : 0};
  }

  // The last of the SHAPE_SEGMENTS that begins at or before `item`, or else the first.
  WARPKIT_FN u64 segment_at(u64 item) const {
    return partition_point<u64>(1, count, [&](u64 i) { return bound(i) <= item; }) - 1;
  }
};

}  // namespace warpkit::detail
