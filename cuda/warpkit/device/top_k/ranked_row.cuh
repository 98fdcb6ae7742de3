// A row of items, seen as packed keys.
#pragma once
#include <warpkit/detail/key_range.cuh>
#include <warpkit/detail/vector_max.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 MAX_RANKED_ROW = 0x80000000;

// Ranks items as the float T, largest first. What the compiler knows takes no registers and fewer instructions.
template <class T>
struct LogitOrder {
  using Item = T;

  WARPKIT_FN KeyOrder operator()() const {
    constexpr u64 SIGN = 1ull << (8 * sizeof(T) - 1);
    return {SIGN, SIGN, is_same<T, f32> ? 0x7f800000u : is_same<T, bf16> ? 0x7f80u : 0x7c00u, 0};
  }
};

// Ranks items as the type T, in an order that the kernel was given.
template <class T>
struct GivenOrder {
  using Item = T;
  const KeyOrder& order;

  // Of a float's order only the direction has to be read.
  WARPKIT_FN KeyOrder operator()() const {
    if constexpr (HAS_NATIVE_MAX<T>)
      return {LogitOrder<T>{}().sign, LogitOrder<T>{}().sign, order.infinity, order.flip};
    return order;
  }
};

// A vector whose items stay packed until they are used, which saves registers.
template <class T>
struct alignas(16) PackedVector {
  Array<u32, 4> words;

  WARPKIT_FN Vector<T> unpack() const { return bit_cast<Vector<T>>(words); }

  // Item i of floats.
  WARPKIT_FN f32 number(u32 i) const {
    if constexpr (is_same<T, bf16>) return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
    return f32(unpack()[i]);
  }
};

// Its aligned middle is read as vectors. The unaligned head and tail are its scalars, which are read one by one.
template <class T, class Order = GivenOrder<T>>
struct RankedRow {
  using Item = typename Order::Item;
  using S = PackedKey<T>;
  static constexpr u32 WIDTH = VECTOR_ITEMS<T>;

  const T* items;
  Order order;
  u32 length, head, vectors, scalars;
  u32 shift;  // Tiebreaks fill their 32 bits from the top, so that a histogram can tell ties apart.

  WARPKIT_FN RankedRow(const T* items, u32 length, Order order = {})
      : items(items),
        order(order),
        length(length),
        head(min(items_until_aligned(items), length)),
        vectors((length - head) / WIDTH),
        scalars(length - vectors * WIDTH),
        shift(32 - bit_width(length | 1)) {}

  WARPKIT_FN u32 vector_start(u32 vector) const { return head + vector * WIDTH; }
  WARPKIT_FN u32 scalar_position(u32 scalar) const { return scalar < head ? scalar : scalar + vectors * WIDTH; }

  WARPKIT_FN T item(u32 position) const { return items[position]; }

  // The load is an ordinary one: a read-only one could be moved above the wait for the previous kernel.
  WARPKIT_FN PackedVector<T> load(u32 index) const {
    return bit_cast<PackedVector<T>>(uint4(reinterpret_cast<const uint4*>(items + head)[index]));
  }

  WARPKIT_FN Key<T> key(Item item) const { return order().key(item); }
  WARPKIT_FN Item item_with(Key<T> key) const { return order().template item<Item>(key); }

  WARPKIT_FN S packed_key(Key<T> key, u32 position) const { return pack_key(key, ~(position << shift)); }
  WARPKIT_FN S packed_key_at(u32 position) const { return packed_key(key(Item(item(position))), position); }
  WARPKIT_FN u32 position_of(S packed_key) const { return ~u32(packed_key) >> shift; }

  WARPKIT_FN Array<S, WIDTH> packed_keys(PackedVector<T> vector, u32 index) const {
    Array<Item, WIDTH> items;
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++) items[i] = Item(vector.unpack()[i]);
    const Array<Key<T>, WIDTH> keys = keys_of(items, order());
    Array<S, WIDTH> packed_keys;
    u32 tiebreak = ~(vector_start(index) << shift);
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++, tiebreak -= 1 << shift) packed_keys[i] = pack_key(keys[i], tiebreak);
    return packed_keys;
  }

  // Past the last scalar it is 0.
  WARPKIT_FN S scalar_key(u32 scalar) const { return scalar < scalars ? packed_key_at(scalar_position(scalar)) : 0; }

  WARPKIT_FN Key<T> best_key(PackedVector<T> vector) const {
    return greatest_key<T, Item>(vector.unpack(), order_without_nans());
  }

  template <u32 N>
  WARPKIT_FN Key<T> best_key(const Array<PackedVector<T>, N>& vectors) const {
    return greatest_key<T, Item>(bit_cast<Array<T, N * WIDTH>>(vectors), order_without_nans());
  }

  // The only NaN that the hardware's maximum gives is all ones, and its key needs no special case.
  WARPKIT_FN KeyOrder order_without_nans() const {
    KeyOrder simpler = order();
    if constexpr (HAS_NATIVE_MAX<T>) simpler.infinity = ~0ull;
    return simpler;
  }

  // The item's own bits. Only zeros and NaNs have to be read again.
  WARPKIT_FN T item_of(S packed_key) const {
    const Key<T> key = key_of(packed_key);
    return order().template is_shared<T>(key) ? item(position_of(packed_key)) : item_with(key);
  }
};

}  // namespace warpkit::detail
