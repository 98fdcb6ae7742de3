// Scan along a middle axis by any monoid, in a single pass.
//
// A block takes one box, and each share of a line (common/axis_shares.cuh) is a run of consecutive rows.
//   1. Each thread loads a run into registers, and reduces it.
//   2. The block scans those totals along each line (column_scan.cuh).
//   3. Long lines come in parts, and each line has a decoupled look-back of its own (common/look_back.cuh). Its shares
//      take turns at the window.
//   4. Each thread scans its run from the total before it, and stores it.
//
// If the lines are short, a thread's run is several whole ones. If the rows are so short that a warp's accesses would
// be scattered, the box is one piece of memory, and goes in and out through a copy in shared memory.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_shares.cuh>
#include <warpkit/device/common/copy_run.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/scan/column_scan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 AXIS_SCAN_THREADS = 256;
// The most items of a thread: as many as stay in registers. That is fewer with 64-bit items.
WARPKIT_MIRROR constexpr u32 AXIS_SCAN_RUN = 24;
WARPKIT_MIRROR constexpr u32 AXIS_SCAN_WIDE_RUN = 14;

WARPKIT_MIRROR struct AxisScanArguments {
  MonoidArguments monoid;  // Its plan has only the look-back's state.
  AxisGrid grid;
  Divisor width;  // The columns that threads take at once.
  Divisor depth;
  u32 offsets[AXIS_SCAN_RUN];  // From a thread's first item to each of them.
  u32 rows;                    // Of a share.
  u32 line_starts;             // A bit for each item that starts a further line.
  Divisor next_line;           // In columns if the box is wider than `width`, and otherwise in slabs.
  u32 reach;                   // The earlier parts that each share waits for.
  u32 is_staged;               // Whether dynamic shared memory holds the box.
};

// One thread's items. So that nothing needs a branch, it has copies of some item in place of those that it lacks.
template <class Monoid>
class AxisRun {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  static constexpr u32 RUN = sizeof(Item) == 8 ? AXIS_SCAN_WIDE_RUN : AXIS_SCAN_RUN;

 public:
  WARPKIT_FN AxisRun(const AxisScanArguments& a, const AxisBox& box, const AxisShare& share) : a_(a), box_(box) {
    const u32 row = share.turn * a.rows;
    const u32 left = a.grid.width.value > a.width.value ? box.columns - share.column : box.slabs - share.slab;
    const u32 lines = a.line_starts ? a.next_line.divide(left - 1).quotient + 1 : 1;
    count_ = share.exists && row < box.rows ? min(box.rows - row, a.rows) * lines : 0;
    first_ = count_ ? (share.slab * box.rows + row) * a.grid.inner + share.column : 0;
  }

  WARPKIT_FN void load() {
    const Item* from = static_cast<const Item*>(a_.monoid.items) + box_.origin;
    if (a_.is_staged) {
      Item* const staged = dynamic_shared<Item>() + vector_skew(from);
      start_loading_run(staged, from, box_items(), blockDim.x);
      await_copies();
      __syncthreads();
      from = staged;
    }
    from = opaque(from + first_);
    const u32 furthest = a_.offsets[max(count_, 1u) - 1];
    for_each([&](u32 i) { items_[i] = from[min(a_.offsets[i], furthest)]; });
  }

  WARPKIT_FN Total reduce(const Monoid& monoid) const {
    Total total = monoid.identity();
    for_each([&](u32 i) { total = monoid(total, i < count_ ? monoid.map(items_[i], 0) : monoid.identity()); });
    return total;
  }

  template <class Result>
  WARPKIT_FN void scan_and_store(const Monoid& monoid, Total start) const {
    Result* const results = static_cast<Result*>(a_.monoid.results) + box_.origin;
    Result* const staged = dynamic_shared<Result>() + vector_skew(results);
    if (a_.is_staged) __syncthreads();
    Result* const to = opaque((a_.is_staged ? staged : results) + first_);
    Total total = start;
    for_each([&](u32 i) {
      const Total before = a_.line_starts >> i & 1 ? start : total;
      total = monoid(before, monoid.map(items_[i], 0));
      const Total result = a_.monoid.exclusive ? before : total;
      store_anywhere_if(i < count_, to + a_.offsets[i], Result(result));
    });
    if (!a_.is_staged) return;
    __syncthreads();
    store_run(results, staged, box_items(), blockDim.x);
  }

 private:
  WARPKIT_FN u32 box_items() const { return box_.slabs * box_.rows * box_.columns; }

  template <class Visit>
  WARPKIT_FN static void for_each(Visit visit) {
#pragma unroll
    for (u32 i = 0; i < RUN; i++) visit(i);
  }

  const AxisScanArguments& a_;
  const AxisBox& box_;
  u64 first_;  // From the box's origin.
  u32 count_;
  Array<Item, RUN> items_;
};

// Step 3: the total of this share's line in the parts before the box, given its `total` in the box. A box that is a
// part has one slab. The statuses are [aggregates, inclusive prefixes][part][stack][column].
template <class Monoid, class Total>
WARPKIT_FN Total look_back_along_axis(const AxisScanArguments& a, const AxisBox& box, const AxisShare& share,
                                      const Monoid& monoid, const LookBackState<Total>& state, Total total,
                                      Total* earlier_totals) {
  const auto status = [&](bool is_inclusive, u32 part) {
    const u32 tile = (is_inclusive ? gridDim.x : 0) + part * a.grid.stacks + box.stack;
    return state.status(tile * a.width.value + share.column);
  };
  const bool publishes = threadIdx.x < a.width.value;
  if (publishes) status(false, box.part).publish(total, state.epoch());

  // The nearest come first, so that no wait follows that for the inclusive prefix, which later parts need in turn.
  Total earlier = monoid.identity();
  const u32 furthest = a.depth.value * a.reach, from = furthest - share.turn * a.reach;
#pragma unroll 1
  for (u32 back = from - a.reach + 1; share.exists && back <= min(from, box.part); back++)
    earlier = monoid(status(back == furthest, box.part - back).wait(state.epoch()), earlier);
  earlier = ColumnScan<Total>(earlier_totals, share, a.width.value, a.depth.value, earlier, monoid).total();
  if (publishes) status(true, box.part).publish(monoid(earlier, total), state.epoch());
  return earlier;
}

// The results have the width of the items or of the totals, and may take the items' place.
template <class Monoid>
WARPKIT_FN void scan_axis(const AxisScanArguments& a) {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  __shared__ Uninitialized<Total, AXIS_SCAN_THREADS> totals[2];
  __shared__ u64 ticket;
  const Monoid monoid{a.monoid};
  const u32 width = a.width.value, depth = a.depth.value;
  const bool has_parts = a.grid.parts > 1;
  const LookBackState<Total> state(a.monoid.plan.state, 2ull * gridDim.x * width, a.monoid.plan.resident, ticket);
  pdl_launch_dependents();
  pdl_wait();

  const AxisBox box(a.grid, has_parts ? state.acquire_tile() : blockIdx.x);
  const AxisShare share(a.width, a.depth, box, threadIdx.x);
  AxisRun<Monoid> run(a, box, share);
  run.load();
  if (has_parts) state.acquire_epoch();

  Total start = from_bits<Total>(a.monoid.initial);
  if (depth > 1) {
    const ColumnScan<Total> shares(totals[0].data(), share, width, depth, run.reduce(monoid), monoid);
    if (has_parts)
      start = monoid(start, look_back_along_axis(a, box, share, monoid, state, shares.total(), totals[1].data()));
    start = monoid(start, shares.before(share.turn, monoid));
  }

  if (sizeof(Item) == sizeof(Total) || a.monoid.result_bytes == sizeof(Item)) {
    run.template scan_and_store<Item>(monoid, start);
  } else {
    run.template scan_and_store<Total>(monoid, start);
  }
}

}  // namespace warpkit::detail
