// Prefix scans across a warp.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {

// What an exclusive scan returns. Both start from its initial value.
template <class T>
struct Prefix {
  T before;  // Over the threads before this one.
  T total;   // Over all of them.
};

namespace detail {

// A lane that is not `live` keeps its value from the operator. Only the last lanes of a group may be such.
template <class T, class Op>
WARPKIT_FN T scan_lanes(T value, Op op, u32 lanes, bool live, u32 members) {
#pragma unroll
  for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
    if (distance >= lanes) break;
    const T before = shuffle_up(value, distance, members);
    if (live && (lane_index() & (lanes - 1)) >= distance) value = op(before, value);
  }
  return value;
}

}  // namespace detail

// Scans one thread's items in place.
template <class T, u32 N, class Op>
WARPKIT_FN void thread_inclusive_scan(Array<T, N>& items, Op op) {
#pragma unroll
  for (u32 i = 1; i < N; i++) items[i] = op(items[i - 1], items[i]);
}

template <class T, u32 N, class Op>
WARPKIT_FN void thread_exclusive_scan(Array<T, N>& items, Op op, T initial) {
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    const T item = items[i];
    items[i] = initial;
    if (i + 1 < N) initial = op(initial, item);
  }
}

// Combines the values of the lanes up to and including this one, in lane order, within each aligned group of `lanes`
// lanes, a power of two. All 32 lanes call it.
template <class T, class Op>
WARPKIT_FN T warp_inclusive_scan(T value, Op op, u32 lanes = WARP_SIZE) {
  return detail::scan_lanes(value, op, lanes, true, ALL_LANES);
}

// The same over the first `count` lanes. The others get their own values back.
template <class T, class Op>
WARPKIT_FN T warp_inclusive_scan_first(T value, Op op, u32 count, u32 members = ALL_LANES) {
  return detail::scan_lanes(value, op, WARP_SIZE, lane_index() < count, members);
}

// Combines `initial` with the values of the group's lanes before this one, and with all of the group's.
template <class T, class Op>
WARPKIT_FN Prefix<T> warp_exclusive_scan(T value, Op op, T initial, u32 lanes = WARP_SIZE) {
  const T through = op(initial, warp_inclusive_scan(value, op, lanes)), before = shuffle_up(through, 1);
  return {lane_index() & (lanes - 1) ? before : initial, shuffle(through, lane_index() | (lanes - 1))};
}

}  // namespace warpkit
