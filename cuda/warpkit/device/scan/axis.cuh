// Scan along a middle axis by any monoid.
//
// A block walks down its box a tile at a time, and loads the next tile while it works on this one:
//   1. It puts the tile in shared memory, neighbouring threads from neighbouring addresses.
//   2. Each share of a line is a run of consecutive rows. Threads reduce their runs, and scan those totals along the
//   line.
//   3. Each thread scans its runs in place, from the total before them, and the block writes them out.
//
// If the lines are too few to fill the card, they come in parts, and it is a reduce-then-scan: a first launch leaves
// out step 3 and writes each part's totals, and in the second each block starts from those of the parts before it.
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/axis_shares.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 AXIS_SCAN_TILE = 4096;

// Scans the totals of each line's shares, of which a thread has one. It ends with a barrier.
template <class Monoid, class Total>
WARPKIT_FN Prefix<Total> scan_axis_shares(const AxisArguments& a, const AxisShare& share, const Monoid& monoid,
                                          Total total, Total* totals) {
  const u32 width = a.grid.width.value, depth = a.depth.value;
#pragma unroll 1
  for (u32 distance = 1;; distance *= 2) {
    totals[threadIdx.x] = total;
    __syncthreads();
    if (distance >= depth) break;
    if (share.turn >= distance) total = monoid(totals[threadIdx.x - distance * width], total);
    __syncthreads();
  }
  const Prefix<Total> prefix = {share.turn ? totals[threadIdx.x - width] : monoid.identity(),
                                totals[share.exists ? threadIdx.x + (depth - 1 - share.turn) * width : 0]};
  __syncthreads();
  return prefix;
}

// This share's piece of the total of the parts before the box.
template <class Monoid>
WARPKIT_FN auto reduce_earlier_parts(const AxisArguments& a, const AxisBox& box, const AxisShare& share,
                                     const Monoid& monoid) {
  using Total = typename Monoid::Total;
  const u32 each = a.depth.divide(box.part + a.depth.value - 1).quotient, first = share.turn * each;
  Total total = monoid.identity();
  for_each_batched<4>(
      first, share.exists ? min(first + each, box.part) : 0, 1,
      [&](u32 part) { return axis_partial<Total>(a, box, part, share.column); },
      [&](Total partial, u32) { total = monoid(total, partial); });
  return total;
}

// A tile in shared memory: [slab][row][column], as totals. It has several slabs only if it has all their rows.
template <class Monoid>
class AxisTile {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  static constexpr u32 ITEMS = AXIS_SCAN_TILE / AXIS_THREADS;

 public:
  using Storage = Uninitialized<Total, AXIS_SCAN_TILE + AXIS_SCAN_TILE / WARP_SIZE>;

  WARPKIT_FN AxisTile(const AxisArguments& a, const AxisBox& box, Storage& storage)
      : a_(a), box_(box), storage_(storage), run_(a.depth.divide(a.tile_rows + a.depth.value - 1).quotient) {}

  // Starts to load the tile from this row of the box on.
  WARPKIT_FN void load(u32 first_row) {
    const Item* const from = items_of<Monoid>(a_.monoid).from + origin(first_row);
    for_each_item<ITEMS>(first_row, [&](u32 i, u64 offset) { loaded_[i] = from[offset]; });
  }

  // Puts what was loaded in shared memory. The same thread stores each item later, so no barrier need come before.
  WARPKIT_FN void stage(const Monoid& monoid) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) at(threadIdx.x + i * AXIS_THREADS) = monoid.map(loaded_[i], 0);
    __syncthreads();
  }

  // Calls `visit` with each item of a share, in order.
  template <class Visit>
  WARPKIT_FN void for_each_in_run(u32 first_row, const AxisShare& share, Visit visit) {
    const u32 width = a_.grid.width.value, first = share.turn * run_;
    const u32 end = share.exists ? min(first + run_, rows(first_row)) : 0;
    u32 place = (share.slab * a_.tile_rows + first) * width + share.column;
#pragma unroll 2
    for (u32 row = first; row < end; row++, place += width) visit(at(place));
  }

  // The results have the width of the items or of the totals.
  WARPKIT_FN void store(u32 first_row) {
    const auto store_as = [&](auto* results) {
      results += origin(first_row);
      for_each_item<2>(first_row,
                       [&](u32 i, u64 offset) { convert(at(threadIdx.x + i * AXIS_THREADS), results[offset]); });
    };
    if (sizeof(Item) == sizeof(Total) || a_.monoid.result_bytes == sizeof(Item)) {
      store_as(static_cast<Item*>(a_.monoid.results));
    } else {
      store_as(static_cast<Total*>(a_.monoid.results));
    }
  }

 private:
  template <class Result>
  WARPKIT_FN static void convert(Total total, Result& result) {
    result = Result(total);
  }

  // Runs of an even length would start in the same banks, but for a gap after every 32 items.
  WARPKIT_FN Total& at(u32 place) { return storage_[place + (place >> (run_ % 2 ? 31 : 5))]; }

  WARPKIT_FN u32 rows(u32 first_row) const { return min(box_.rows - first_row, a_.tile_rows); }
  WARPKIT_FN u64 origin(u32 first_row) const { return box_.origin + first_row * a_.grid.inner; }

  // Calls `visit(i, its distance from the origin)` for each of the items that this thread moves.
  template <u32 UNROLLED, class Visit>
  WARPKIT_FN void for_each_item(u32 first_row, Visit visit) const {
    const u32 all_rows = box_.slabs * rows(first_row);
#pragma unroll UNROLLED
    for (u32 i = 0; i < ITEMS; i++) {
      const auto [row, column] = a_.grid.width.divide(threadIdx.x + i * AXIS_THREADS);
      if (row < all_rows && column < box_.columns) visit(i, row * a_.grid.inner + column);
    }
  }

  const AxisArguments& a_;
  const AxisBox& box_;
  Storage& storage_;
  const u32 run_;  // The rows of a share.
  Array<Item, ITEMS> loaded_ = {};
};

// Unless the depth is 1, a block has no more shares than threads. A depth of 1 needs whole lines in one tile. The
// results may take the place of the items.
template <class Monoid>
WARPKIT_FN void scan_axis(const AxisArguments& a) {
  using Total = typename Monoid::Total;
  __shared__ typename AxisTile<Monoid>::Storage storage;
  __shared__ Uninitialized<Total, AXIS_THREADS> totals;
  const Monoid monoid{a.monoid};
  const AxisBox box(a.grid);
  const AxisShare mine(a, box, threadIdx.x);
  AxisTile<Monoid> tile(a, box, storage);
  pdl_launch_dependents();
  pdl_wait();

  tile.load(0);
  Total carry = a.totals_only ? monoid.identity() : from_bits<Total>(a.monoid.initial);
  if (!a.totals_only && box.part > 0) {
    const Total earlier = reduce_earlier_parts(a, box, mine, monoid);
    carry = monoid(carry, scan_axis_shares(a, mine, monoid, earlier, totals.data()).total);
  }

#pragma unroll 1
  for (u32 row = 0; row < box.rows; row += a.tile_rows) {
    tile.stage(monoid);
    if (row + a.tile_rows < box.rows) tile.load(row + a.tile_rows);

    Total start = carry;
    if (a.depth.value > 1) {
      Total total = monoid.identity();
      tile.for_each_in_run(row, mine, [&](Total item) { total = monoid(total, item); });
      const Prefix<Total> prefix = scan_axis_shares(a, mine, monoid, total, totals.data());
      start = monoid(carry, prefix.before), carry = monoid(carry, prefix.total);
    }
    if (a.totals_only) continue;

#pragma unroll 1
    for (u32 number = threadIdx.x; number < box.slabs * a.depth.value * a.grid.width.value; number += AXIS_THREADS) {
      Total total = start;
      tile.for_each_in_run(row, AxisShare(a, box, number), [&](Total& item) {
        const Total before = total;
        total = monoid(total, item);
        item = a.monoid.exclusive ? before : total;
      });
    }
    __syncthreads();
    tile.store(row);
  }
  if (a.totals_only && threadIdx.x < box.columns) axis_partial<Total>(a, box, box.part, threadIdx.x) = carry;
}

}  // namespace warpkit::detail
