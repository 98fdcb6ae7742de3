// The three parts that a reduction or a scan is made of. The kernels take each as a template parameter.
//
// A load gives the items. `Load` below reads memory, and `Evaluate` computes an expression.
//
// A fold is a monoid. It has the types `Item` and `Total`, and
//   Total identity()
//   Total lift(Item, u64 index)
//   Total operator()(Total earlier, Total later)
// `WithIdentity` makes one of an operator that has no identity. For `reduce_rows` it must be commutative, and have
//   Total absorb(Total, Array<Item, N>, u64 index)
//   Total across_lanes(Total, u32 lanes), which is warp_reduce or something quicker
//
// A store takes the results: see `Store` for a scan's. A reduction's is a function of (segment, total).
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// How a launch divides the work.
WARPKIT_MIRROR struct WorkPlan {
  Shape shape;
  void* state;     // By rows, counters and mailboxes, all zero. By tiles, their totals.
  void* partials;  // For `normalize`: a total for each segment.
  u32 lanes;       // By rows: how many threads of a warp take a row, or 0 if whole blocks do.
  u32 parts;       // By rows: how many blocks take a row.
  u32 segments;    // By tiles: how many segments each block of a reduction checks for emptiness.
  u32 slots;       // By tiles: each thread's share. Odd, so that threads read different banks.
  u32 ahead;       // By tiles: how far ahead to prefetch, or 0.
  u32 resident;    // By tiles: whether the launch keeps all blocks resident.
};

// How many items of this many bytes a thread moves at once.
template <u32 BYTES>
constexpr u32 ITEMS_AT_ONCE = 16 % BYTES == 0 ? 16 / BYTES : 1;

template <class T>
struct Load {
  const T* from;

  WARPKIT_FN T operator()(u64 at) const { return from[at]; }

  // `streams` says that these items may leave the caches first.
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

  // Into shared memory, by the next `await_copies`.
  template <u32 N>
  WARPKIT_FN void stage(T* to, u64 at) const {
    copy_async<N>(to, from + at);
  }

  // One thread calls it.
  WARPKIT_FN void prefetch(u64 at, u32 count) const { prefetch_to_l2(from + at, count); }
};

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

// Adds an identity that the operator never sees.
template <class T, class Op>
struct WithIdentity {
  using Item = T;
  struct Total {
    T value;
    u32 exists;

    WARPKIT_FN explicit operator T() const { return value; }
  };
  Op op;

  WARPKIT_FN Total identity() const { return {}; }
  WARPKIT_FN Total map(T item, u64) const { return {item, true}; }

  WARPKIT_FN Total operator()(Total a, Total b) const {
    return a.exists && b.exists ? Total{op(a.value, b.value), true} : a.exists ? a : b;
  }

  template <u32 N>
  WARPKIT_FN Total accumulate(Total total, const Array<T, N>& items, u64) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) total = (*this)(total, {items[i], true});
    return total;
  }

  WARPKIT_FN Total across_lanes(Total total, u32 lanes) const { return warp_reduce(total, *this, lanes); }
};

}  // namespace warpkit::detail
