// Scan of short rows, straight from global memory. No row needs another block, so this has far less latency than a scan
// by tiles (scan.cuh).
//
// A group of threads takes each row (common/row_group.cuh), and steps along it. In a step each thread has a few
// consecutive items: it reduces them, the group scans those totals, and it scans its items from the total before them.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/row_group.cuh>

namespace warpkit::detail {

// A thread's items in each step.
WARPKIT_MIRROR constexpr u32 SCAN_ROWS_ITEMS = 4;

// The results may take the place of the items.
template <class Monoid, class Result>
WARPKIT_FN void scan_rows(const MonoidArguments& a) {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  constexpr u32 N = SCAN_ROWS_ITEMS;
  __shared__ BlockStorage<Total, DYNAMIC> storage[2];
  pdl_launch_dependents();

  // Locating a plain row reads no memory, so it can overlap the kernel before.
  if (a.plan.shape.kind != SHAPE_ROWS) pdl_wait();
  const RowGroup group(a.plan);
  const Monoid monoid{a};
  const Item* const items = static_cast<const Item*>(a.items) + group.span.begin;
  Result* const results = static_cast<Result*>(a.results) + group.span.begin;
  const u32 length = group.span.length, first = group.rank * N, step = group.size * N;
  pdl_wait();

  // Whatever stands for the items past the row's end reaches no result.
  const auto load = [&](u32 at) {
    if (at + N <= length) return load_items<N>(items + at);
    Array<Item, N> some = {};
#pragma unroll
    for (u32 i = 0; i < N - 1; i++) {
      if (at + i < length) some[i] = items[at + i];
    }
    return some;
  };

  Total carry = from_bits<Total>(a.initial);
  Array<Item, N> next = load(first);
#pragma unroll 1
  for (u32 done = 0, turn = 0; __any_sync(ALL_LANES, done < length); done += step, turn ^= 1) {
    const u32 at = done + first;
    Array<Total, N> totals;
#pragma unroll
    for (u32 i = 0; i < N; i++) totals[i] = monoid.map(next[i], 0);
    next = load(at + step);

    const Total own = thread_reduce(totals, monoid);
    const Prefix<Total> prefix = a.plan.lanes ? warp_exclusive_scan(own, monoid, carry, a.plan.lanes)
                                              : block_exclusive_scan<DYNAMIC>(own, monoid, carry, storage[turn]);
    carry = prefix.total;

    Array<Result, N> scanned;
    Total before = prefix.before;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const Total through = monoid(before, totals[i]);
      scanned[i] = Result(a.exclusive ? before : through);
      before = through;
    }
    if (at + N <= length) {
      store_items(results + at, scanned);
    } else {
#pragma unroll
      for (u32 i = 0; i < N - 1; i++) {
        if (at + i < length) results[at + i] = scanned[i];
      }
    }
  }
}

}  // namespace warpkit::detail
