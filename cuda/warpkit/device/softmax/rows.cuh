// Softmax of rows that stay in registers between their one read and their one write.
//
// A group of threads shares each row: some lanes of a warp, a block, a cluster, or blocks of a cooperative grid.
//   1. Each thread loads its share, and finds its online softmax (row_share.cuh).
//   2. The group combines those. In a cluster, each warp sends its total to every block's shared memory. In a grid,
//      each block publishes its total in global memory.
//   3. Each thread normalizes the items that it holds.
// A cooperative grid may be smaller than the batch, and then each group goes on to further rows.
#pragma once
#include <warpkit/detail/cluster.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/softmax/row_share.cuh>

namespace warpkit::detail {

// A thread takes runs of this many items if the rows allow it, and else single ones.
WARPKIT_MIRROR constexpr u32 SOFTMAX_RUN = 4;
// The most of either for a thread, and the most threads for a block.
WARPKIT_MIRROR constexpr u32 SOFTMAX_RUN_STEPS = 10;
WARPKIT_MIRROR constexpr u32 SOFTMAX_RUN_THREADS = 1024;
WARPKIT_MIRROR constexpr u32 SOFTMAX_ITEM_STEPS = 20;
WARPKIT_MIRROR constexpr u32 SOFTMAX_ITEM_THREADS = 512;
// The threads of a block in a cooperative grid.
WARPKIT_MIRROR constexpr u32 SOFTMAX_GRID_THREADS = 256;

// With more clusters than this, those of the next kernel must not start early. They would take the places that are
// left, and load the card unevenly.
constexpr u32 FEW_CLUSTERS = 8;

// Combines the totals of a cluster's warps.
template <class Monoid>
WARPKIT_FN OnlineSoftmax reduce_cluster(OnlineSoftmax total, const Monoid& monoid, Cluster cluster,
                                        ClusterInbox& inbox) {
  inbox.exchange(cluster, bit_cast<u64>(monoid.across_lanes(total, WARP_SIZE)));
  total = lane_index() < cluster.warps() ? bit_cast<OnlineSoftmax>(inbox.words[lane_index()]) : monoid.identity();
#pragma unroll 1
  for (u32 at = WARP_SIZE + lane_index(); at < cluster.warps(); at += WARP_SIZE)
    total = total + bit_cast<OnlineSoftmax>(inbox.words[at]);
  return monoid.across_lanes(total, WARP_SIZE);
}

// For groups of some lanes, a block or a cluster.
template <class T, u32 N, u32 STEPS>
WARPKIT_FN void softmax_rows(const MonoidArguments& a) {
  __shared__ BlockStorage<OnlineSoftmax, DYNAMIC> of_warps;
  __shared__ ClusterInbox inbox;
  const LogSumExp<T> monoid{a};
  const Cluster cluster = Cluster::launched();
  if (cluster.size == 1 || a.plan.shape.count <= FEW_CLUSTERS) pdl_launch_dependents();
  if (cluster.size > 1) inbox.open(cluster);

  // Locating a plain row reads no memory, so it can overlap the kernel before.
  if (a.plan.shape.kind != SHAPE_ROWS) pdl_wait();
  const RowGroup group(a.plan);
  pdl_wait();

  RowShare<T, N, STEPS> share(a, group);
  const OnlineSoftmax own = share.sum();
  share.write(cluster.size > 1 ? reduce_cluster(own, monoid, cluster, inbox)
                               : reduce_row_group(own, monoid, a.plan.lanes, of_warps));
  pdl_launch_dependents();
}

// For groups of blocks in a cooperative grid, with no more blocks in a group than threads in a block.
template <class T, u32 N, u32 STEPS>
WARPKIT_FN void softmax_rows_in_grid(const MonoidArguments& a) {
  __shared__ BlockStorage<OnlineSoftmax, DYNAMIC> of_warps, of_parts;
  __shared__ LookBack<OnlineSoftmax>::Storage tickets;
  const WorkPlan& plan = a.plan;
  const LogSumExp<T> monoid{a};
  const LookBack<OnlineSoftmax> totals(plan.state, plan.shape.count * plan.parts, true, tickets);
  pdl_launch_dependents();
  pdl_wait();
  RowGroup group(plan);
  for (bool is_first = true;; is_first = false) {
    RowShare<T, N, STEPS> share(a, group);
    if (is_first) totals.acquire_epoch();
    const u32 first = group.row * plan.parts;
    totals.publish(first + group.part, block_all_reduce(share.sum(), monoid, of_warps));
    const OnlineSoftmax part = threadIdx.x < plan.parts ? totals.total_of(first + threadIdx.x) : monoid.identity();
    __syncwarp();
    share.write(block_all_reduce(part, monoid, of_parts));

    group.row += gridDim.x / plan.parts;
    if (group.row >= plan.shape.count) return;
    group.span = plan.shape.segment(group.row);
  }
}

}  // namespace warpkit::detail
