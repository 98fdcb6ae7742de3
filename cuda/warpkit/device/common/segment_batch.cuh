// A block's batch of whole segments: the quick way to divide segments whose offsets are on the device.
//
// Dividing by items suits any lengths, but blocks must then search for their segments and wait for their neighbours,
// which takes microseconds. So a kernel first tries to give each block an equal number of segments. Every block reads
// the bounds of all the batches, in the same trip to memory as its own offsets. If any batch has too many items, they
// all find that, and divide by items after all.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 BATCH_THREADS = 256;
constexpr u32 BATCH_WARPS = BATCH_THREADS / WARP_SIZE;
WARPKIT_MIRROR constexpr u32 BATCH_MAX_SEGMENTS = BATCH_THREADS / 2;
WARPKIT_MIRROR constexpr u32 MAX_BATCHES = 4 * BATCH_THREADS;

class SegmentBatch {
 public:
  u32 first;     // Segment.
  u32 segments;  // 0 in blocks that are left over.
  u64 begin;     // The index of the first item.
  u32 length;
  u32 start;  // Where the segment with this thread's number starts, from `begin`. It is `length` if there is none.

  // Calls `pdl_wait`. The shape has offsets.
  WARPKIT_FN explicit SegmentBatch(const WorkPlan& plan) {
    const u32 count = plan.shape.count;
    first = min(blockIdx.x * plan.batch, count), segments = min(plan.batch, count - first);
    plan.shape.wide ? read<u64>(plan) : read<u32>(plan);
  }

  // Whether no batch has too many items. The whole block calls it, and it is a barrier. The vote tells ptxas that
  // the lanes agree, or it would compile all that follows for warps that may have parted.
  WARPKIT_FN bool do_all_fit() const { return __all_sync(ALL_LANES, __syncthreads_and(fit_)); }

 private:
  template <class Offset>
  WARPKIT_FN void read(const WorkPlan& plan) {
    constexpr u32 CHECKED = MAX_BATCHES / BATCH_THREADS;
    const u32 count = plan.shape.count, checked = threadIdx.x * CHECKED * plan.batch;
    const Offset end = min(plan.shape.longest, u64(~Offset(0)));
    const auto offset = [&](u32 i) { return min(static_cast<const Offset*>(plan.shape.bounds)[i], end); };
    pdl_wait();
    const Offset low = offset(first), own = offset(first + min(threadIdx.x, segments)), high = offset(first + segments);

    // Offsets that fall do not fit either.
    if (checked < count) {
      Array<Offset, CHECKED + 1> bounds;
#pragma unroll
      for (u32 i = 0; i <= CHECKED; i++) bounds[i] = offset(min(checked + i * plan.batch, count));
#pragma unroll
      for (u32 i = 0; i < CHECKED; i++)
        fit_ &= (bounds[i] <= bounds[i + 1]) & (bounds[i + 1] - bounds[i] <= plan.most_items);
    }
    begin = low, length = min(u32(high - low), plan.most_items), start = min(u32(own - low), length);
  }

  bool fit_ = true;
};

}  // namespace warpkit::detail
