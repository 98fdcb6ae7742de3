// Copies signed offsets as unsigned ones, with 0 for each that is negative. So kernels that read offsets in their inner
// loops need not test a sign.
#pragma once
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 COPY_OFFSETS_THREADS = 256;

WARPKIT_MIRROR struct CopyOffsetsArguments {
  RaggedRows from;  // The offsets are its `lengths`.
  void* to;         // Of the same width.
  u64 count;
};

WARPKIT_FN void copy_offsets(const CopyOffsetsArguments& a) {
  const u64 at = u64(blockIdx.x) * COPY_OFFSETS_THREADS + threadIdx.x;
  if (at < a.count) store_index(a.to, a.from.wide, at, a.from.load(a.from.lengths, at));
}

}  // namespace warpkit::detail
