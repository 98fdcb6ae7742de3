// A stable LSD radix sort by a block, of numbers alone or with a value for each.
//
// Each pass takes the next 8 bits of the keys:
//   1. The items go through shared memory into the warp-striped layout, in their order so far.
//   2. `RadixRank` gives each its place in the order of this digit.
// After the last pass they go from those places back to the blocked layout.
#pragma once
#include <warpkit/block/exchange.cuh>
#include <warpkit/core/half.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/radix_rank.cuh>

namespace warpkit {

// Shared memory for N keys of type K from each thread, and for as many values. A barrier must come between two uses.
template <class K, u32 THREADS, u32 N, class V = K>
struct RadixSortStorage {
  static_assert(THREADS != DYNAMIC && THREADS % WARP_SIZE == 0, "a known number of whole warps");
  detail::RadixRankStorage<THREADS> rank;
  union {
    ExchangeStorage<K, THREADS, N> keys;
    ExchangeStorage<V, THREADS, N> values;
  };
};

namespace detail {

// The order of a type that is known at compile time. `Before` is Less or Greater.
template <class K, class Before>
WARPKIT_FN KeyOrder key_order_of() {
  static_assert(is_same<Before, Less> || is_same<Before, Greater>, "a radix sort's order is Less or Greater");
  constexpr u64 ALL = Bits<K>(~0ull), SIGN = ALL ^ ALL >> 1, FLIP = is_same<Before, Greater> ? ALL : 0;
  constexpr u32 FRACTION = is_same<K, f16>    ? 10
                           : is_same<K, bf16> ? 7
                           : is_same<K, f32>  ? 23
                           : is_same<K, f64>  ? 52
                                              : 0;
  if constexpr (FRACTION > 0) {
    return {SIGN, SIGN, SIGN - (1ull << FRACTION), FLIP};
  } else {
    return {K(-1) < K(1) ? SIGN : 0, 0, ALL, FLIP};
  }
}

// `move_values(to, from)` follows each exchange of the keys.
template <class Before, class K, u32 THREADS, u32 N, class V, class MoveValues>
WARPKIT_FN void radix_sort_tile(Array<K, N>& keys, u32 count, RadixSortStorage<K, THREADS, N, V>& storage,
                                u32 begin_bit, u32 end_bit, MoveValues move_values) {
  const KeyOrder order = key_order_of<K, Before>();
  const WarpStriped<THREADS, N> tile(THREADS * N);
  const Places blocked = {thread_rank() * N, 1};
  Array<u32, N> places;
  const auto move = [&](Places from) {
    const auto to = [&](u32 i) { return places[i]; };
    exchange<BlockGroup>(keys, to, from, storage.keys);
    move_values(to, from);
  };

#pragma unroll
  for (u32 i = 0; i < N; i++) places[i] = blocked.first + i;
  end_bit = min(end_bit, u32(8 * sizeof(K)));
#pragma unroll 1
  for (u32 bit = begin_bit; bit < end_bit; bit += DIGIT_BITS) {
    move({tile.first, WARP_SIZE});
    // The items past `count` are last already, and the greatest digit keeps them there.
    const u32 mask = (1 << min(end_bit - bit, DIGIT_BITS)) - 1;
#pragma unroll
    for (u32 i = 0; i < N; i++) places[i] = tile.position(i) < count ? order.key(keys[i]) >> bit & mask : DIGITS - 1;
    RadixRank<THREADS, N>(places, tile, storage.rank).finish(true);
  }
  move(blocked);
}

}  // namespace detail

// Sorts the first `count` keys of a blocked tile, and leaves the others as they are. The keys are integers or floats,
// and `Before` is Less or Greater. The zeros are equal, NaN is the greatest, and equal keys keep their order. Only the
// bits from `begin_bit` to just before `end_bit` count, of an unsigned number that rises with the key.
template <class K, u32 THREADS, u32 N, class V, class Before = Less>
WARPKIT_FN void block_radix_sort(Array<K, N>& keys, u32 count, RadixSortStorage<K, THREADS, N, V>& storage, Before = {},
                                 u32 begin_bit = 0, u32 end_bit = 8 * sizeof(K)) {
  detail::radix_sort_tile<Before>(keys, count, storage, begin_bit, end_bit, [](auto, detail::Places) {});
}

// The same, with a value that moves with each key.
template <class K, u32 THREADS, u32 N, class V, class Before = Less>
WARPKIT_FN void block_radix_sort_pairs(Array<K, N>& keys, Array<V, N>& values, u32 count,
                                       RadixSortStorage<K, THREADS, N, V>& storage, Before = {}, u32 begin_bit = 0,
                                       u32 end_bit = 8 * sizeof(K)) {
  detail::radix_sort_tile<Before>(keys, count, storage, begin_bit, end_bit, [&](auto to, detail::Places from) {
    __syncthreads();  // The values take the keys' memory.
    detail::exchange<detail::BlockGroup>(values, to, from, storage.values);
  });
}

}  // namespace warpkit
