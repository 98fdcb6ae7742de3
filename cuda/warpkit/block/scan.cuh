// Prefix scans across a block. THREADS and the storage are as for reductions.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit {
namespace detail {

// Scans the first `count` threads with no initial value, so thread 0's `before` means nothing.
template <u32 THREADS, class T, class Op>
WARPKIT_FN Prefix<T> scan_threads(T value, Op op, u32 count, bool is_whole, BlockStorage<T, THREADS>& totals) {
  // Scan each warp, and share its total.
  const bool are_warps_whole = is_whole && THREADS % WARP_SIZE == 0;
  const u32 lanes = are_warps_whole ? WARP_SIZE : lanes_among(count), members = warp_members<THREADS>();
  const T through = warp_inclusive_scan_first(value, op, lanes, members), in_warp = shuffle_up(through, 1, members);
  if (lane_index() + 1 == lanes) totals[warp_index()] = through;
  __syncthreads();

  // Scan the totals.
  const u32 warps = div_ceil(count, WARP_SIZE);
  Prefix<T> prefix = {totals[0], totals[0]};
  if constexpr (MAX_WARPS<THREADS> <= FEW_WARPS || THREADS % WARP_SIZE != 0) {
#pragma unroll
    for (u32 warp = 1; warp < MAX_WARPS<THREADS>; warp++) {
      if (warp == warp_index()) prefix.before = prefix.total;
      if (warp < warps) prefix.total = op(prefix.total, totals[warp]);
    }
  } else {
    const T scanned = warp_inclusive_scan_first(totals[min(lane_index(), warps - 1)], op, warps);
    prefix = {shuffle(scanned, max(warp_index(), 1u) - 1), shuffle(scanned, warps - 1)};
  }
  if (lane_index() > 0 && lane_index() < lanes) prefix.before = warp_index() ? op(prefix.before, in_warp) : in_warp;
  return prefix;
}

template <class T, class Op>
WARPKIT_FN Prefix<T> start_from(T initial, Op op, Prefix<T> prefix, bool live) {
  return {thread_rank() > 0 && live ? op(initial, prefix.before) : initial, op(initial, prefix.total)};
}

}  // namespace detail

// Combines `initial` with the values of the threads before this one, in thread order, and with all of them.
template <u32 THREADS, class T, class Op>
WARPKIT_FN Prefix<T> block_exclusive_scan(T value, Op op, T initial, BlockStorage<T, THREADS>& storage) {
  const Prefix<T> prefix = detail::scan_threads(value, op, detail::block_threads<THREADS>(), true, storage);
  return detail::start_from(initial, op, prefix, true);
}

// The same over the first `count` threads, at least one. The others' values never reach the operator, and only their
// `total` means anything.
template <u32 THREADS, class T, class Op>
WARPKIT_FN Prefix<T> block_exclusive_scan_first(T value, Op op, T initial, u32 count,
                                                BlockStorage<T, THREADS>& storage) {
  return detail::start_from(initial, op, detail::scan_threads(value, op, count, false, storage),
                            detail::thread_rank() < count);
}

// Combines the values of the threads up to and including this one.
template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_inclusive_scan(T value, Op op, BlockStorage<T, THREADS>& storage) {
  const T before = detail::scan_threads(value, op, detail::block_threads<THREADS>(), true, storage).before;
  return detail::thread_rank() > 0 ? op(before, value) : value;
}

// The same over the first `count` threads, at least one. The others get their own values back.
template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_inclusive_scan_first(T value, Op op, u32 count, BlockStorage<T, THREADS>& storage) {
  const T before = detail::scan_threads(value, op, count, false, storage).before;
  return detail::thread_rank() > 0 && detail::thread_rank() < count ? op(before, value) : value;
}

// Scans N consecutive items from each thread in place, and returns the block's total.
template <u32 THREADS, class T, u32 N, class Op>
WARPKIT_FN T block_exclusive_scan(Array<T, N>& items, Op op, T initial, BlockStorage<T, THREADS>& storage) {
  const Prefix<T> prefix = block_exclusive_scan(thread_reduce(items, op), op, initial, storage);
  thread_exclusive_scan(items, op, prefix.before);
  return prefix.total;
}

template <u32 THREADS, class T, u32 N, class Op>
WARPKIT_FN T block_inclusive_scan(Array<T, N>& items, Op op, BlockStorage<T, THREADS>& storage) {
  const Prefix<T> prefix =
      detail::scan_threads(thread_reduce(items, op), op, detail::block_threads<THREADS>(), true, storage);
  if (detail::thread_rank() > 0) items[0] = op(prefix.before, items[0]);
  thread_inclusive_scan(items, op);
  return prefix.total;
}

// The exclusive sum of a number from each thread.
template <u32 THREADS, class T>
WARPKIT_FN Prefix<T> block_exclusive_sum(T value, BlockStorage<T, THREADS>& storage) {
  if constexpr (detail::is_integer<T> && THREADS % WARP_SIZE == 0) {
    // Integers can be subtracted exactly, and reduced in hardware.
    const T through = warp_inclusive_scan(value, Sum{});
    if (lane_index() == WARP_SIZE - 1) storage[warp_index()] = through;
    __syncthreads();
    const T total = lane_index() < detail::block_threads<THREADS>() / WARP_SIZE ? storage[lane_index()] : T(0);
    const T earlier_warps = warp_reduce(lane_index() < warp_index() ? total : T(0), Sum{});
    return {earlier_warps + through - value, warp_reduce(total, Sum{})};
  } else {
    return block_exclusive_scan(value, Sum{}, T(0), storage);
  }
}

}  // namespace warpkit
