// Reduction along a middle axis by a commutative monoid, in a single launch.
//
//   1. A line's shares take turns at its rows, straight from global memory. If the lines are short, a thread has
//      several shares, so that it still has many loads in flight.
//   2. The block combines each line's shares in shared memory (common/reduce_columns.cuh), and those in one warp by
//      shuffles if it can.
//   3. If the lines are too few to fill the card, they come in parts. Each block writes its totals, and the last to end
//      combines them, in an order that does not depend on which block that is.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/occupancy.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_shares.cuh>
#include <warpkit/device/common/neighbours.cuh>
#include <warpkit/device/common/reduce_columns.cuh>

namespace warpkit::detail {

// The loads that a thread has in flight: so many rows of one share or, if the lines are short, a few of several.
WARPKIT_MIRROR constexpr u32 AXIS_REDUCE_LOADS = 16;
// The same for items that are four neighbours (common/neighbours.cuh).
WARPKIT_MIRROR constexpr u32 AXIS_QUAD_LOADS = 8;
WARPKIT_MIRROR constexpr u32 AXIS_SHORT_ROWS = 4;
WARPKIT_MIRROR constexpr u32 AXIS_REDUCE_THREADS = 512;
// The same for short lines.
WARPKIT_MIRROR constexpr u32 AXIS_SHORT_THREADS = 256;

WARPKIT_MIRROR struct AxisArguments {
  MonoidArguments monoid;  // Without a plan.
  AxisGrid grid;
  Divisor depth;
  u32 has_short_lines;
  u32 folds_warps;  // Whether a box is one slab with a share for each thread, and a warp has several whole rows of
                    // those.
  void* partials;   // If there are several parts, the total of each line in each: [stack][part][column].
  void* tickets;    // And a zero for each stack.
};

// Items in a buffer, whose cursors are pointers. Those of an expression (jit/axis.cuh) are indices.
template <class Item>
struct StoredLines {
  using Cursor = const Item*;
  const AxisArguments& a;

  WARPKIT_FN Cursor first() const { return static_cast<const Item*>(a.monoid.items); }
  WARPKIT_FN Item operator[](Cursor at) const { return *at; }
};

// Whether a monoid's `accumulate` takes any items at once, wherever they lie.
template <class Monoid>
constexpr bool TAKES_BATCHES = false;
template <class Item, class Total>
constexpr bool TAKES_BATCHES<Arithmetic<Item, Total>> = true;
template <class T, u32 N, bool ALIGNED>
constexpr bool TAKES_BATCHES<NeighbourArithmetic<T, N, ALIGNED>> = true;

// Puts the total of each of this thread's shares in `totals`. An item's index is its place along the axis.
template <u32 SHARES, u32 BATCH, class Lines, class Monoid>
WARPKIT_FN void reduce_axis_shares(const AxisArguments& a, const AxisBox& box, const Lines& lines, const Monoid& monoid,
                                   typename Monoid::Total* totals) {
  using Item = typename Monoid::Item;
  const u32 depth = a.depth.value;
  Array<typename Lines::Cursor, SHARES> starts;  // Of the shares' lines.
  Array<u32, SHARES> turns;
  Array<typename Monoid::Total, SHARES> mine;
#pragma unroll
  for (u32 i = 0; i < SHARES; i++) {
    const AxisShare share(a.grid.width, a.depth, box, threadIdx.x + i * blockDim.x);
    starts[i] = lines.first() + box.origin + (share.exists ? share.slab * box.rows * a.grid.inner + share.column : 0);
    turns[i] = share.turn, mine[i] = monoid.identity();
  }

  // So that no load needs a branch, a share that does not exist repeats the first line. Whole batches come first.
  u32 done = 0;
  if constexpr (SHARES == 1) {
    const u64 step = depth * a.grid.inner;
#pragma unroll 1
    for (auto at = starts[0] + turns[0] * a.grid.inner; done + BATCH * depth <= box.rows; done += BATCH * depth) {
      Array<Item, BATCH> items;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++, at += step) items[i] = lines[at];
      if constexpr (TAKES_BATCHES<Monoid>) {
        mine[0] = monoid.accumulate(mine[0], items, 0);
      } else {
#pragma unroll
        for (u32 i = 0; i < BATCH; i++)
          mine[0] = monoid(mine[0], monoid.map(items[i], box.first_row + (turns[0] + done + i * depth)));
      }
    }
  }

  // In the others, a row past the end repeats the last.
#pragma unroll 1
  for (; done < box.rows; done += BATCH * depth) {
    Array<Item, SHARES * BATCH> items;
    const auto for_each_item = [&](auto visit) {
#pragma unroll
      for (u32 at = 0; at < SHARES * BATCH; at++)
        visit(at % SHARES, turns[at % SHARES] + done + at / SHARES * depth, items[at]);
    };
    for_each_item([&](u32 i, u32 row, Item& item) { item = lines[starts[i] + min(row, box.rows - 1) * a.grid.inner]; });
    for_each_item([&](u32 i, u32 row, Item item) {
      mine[i] = monoid(mine[i], row < box.rows ? monoid.map(item, box.first_row + row) : monoid.identity());
    });
  }
#pragma unroll
  for (u32 i = 0; i < SHARES; i++) totals[threadIdx.x + i * blockDim.x] = mine[i];
}

// Step 2. It leaves the totals of each slab's lines in its first shares.
template <class Monoid, class Total>
WARPKIT_FN void combine_shares(const AxisArguments& a, const AxisBox& box, const Monoid& monoid, Total* totals) {
  u32 rows = a.depth.value, columns = a.grid.width.value;
  if (a.folds_warps) {
    Total total = totals[threadIdx.x];
#pragma unroll 1
    for (u32 distance = columns; distance < WARP_SIZE; distance *= 2)
      total = monoid(total, shuffle(total, lane_index() ^ distance));
    totals[threadIdx.x] = total, rows = blockDim.x / WARP_SIZE, columns = WARP_SIZE;
  }
  reduce_columns(totals, box.slabs, rows * columns, rows, columns, monoid);
}

// Step 3. The shares take turns at the parts, whose totals for this box are at `partials`.
template <class Monoid, class Total>
WARPKIT_FN void reduce_axis_parts(const AxisArguments& a, const Monoid& monoid, const Total* partials, Total* totals) {
  constexpr u32 BATCH = sizeof(Total) <= 16 ? 64 / sizeof(Total) : 1;
  const u32 width = a.grid.width.value, step = a.depth.value * width;
#pragma unroll 1
  for (u32 at = threadIdx.x; at < step; at += blockDim.x) {
    Total total = monoid.identity();
    for_each_batched<BATCH>(
        at, a.grid.parts * width, step, [&](u32 i) { return partials[i]; },
        [&](const Total& partial, u32) { total = monoid(total, partial); });
    totals[at] = total;
  }
}

// Writes result number `at`, of the line whose first item is number `first`.
template <class Monoid>
WARPKIT_FN void store_line(const AxisArguments&, const Monoid& monoid, u64 at, u64, typename Monoid::Total total) {
  monoid.store(at, total);
}

template <class T>
WARPKIT_FN void store_line(const AxisArguments& a, const ArgGreatest<T>&, u64 at, u64 first,
                           typename ArgGreatest<T>::Total total) {
  const MonoidArguments& m = a.monoid;
  if (m.indices) store_index(m.indices, m.wide, at, total.index());
  if (!m.results) return;
  const T* const line = static_cast<const T*>(m.items) + first;
  static_cast<T*>(m.results)[at] = a.grid.length ? line[total.index() * a.grid.inner] : from_bits<T>(m.identity);
}

// `store` takes the last three arguments of `store_line`. A kernel with large totals has fewer LOADS, and with only
// AXIS_SHORT_ROWS of them it takes all lines as short ones.
template <u32 LOADS, class Lines, class Monoid, class Storer>
WARPKIT_FN void reduce_lines(const AxisArguments& a, const Lines& lines, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  constexpr u32 SHORT_SHARES = LOADS / AXIS_SHORT_ROWS;
  __shared__ Uninitialized<Total, SHORT_SHARES * AXIS_SHORT_THREADS> totals;
  const AxisBox box(a.grid, blockIdx.x);
  const u32 width = a.grid.width.value, depth = a.depth.value;
  // The next kernel is not let in early: its blocks would take the places that are left, and load the card unevenly.
  pdl_wait();

  if (SHORT_SHARES == 1 || a.has_short_lines) {
    reduce_axis_shares<SHORT_SHARES, AXIS_SHORT_ROWS>(a, box, lines, monoid, totals.data());
  } else {
    reduce_axis_shares<1, LOADS>(a, box, lines, monoid, totals.data());
  }
  combine_shares(a, box, monoid, totals.data());
  if (a.grid.parts > 1) {
    Total* const partials = static_cast<Total*>(a.partials) + u64(box.stack) * a.grid.parts * width;
    if (threadIdx.x < width) partials[box.part * width + threadIdx.x] = totals[threadIdx.x];
    if (!is_last_block(static_cast<u32*>(a.tickets) + box.stack, a.grid.parts)) return;
    reduce_axis_parts(a, monoid, partials, totals.data());
    combine_shares(a, box, monoid, totals.data());
  }

#pragma unroll 1
  for (u32 line = threadIdx.x; line < box.slabs * width; line += blockDim.x) {
    const auto [slab, column] = a.grid.width.divide(line);
    if (column >= box.columns) continue;
    const u64 slab_start = (box.first_slab + slab) * a.grid.inner, across = box.first_column + column;
    store(slab_start + across, slab_start * a.grid.length + across, totals[slab * depth * width + column]);
  }
}

template <class Monoid, u32 LOADS = AXIS_REDUCE_LOADS>
WARPKIT_FN void reduce_axis(const AxisArguments& a) {
  const Monoid monoid{a.monoid};
  const auto store = [&](u64 at, u64 first, typename Monoid::Total total) { store_line(a, monoid, at, first, total); };
  reduce_lines<LOADS>(a, StoredLines<typename Monoid::Item>{a}, monoid, store);
}

}  // namespace warpkit::detail
