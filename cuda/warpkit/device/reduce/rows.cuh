// Reduction of equal rows, or of one whole buffer, by a commutative monoid, in a single launch.
//
//   1. A group of threads shares each row, and each thread reduces its vectors straight from global memory.
//   2. The group's lanes, and then its warps, combine their totals.
//   3. If several blocks share the row, each publishes its total. The block that started last, which can safely wait
//      for the others, combines them in a fixed order.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/row_group.cuh>
#include <warpkit/device/common/tile_status.cuh>

namespace warpkit::detail {

template <class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce_rows(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  __shared__ BlockStorage<Total, DYNAMIC> storage;
  // The next kernel's blocks would crowd onto the multiprocessors that have room, and many short rows keep those busy.
  if (!plan.lanes || gridDim.x <= 128) pdl_launch_dependents();

  // Locating a plain row reads no memory, so it can overlap the kernel before.
  if (plan.shape.kind != SHAPE_ROWS) pdl_wait();
  const RowGroup group(plan);
  pdl_wait();

  // Reduce this block's part of the row. If there are several, find out meanwhile whether it was the last to start.
  u64* const counter = static_cast<u64*>(plan.state) + group.row;
  u32 ticket = 0;
  if (plan.parts > 1 && threadIdx.x == 0) ticket = atomicInc(reinterpret_cast<u32*>(counter), plan.parts - 1);
  Total total = reduce_row_group(group.reduce_share(load, monoid), monoid, plan.lanes, storage);

  // The order in which that block combines the parts does not depend on which block it is.
  if (plan.parts > 1) {
    u64* const statuses = static_cast<u64*>(plan.state) + plan.shape.count;
    const u32 first = group.row * plan.parts;
    if (threadIdx.x == 0) TileStatus<Total>(statuses, first + group.part).publish(total, 1);
    if (!__syncthreads_or(ticket == plan.parts - 1)) return;
    total = monoid.identity();
#pragma unroll 1
    for (u32 part = threadIdx.x; part < plan.parts; part += blockDim.x) {
      const TileStatus<Total> status(statuses, first + part);
      total = monoid(total, status.wait(1));
      status.clear();
    }
    __syncwarp();
    total = reduce_row_group(total, monoid, plan.parts <= WARP_SIZE ? WARP_SIZE : 0, storage);
  }
  if (group.has_row && (plan.lanes ? group.rank : threadIdx.x) == 0) store(group.row, total);
}

}  // namespace warpkit::detail
