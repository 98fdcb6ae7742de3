// Softmax of rows that stay in registers between their one read and their one write.
//
// A group of threads shares each row: some lanes of a warp, a block, a cluster, or blocks of a cooperative grid.
//   1. Each thread loads its share, and finds its online softmax (row_share.cuh).
//   2. The group combines those. Each block hands its total to all the others, and waits for theirs: through shared
//      memory in a cluster, and else through global memory.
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

// Where a block receives the totals of its cluster's blocks. A total is one word that is never all ones, since its
// maximum is no NaN. So it needs no barrier behind it.
struct ClusterInbox {
  static constexpr u64 EMPTY = ~0ull;
  u64 slots[WARP_SIZE];

  WARPKIT_FN void open(Cluster cluster) {
    if (threadIdx.x < cluster.size) slots[threadIdx.x] = EMPTY;
    cluster.arrive();
  }

  // Sends `total` to every block. Lane i of each warp gets that of block i, or `none`. So no block ends before all have
  // written to it.
  WARPKIT_FN OnlineSoftmax exchange(Cluster cluster, OnlineSoftmax total, OnlineSoftmax none) {
    cluster.wait();
    if (threadIdx.x < cluster.size)
      *const_cast<volatile u64*>(cluster.peer(slots + cluster.rank, threadIdx.x)) = bit_cast<u64>(total);
    u64 word = lane_index() < cluster.size ? EMPTY : bit_cast<u64>(none);
    while (word == EMPTY) word = const_cast<volatile u64*>(slots)[lane_index()];
    return bit_cast<OnlineSoftmax>(word);
  }
};

// For groups of some lanes, a block or a cluster.
template <class T, u32 N, u32 STEPS>
WARPKIT_FN void softmax_rows(const MonoidArguments& a) {
  __shared__ BlockStorage<OnlineSoftmax, DYNAMIC> of_warps;
  __shared__ ClusterInbox inbox;
  const LogSumExp<T> monoid{a};
  const Cluster cluster = Cluster::launched();
  pdl_launch_dependents();
  if (cluster.size > 1) inbox.open(cluster);

  // Locating a plain row reads no memory, so it can overlap the kernel before.
  if (a.plan.shape.kind != SHAPE_ROWS) pdl_wait();
  const RowGroup group(a.plan);
  pdl_wait();

  RowShare<T, N, STEPS> share(a, group);
  OnlineSoftmax sum = reduce_row_group(share.sum(), monoid, a.plan.lanes, of_warps);
  if (cluster.size > 1) sum = monoid.across_lanes(inbox.exchange(cluster, sum, monoid.identity()), WARP_SIZE);
  share.write(sum);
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
    share.write(block_all_reduce(part, monoid, of_parts));

    group.row += gridDim.x / plan.parts;
    if (group.row >= plan.shape.count) return;
    group.span = plan.shape.segment(group.row);
  }
}

}  // namespace warpkit::detail
