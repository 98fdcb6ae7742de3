// Segmented reduction by a commutative monoid, where each block has a batch of whole segments
// (common/segment_batch.cuh).
//
//   1. Each segment gets one of the block's threads, and a part of the rest in proportion to its length.
//   2. Each thread reduces its share of its segment, straight from global memory.
//   3. A segmented scan over the threads leaves each segment's total with the last of its threads.
#pragma once
#include <warpkit/device/common/segment_batch.cuh>
#include <warpkit/device/reduce/segments.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

// Returns false in every block, having stored nothing, if the segments must be divided by items.
template <class Loader, class Monoid, class Storer>
WARPKIT_FN bool reduce_batches(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  __shared__ u32 starts[BATCH_MAX_SEGMENTS + 1], first_threads[BATCH_MAX_SEGMENTS + 1];
  __shared__ u32 are_first[BATCH_WARPS];  // A bit for each thread.
  __shared__ BlockStorage<Total, BATCH_THREADS> warp_totals;
  pdl_launch_dependents();
  if (lane_index() == 0) are_first[warp_index()] = 0;
  __syncthreads();

  // Deal out the threads.
  const SegmentBatch batch(plan);
  if (threadIdx.x <= batch.segments) {
    const u32 spare = BATCH_THREADS - batch.segments;
    const u32 dealt = min(u32(batch.start * __fdividef(spare, max(batch.length, 1u)) + 0.5f), spare);
    const u32 first = threadIdx.x < batch.segments ? threadIdx.x + dealt : BATCH_THREADS;
    starts[threadIdx.x] = batch.start, first_threads[threadIdx.x] = first;
    if (first < BATCH_THREADS) atomicOr(are_first + first / WARP_SIZE, 1u << first % WARP_SIZE);
  }
  if (!batch.do_all_fit()) return false;
  if (batch.segments == 0) return true;

  // Find this thread's segment. Offsets that fall may leave it outside the segment's threads.
  const u32 earlier = warp_reduce(lane_index() < warp_index() ? u32(__popc(are_first[lane_index()])) : 0, Sum{});
  const u32 own = earlier + __popc(are_first[warp_index()] & lanes_through()) - 1;
  const u32 first = min(first_threads[own], threadIdx.x), rank = threadIdx.x - first;
  const u32 size = max(first_threads[own + 1], threadIdx.x + 1) - first;

  // Reduce this thread's share.
  const u32 start = starts[own], count = max(starts[own + 1], start) - start;
  Total total = reduce_share(load, monoid, batch.begin + start, count, rank, size, 1);

  // Combine the shares within each warp, and then those of the segments that span warps.
  total = warp_segmented_inclusive_scan(total, monoid, rank == 0);
  if (lane_index() == WARP_SIZE - 1) warp_totals[warp_index()] = total;
  __syncthreads();
  if (rank == size - 1) {
#pragma unroll
    for (u32 warp = 0; warp < BATCH_WARPS - 1; warp++) {
      if (warp >= first / WARP_SIZE && warp < warp_index()) total = monoid(total, warp_totals[warp]);
    }
    store(batch.first + own, total);
  }
  return true;
}

}  // namespace warpkit::detail
