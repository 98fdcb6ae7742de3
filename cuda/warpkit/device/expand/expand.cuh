// Expand: from each owner's count of outputs to each output's owner and rank. It is the load-balanced search of
// Baxter's moderngpu, which shares out owners and outputs together, so that neither a huge count nor a long stretch of
// zeros burdens one warp.
//
// The owners come in windows of 32, and an earlier kernel finds where each window's outputs start (windows.cuh). The
// work is in the order of a window, its outputs, the next window, and so on. Each warp takes an equal share of that:
//   1. It searches for the window in which its share begins.
//   2. It scans a window's counts into starts, one to a lane, while it loads those of the next.
//   3. It writes the window's outputs 32 at a time. Each lane finds its owner by a binary search of shuffles.
//
//   counts   2 0 3      owners   0 0 2 2 2
//   starts   0 2 2      ranks    0 1 0 1 2
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/expand/windows.cuh>

namespace warpkit::detail {

// A window takes about as long as this many outputs.
WARPKIT_MIRROR constexpr u32 EXPAND_WINDOW_COST = 96;
// A warp's share of the work is a multiple of this.
WARPKIT_MIRROR constexpr u32 EXPAND_LEAST_SHARE = 256;

// The outputs that a warp writes for one window.
struct WindowOutputs {
  const ExpandArguments& a;
  u32 first_owner;
  u32 start;  // Of this lane's owner.
  u32 begin, end;

  // Step 3. Stores begin on whole cache lines.
  WARPKIT_FN void write() const {
    constexpr u32 BATCH = 4;
    u32 first = begin / WARP_SIZE * WARP_SIZE, steps = (end - 1 - first) / WARP_SIZE + 1;
#pragma unroll 1
    for (; steps >= BATCH; steps -= BATCH, first += BATCH * WARP_SIZE) write_from<BATCH>(first);
#pragma unroll 1
    for (; steps > 0; steps--, first += WARP_SIZE) write_from<1>(first);
  }

 private:
  // The searches of several steps overlap.
  template <u32 STEPS>
  WARPKIT_FN void write_from(u32 first) const {
    const u32 mine = first + lane_index();
    const u32 earliest = bit_width(__ballot_sync(ALL_LANES, start <= first) | 1) - 1;
    const bool has_one_owner = !__any_sync(ALL_LANES, start > first && start <= first + (STEPS * WARP_SIZE - 1));
    Array<u32, STEPS> owners;
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) owners[i] = STEPS > 1 && has_one_owner ? earliest : 0;
    if (STEPS == 1 || !has_one_owner) {
#pragma unroll
      for (u32 distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (u32 i = 0; i < STEPS; i++)
          add_if_at_least(owners[i], distance, mine + i * WARP_SIZE, shuffle(start, owners[i] + distance));
      }
    }
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) {
      const u32 output = mine + i * WARP_SIZE, rank = output - shuffle(start, owners[i]);
      const bool is_wanted = output - begin < end - begin;
      store_if(is_wanted, a.owners + mine + i * WARP_SIZE, first_owner + owners[i]);
      store_if(is_wanted && a.ranks, a.ranks + mine + i * WARP_SIZE, rank);
    }
  }
};

template <class Count>
WARPKIT_FN void expand(const ExpandArguments& a) {
  constexpr u32 WARPS = EXPAND_THREADS / WARP_SIZE;
  constexpr u64 COST = EXPAND_WINDOW_COST;
  pdl_wait();
  pdl_launch_dependents();
  const Counts<Count> counts(a);
  const u32 windows = div_ceil<u64>(counts.owners, WARP_SIZE), outputs = min(a.starts[a.windows], a.room);

  // In the order of the work, window w and output i of it are at `w * COST + its start` and `w * COST + i`. The
  // shuffles tell the compiler that the lanes agree.
  const u64 work = windows * COST + outputs;
  const u64 share = div_ceil<u64>(work, gridDim.x * WARPS * EXPAND_LEAST_SHARE) * EXPAND_LEAST_SHARE;
  const u64 begin = shuffle((blockIdx.x * WARPS + warp_index()) * share, 0), end = shuffle(min(begin + share, work), 0);
  if (begin >= end) return;
  const auto has_begun = [&](u64 window) { return window * COST + min(a.starts[window], outputs) <= begin; };
  u32 window = shuffle(warp_partition_point(1, windows, has_begun) - 1, 0);

  const SaturatingSum add;
  u32 start = shuffle(a.starts[window], 0);
  Count loaded = counts.load(window);
#pragma unroll 1
  for (u64 cost = window * COST; cost + min(start, outputs) < end; cost += COST, window++) {
    const u32 count = counts.clamp(loaded, window);
    loaded = counts.load(window + 1);
    const u32 through = add(start, warp_inclusive_scan(count, add)), before = shuffle_up(through, 1);
    const u32 next_start = shuffle(through, WARP_SIZE - 1);
    const u64 from = max(u64(start), begin - min(begin, cost)), to = min(u64(min(next_start, outputs)), end - cost);
    if (from < to) WindowOutputs{a, window * WARP_SIZE, lane_index() ? before : start, u32(from), u32(to)}.write();
    start = next_start;
  }
}

}  // namespace warpkit::detail
