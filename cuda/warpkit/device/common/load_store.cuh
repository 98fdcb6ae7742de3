// How reductions and scans read their items and write their results.
//
// Kernels take a loader and a storer as template parameters, so that fusing work into either costs nothing. `Load` and
// `Store` are the plain ones, and show what each must offer; `Evaluate` (jit/evaluate.cuh) is a loader that computes
// its items. The storer of a reduction is simply a function of (segment, total).
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/core/thread.cuh>

namespace warpkit::detail {

// How many items of this many bytes a thread moves at once.
template <u32 BYTES>
constexpr u32 ITEMS_AT_ONCE = 16 % BYTES == 0 ? 16 / BYTES : 1;

template <class T>
struct Load {
  const T* from;

  WARPKIT_FN T operator()(u64 at) const { return from[at]; }

  // Starts to load N items. `streams` says that they will not be read again, and may leave the caches first.
  template <u32 N>
  WARPKIT_FN Words<T, N> words(u64 at, bool streams = false) const {
    if constexpr (N * sizeof(T) == 16) {
      if (streams && is_word_aligned<N>(from + at)) return {__ldcs(reinterpret_cast<const uint4*>(from + at))};
    }
    return load_words<N>(from + at);
  }

  // Turns what `words` loaded into items. Until then, the load can stay in flight.
  template <u32 N>
  WARPKIT_FN Array<T, N> unpack(const Words<T, N>& words, u64) const {
    return bit_cast<Array<T, N>>(words);
  }

  // Copies N items into shared memory. They are there after the next `await_copies`.
  template <u32 N>
  WARPKIT_FN void stage(T* to, u64 at) const {
    copy_async<N>(to, from + at);
  }

  // One thread calls it.
  WARPKIT_FN void prefetch(u64 at, u32 count) const { prefetch_to_l2(from + at, count); }
};

// A warp starts to copy STEPS vectors of N items for each lane into shared memory, where `slot(at)` is the place for
// the vector that starts with item `at`. It has `count` items from `begin`, and the rest become `padding`.
template <u32 N, u32 STEPS, u32 UNROLLED = STEPS, class Loader, class T, class Slot>
WARPKIT_FN void stage_warp_tile(const Loader& load, u64 begin, u32 count, T padding, Slot slot) {
  constexpr u32 ITEMS = WARP_SIZE * STEPS * N;
  if (count == ITEMS) {
#pragma unroll UNROLLED
    for (u32 step = 0, at = lane_index() * N; step < STEPS; step++, at += WARP_SIZE * N)
      load.template stage<N>(slot(at), begin + at);
  } else {
#pragma unroll 4
    for (u32 at = lane_index(); at < ITEMS; at += WARP_SIZE)
      slot(at / N * N)[at % N] = at < count ? load(begin + at) : padding;
  }
}

// Writes totals to memory, converted to T.
template <class T>
struct Store {
  using Result = T;
  T* to;
  bool streams = false;  // Whether results should leave the cache first, and so spare the items that were prefetched.

  WARPKIT_FN void operator()(u64 at, T result) const { to[at] = result; }

  template <u32 N>
  WARPKIT_FN void items(u64 at, const Array<T, N>& results) const {
    if constexpr (sizeof(results) == 16) {
      if (streams && is_word_aligned<N>(to + at))
        return __stcs(reinterpret_cast<uint4*>(to + at), bit_cast<uint4>(results));
    }
    store_items(to + at, results);
  }
};

}  // namespace warpkit::detail
