// The warp-striped arrangement of a tile: each warp has consecutive items, and its lanes take turns at them.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/detail/branch_free.cuh>

namespace warpkit::detail {

// A branch for each item would cost more than the work, so the last warp with any items pads its part with copies of
// the last one. Padding goes through every step, but is never stored.
template <u32 THREADS, u32 ITEMS>
struct WarpStriped {
  u32 count, rounds, first;
  i32 left;  // The items from this warp's first on.

  // A short tile takes fewer rounds, so that it still keeps most warps busy.
  WARPKIT_FN explicit WarpStriped(u32 count) : count(count) {
    const u32 needed = div_ceil(count, THREADS);
    rounds = min(needed <= 4 ? 4 : needed <= 8 ? 8 : div_ceil(needed, STEP) * STEP, ITEMS);
    first = warp_index() * warp_items() + lane_index();
    // A shuffle tells the compiler that the lanes agree.
    left = __shfl_sync(ALL_LANES, count - first, 0);
  }

  WARPKIT_FN u32 warp_items() const { return rounds * WARP_SIZE; }
  WARPKIT_FN u32 padding() const { return (warp_items() - count % warp_items()) % warp_items(); }
  WARPKIT_FN bool is_warp_full() const { return left >= i32(warp_items()); }
  WARPKIT_FN u32 position(u32 i) const { return first + i * WARP_SIZE; }
  WARPKIT_FN bool has(u32 i) const { return i32(i * WARP_SIZE) < i32(count - first); }

  // Calls f(i) for each of this thread's items, padding included.
  template <class F>
  WARPKIT_FN void each(F f) const {
    if (left <= 0) return;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (may_stop_at(i) && i == rounds) return;
      f(i);
    }
  }

  template <class T>
  WARPKIT_FN Array<T, ITEMS> load(const T* items) const {
    Array<T, ITEMS> mine = zeros<T, ITEMS>();
    if (is_warp_full()) {
      each([&](u32 i) { mine[i] = (items + first)[i * WARP_SIZE]; });
    } else {
      each([&](u32 i) { mine[i] = items[min(position(i), count - 1)]; });
    }
    return mine;
  }

  // Gives each item of padding the number pad(i).
  template <class F>
  WARPKIT_FN void fill(Array<u32, ITEMS>& numbers, F pad) const {
    if (!is_warp_full()) each([&](u32 i) { numbers[i] = has(i) ? numbers[i] : pad(i); });
  }

 private:
  // Instructions overlap only between the places where a tile may stop, so there are few.
  static constexpr u32 STEP = ITEMS < 16 ? 2 : 8;
  WARPKIT_FN static constexpr bool may_stop_at(u32 i) { return i == 4 || (i >= 8 && i % STEP == 0); }
};

}  // namespace warpkit::detail
