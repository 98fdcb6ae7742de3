// Reduction along a middle axis by a commutative monoid, in a single launch.
//
//   1. A line's shares take turns at its rows, straight from global memory. A thread has several shares, so that it has
//      many loads in flight even if the lines are short.
//   2. A tree in shared memory combines each line's shares.
//   3. If the lines are too few to fill the card, they come in parts. Each block writes its totals, and the last to end
//      combines them, in an order that does not depend on which block that is.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_shares.cuh>

namespace warpkit::detail {

// Of a block. A kernel with totals of over 16 bytes has fewer.
WARPKIT_MIRROR constexpr u32 AXIS_REDUCE_SHARES = 1024;
// The rows of each share that are in flight.
WARPKIT_MIRROR constexpr u32 AXIS_REDUCE_BATCH = 4;

// Items in a buffer, whose cursors are pointers. Those of an expression (jit/axis.cuh) are indices.
template <class Item>
struct StoredLines {
  using Cursor = const Item*;
  const AxisArguments& a;

  WARPKIT_FN Cursor first() const { return static_cast<const Item*>(a.monoid.items); }
  WARPKIT_FN Item operator[](Cursor at) const { return *at; }
};

// Puts the total of each of this thread's shares in `totals`. An item's index is its place along the axis.
template <u32 BLOCK_SHARES, class Lines, class Monoid>
WARPKIT_FN void reduce_axis_shares(const AxisArguments& a, const AxisBox& box, const Lines& lines, const Monoid& monoid,
                                   typename Monoid::Total* totals) {
  using Item = typename Monoid::Item;
  constexpr u32 SHARES = BLOCK_SHARES / AXIS_THREADS, BATCH = AXIS_REDUCE_BATCH;
  const u32 depth = a.depth.value;
  const u64 step = depth * a.grid.inner;
  Array<typename Lines::Cursor, SHARES> from;
  Array<u32, SHARES> rows;  // The next of each share.
  Array<typename Monoid::Total, SHARES> mine;
#pragma unroll
  for (u32 i = 0; i < SHARES; i++) {
    const AxisShare share(a, box, threadIdx.x + i * AXIS_THREADS);
    from[i] = lines.first() + box.origin + (share.slab * box.rows + share.turn) * a.grid.inner + share.column;
    rows[i] = share.exists ? share.turn : box.rows;
    mine[i] = monoid.identity();
  }

#pragma unroll 1
  for (u32 done = 0; done < box.rows; done += BATCH * depth) {
    Array<Item, SHARES * BATCH> items;
    const auto for_each_item = [&](auto visit) {
#pragma unroll
      for (u32 at = 0; at < SHARES * BATCH; at++) {
        const u32 i = at % SHARES, row = rows[i] + done + at / SHARES * depth;
        if (row < box.rows) visit(i, row, items[at]);
      }
    };
    for_each_item([&](u32 i, u32, Item& item) { item = lines[from[i]], from[i] += step; });
    for_each_item([&](u32 i, u32 row, Item item) { mine[i] = monoid(mine[i], monoid.map(item, box.first_row + row)); });
  }
#pragma unroll
  for (u32 i = 0; i < SHARES; i++) totals[threadIdx.x + i * AXIS_THREADS] = mine[i];
}

// Leaves each line's total in its first share. It starts and ends with a barrier.
template <u32 BLOCK_SHARES, class Monoid>
WARPKIT_FN void combine_axis_shares(const AxisArguments& a, const AxisBox& box, const Monoid& monoid,
                                    typename Monoid::Total* totals) {
  __syncthreads();
#pragma unroll 1
  for (u32 left = a.depth.value; left > 1; left = div_ceil(left, 2u)) {
    const u32 distance = div_ceil(left, 2u) * a.grid.width.value;
#pragma unroll 1
    for (u32 at = threadIdx.x; at < BLOCK_SHARES; at += AXIS_THREADS) {
      const AxisShare share(a, box, at);
      if (share.exists && share.turn < left / 2) totals[at] = monoid(totals[at], totals[at + distance]);
    }
    __syncthreads();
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

// `store` takes the last three arguments of `store_line`.
template <u32 BLOCK_SHARES, class Lines, class Monoid, class Storer>
WARPKIT_FN void reduce_lines(const AxisArguments& a, const Lines& lines, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  __shared__ Uninitialized<Total, BLOCK_SHARES> totals;
  const AxisBox box(a.grid);
  const u32 width = a.grid.width.value, depth = a.depth.value;
  pdl_launch_dependents();
  pdl_wait();

  reduce_axis_shares<BLOCK_SHARES>(a, box, lines, monoid, totals.data());
  combine_axis_shares<BLOCK_SHARES>(a, box, monoid, totals.data());

  // In the last block of a stack, the shares take turns at the parts.
  if (a.grid.parts > 1) {
    if (threadIdx.x < box.columns) axis_partial<Total>(a, box, box.part, threadIdx.x) = totals[threadIdx.x];
    if (!is_last_block(static_cast<u32*>(a.tickets) + box.stack, a.grid.parts)) return;
#pragma unroll 1
    for (u32 at = threadIdx.x; at < BLOCK_SHARES; at += AXIS_THREADS) {
      const AxisShare share(a, box, at);
      Total total = monoid.identity();
#pragma unroll 4
      for (u32 part = share.exists ? share.turn : a.grid.parts; part < a.grid.parts; part += depth)
        total = monoid(total, axis_partial<Total>(a, box, part, share.column));
      totals[at] = total;
    }
    combine_axis_shares<BLOCK_SHARES>(a, box, monoid, totals.data());
  }

#pragma unroll 1
  for (u32 line = threadIdx.x; line < box.slabs * width; line += AXIS_THREADS) {
    const auto [slab, column] = a.grid.width.divide(line);
    if (column >= box.columns) continue;
    const u64 slab_start = (box.first_slab + slab) * a.grid.inner, across = box.first_column + column;
    store(slab_start + across, slab_start * a.grid.length + across, totals[slab * depth * width + column]);
  }
}

template <class Monoid>
WARPKIT_FN void reduce_axis(const AxisArguments& a) {
  const Monoid monoid{a.monoid};
  const auto store = [&](u64 at, u64 first, typename Monoid::Total total) { store_line(a, monoid, at, first, total); };
  reduce_lines<AXIS_REDUCE_SHARES>(a, StoredLines<typename Monoid::Item>{a}, monoid, store);
}

}  // namespace warpkit::detail
