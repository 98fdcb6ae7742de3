// How the host has divided a reduction, a scan or a compaction among blocks.
#pragma once
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct WorkPlan {
  Shape shape;
  void* state;     // By rows: tickets and statuses, all zero. By tiles: the look-back's state.
  void* partials;  // For `normalize`: a total for each segment.
  u32 lanes;       // By rows: how many threads of a warp take a row, or 0 if whole blocks do.
  u32 parts;       // By rows: how many blocks take a row.
  u32 segments;    // By tiles: how many segments each block of a reduction checks for emptiness.
  u32 slots;       // By tiles: each thread's 16-byte slots. Odd, so that threads read different banks.
  u32 ahead;       // By tiles: how many tiles ahead to prefetch, or 0.
  u32 resident;    // By tiles: whether the launch keeps all blocks resident.
  u32 batch;       // How many segments a block first tries, or short rows a group takes. 0 asks for neither.
  u32 most_items;  // By batches: the most that a block may have.
};

}  // namespace warpkit::detail
