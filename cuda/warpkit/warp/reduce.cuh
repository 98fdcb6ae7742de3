// Reduction across a warp.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit {
namespace detail {

template <class Op>
constexpr bool is_idempotent = is_same<Op, Min> || is_same<Op, Max> || is_same<Op, And> || is_same<Op, Or>;

// The ptxas of CUDA 12.4 may put the high half of a 64-bit maximum in the wrong register. That of 12.8 is known to
// work.
constexpr bool CAN_REDUCE_IN_HALVES = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208;

// Replaces `value` with the whole warp's result, if the card has an instruction for that.
template <class Op, class T>
WARPKIT_FN bool reduce_in_hardware(T& value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, u32> || is_same<T, i32>) {
    if constexpr (is_same<Op, Sum>) value = __reduce_add_sync(ALL_LANES, value);
    if constexpr (is_same<Op, Min>) value = __reduce_min_sync(ALL_LANES, value);
    if constexpr (is_same<Op, Max>) value = __reduce_max_sync(ALL_LANES, value);
    if constexpr (is_same<Op, And>) value = __reduce_and_sync(ALL_LANES, value);
    if constexpr (is_same<Op, Or>) value = __reduce_or_sync(ALL_LANES, value);
    if constexpr (is_same<Op, Xor>) value = __reduce_xor_sync(ALL_LANES, value);
    return is_idempotent<Op> || is_same<Op, Sum> || is_same<Op, Xor>;
  } else if constexpr (is_same<T, u64> && is_same<Op, Max> && CAN_REDUCE_IN_HALVES) {
    const u32 high = __reduce_max_sync(ALL_LANES, u32(value >> 32));
    value = u64(high) << 32 | __reduce_max_sync(ALL_LANES, value >> 32 == high ? u32(value) : 0);
    return true;
  }
#endif
  return false;
}

}  // namespace detail

// Combines one thread's items, in order.
template <class T, u32 N, class Op>
WARPKIT_FN T thread_reduce(const Array<T, N>& items, Op op) {
  T total = items[0];
#pragma unroll
  for (u32 i = 1; i < N; i++) total = op(total, items[i]);
  return total;
}

// Combines the values of each aligned group of `lanes` lanes, a power of two, in lane order. Every lane gets its
// group's result. All 32 lanes call it.
template <class T, class Op>
WARPKIT_FN T warp_reduce(T value, Op op, u32 lanes = WARP_SIZE) {
  if (lanes == WARP_SIZE && detail::reduce_in_hardware<Op>(value)) return value;
  for (u32 distance = 1; distance < lanes; distance *= 2) {
    T earlier = value, later = shuffle_xor(value, distance);
    if (!detail::is_commutative<Op> && lane_index() & distance) earlier = later, later = value;
    value = op(earlier, later);
  }
  return value;
}

// Combines the values of the first `count` lanes, 1 to 32, and gives the result to all `members`, who include them.
// The other lanes' values never reach the operator.
template <class T, class Op>
WARPKIT_FN T warp_reduce_first(T value, Op op, u32 count, u32 members = ALL_LANES) {
  for (u32 distance = 1; distance < count; distance *= 2) {
    const T later = shuffle_down(value, distance, members);
    if ((lane_index() & (2 * distance - 1)) == 0 && lane_index() + distance < count) value = op(value, later);
  }
  return shuffle(value, 0, members);
}

}  // namespace warpkit
