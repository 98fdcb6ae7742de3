// An item's key and its index in one unsigned number, so that one comparison also breaks ties.
//
//   | ordered key: 32 or 64 | tiebreak: 32 |
//
// The tiebreak falls as the index rises. So no two items of a row have the same packed key, the greater one is the
// better, and 0 is free to mean "no item".
#pragma once
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/u128.cuh>

namespace warpkit::detail {

template <class T>
using PackedKey = Conditional<sizeof(T) == 8, u128, u64>;

constexpr u32 BEST_TIEBREAK = ~0u;

WARPKIT_FN u64 pack_key(u32 key, u32 tiebreak) { return u64(key) << 32 | tiebreak; }
WARPKIT_FN u128 pack_key(u64 key, u32 tiebreak) { return {key << 32 | tiebreak, key >> 32}; }
WARPKIT_FN u32 key_of(u64 packed_key) { return packed_key >> 32; }
WARPKIT_FN u64 key_of(u128 packed_key) { return u64(packed_key >> 32); }

}  // namespace warpkit::detail
