// Copies consecutive items between global and shared memory, in vectors whatever their address.
//
// That works if both sides are as far from a multiple of 16 bytes. So the run starts `vector_skew` items into its
// buffer in shared memory, and only its two ends move in smaller pieces.
#pragma once
#include <warpkit/core/async.cuh>

namespace warpkit::detail {

// A run's skew is under this. Items that straddle vectors get none, and are mostly copied in pieces.
template <class T>
constexpr u32 VECTOR_SKEWS = 16 % sizeof(T) == 0 ? 16 / sizeof(T) : 1;

WARPKIT_FN u32 low_address(const void* pointer) { return reinterpret_cast<u64>(pointer); }

template <class T>
WARPKIT_FN u32 vector_skew(const T* items) {
  return low_address(items) / u32(sizeof(T)) % VECTOR_SKEWS<T>;
}

// The block's first so many `threads` call `copy(to, from)` for the words of `count` items.
template <class T, class Copy>
WARPKIT_FN void copy_run(T* to, const T* from, u32 count, u32 threads, Copy copy) {
  const u32 bytes = count * sizeof(T);
  const u32 head = (low_address(to) - low_address(from)) % 16 ? bytes : min((0 - low_address(from)) % 16, bytes);
  const u32 tail = bytes - (bytes - head) % 16;
  const auto copy_words = [&](auto word, u32 begin, u32 end) {
    using W = decltype(word);
#pragma unroll 1
    for (u32 at = begin + threadIdx.x * sizeof(W); at < end; at += threads * sizeof(W)) {
      const W* const source = reinterpret_cast<const W*>(reinterpret_cast<const u8*>(from) + at);
      __builtin_assume(reinterpret_cast<u64>(source) % sizeof(W) == 0);
      copy(reinterpret_cast<W*>(reinterpret_cast<u8*>(to) + at), source);
    }
  };
  copy_words(uint4(), head, tail);
  copy_words(Word<alignof(T)>(), 0, head);
  copy_words(Word<alignof(T)>(), tail, bytes);
}

// To shared memory. The items are there after `await_copies` and a barrier.
template <class T>
WARPKIT_FN void start_loading_run(T* to, const T* from, u32 count, u32 threads) {
  copy_run(to, from, count, threads, [](auto* to, const auto* from) { copy_async<1>(to, from); });
}

template <class T>
WARPKIT_FN void store_run(T* to, const T* from, u32 count, u32 threads) {
  copy_run(to, from, count, threads, [](auto* to, const auto* from) { *to = *from; });
}

}  // namespace warpkit::detail
