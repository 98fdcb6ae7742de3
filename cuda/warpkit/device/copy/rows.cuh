// Copies rows from one stride to another.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Lengths are in words of `word_bytes`.
WARPKIT_MIRROR struct CopyRowsArguments {
  const void* from;
  void* to;
  u64 from_stride;
  u64 to_stride;
  u64 words;  // In all the rows.
  u32 columns;
  u32 word_bytes;
};

WARPKIT_FN void copy_rows(const CopyRowsArguments& a) {
  const u64 word = u64(blockIdx.x) * blockDim.x + threadIdx.x, row = word / a.columns, column = word % a.columns;
  if (word >= a.words) return;
  const auto copy = [&](auto type) {
    using T = decltype(type);
    static_cast<T*>(a.to)[row * a.to_stride + column] = static_cast<const T*>(a.from)[row * a.from_stride + column];
  };
  a.word_bytes == 8 ? copy(u64{}) : a.word_bytes == 4 ? copy(u32{}) : a.word_bytes == 2 ? copy(u16{}) : copy(u8{});
}

}  // namespace warpkit::detail
