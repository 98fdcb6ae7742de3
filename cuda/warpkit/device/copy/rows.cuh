// Copies padded rows to a buffer without the padding, or back.
#pragma once
#include <warpkit/device/common/flat_segments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct CopyRowsArguments {
  Shape shape;  // Of the padded rows.
  const void* from;
  void* to;
  u32 item_words;
  u32 word_bytes;
  u64 packs;  // Whether `from` has the padding.
};

// A thread to each word of each column.
WARPKIT_FN void copy_rows(const CopyRowsArguments& a) {
  const u32 row_words = a.shape.longest * a.item_words;
  const u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x, row = thread / row_words, word = thread % row_words;
  if (row >= a.shape.count) return;
  const Span span = a.shape.segment(row);
  if (word >= span.length * a.item_words) return;
  const u64 padded = span.begin * a.item_words + word, packed = FlatSegments(a.shape).start(row) * a.item_words + word;
  const auto copy = [&](auto type) {
    using T = decltype(type);
    static_cast<T*>(a.to)[a.packs ? packed : padded] = static_cast<const T*>(a.from)[a.packs ? padded : packed];
  };
  a.word_bytes == 8 ? copy(u64{}) : a.word_bytes == 4 ? copy(u32{}) : a.word_bytes == 2 ? copy(u16{}) : copy(u8{});
}

}  // namespace warpkit::detail
