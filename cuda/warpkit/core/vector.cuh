// Sixteen bytes at a time.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {
namespace detail {

// Items in the widest access.
template <class T>
constexpr u32 VECTOR_ITEMS = 16 / sizeof(T);

template <class T>
using Vector = Array<T, VECTOR_ITEMS<T>>;

// How many items come before the first one that is aligned to 16 bytes.
template <class T>
WARPKIT_FN u32 items_until_aligned(const T* items) {
  return (0 - u32(reinterpret_cast<u64>(items))) % 16 / sizeof(T);
}

// The widest access that divides BYTES.
template <u32 BYTES>
using Word = Conditional<BYTES % 16 == 0, uint4, Bits<u8[BYTES % 8 == 0 ? 8 : BYTES & (0 - BYTES)]>>;

template <class T, u32 N>
using Words = Array<Word<N * sizeof(T)>, N * sizeof(T) / sizeof(Word<N * sizeof(T)>)>;

template <u32 N, class T>
WARPKIT_FN bool is_word_aligned(const T* items) {
  return reinterpret_cast<u64>(items) % sizeof(Word<N * sizeof(T)>) == 0;
}

// Narrow items stay packed until they are used, which saves registers and lets several loads be in flight.
template <u32 N, class T>
WARPKIT_FN Words<T, N> load_words(const T* from) {
  if (is_word_aligned<N>(from)) return *reinterpret_cast<const Words<T, N>*>(from);
  Uninitialized<T, N> items;
#pragma unroll
  for (u32 i = 0; i < N; i++) items[i] = from[i];
  return bit_cast<Words<T, N>>(items);
}

template <u32 N, class T>
WARPKIT_FN Array<T, N> load_aligned(const T* from) {
  const Words<T, N> words = *reinterpret_cast<const Words<T, N>*>(from);
  return bit_cast<Array<T, N>>(words);
}

template <u32 N, class T>
WARPKIT_FN void store_aligned(T* to, const Array<T, N>& items) {
  *reinterpret_cast<Words<T, N>*>(to) = bit_cast<Words<T, N>>(items);
}

}  // namespace detail

// N consecutive items from any address, in the widest accesses if it is aligned for them.
template <u32 N, class T>
WARPKIT_FN Array<T, N> load_items(const T* from) {
  return detail::bit_cast<Array<T, N>>(detail::load_words<N>(from));
}

template <u32 N, class T>
WARPKIT_FN void store_items(T* to, const Array<T, N>& items) {
  if (detail::is_word_aligned<N>(to)) return detail::store_aligned(to, items);
#pragma unroll
  for (u32 i = 0; i < N; i++) to[i] = items[i];
}

}  // namespace warpkit
