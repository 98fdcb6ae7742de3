// Expand: from each owner's count of outputs to each output's owner and rank. It is the load-balanced search of
// Baxter's moderngpu, which shares out owners and outputs together, so that neither a huge count nor a long stretch of
// zeros burdens one warp.
//
// The owners come in windows of 128, and an earlier kernel finds where each window's outputs start (windows.cuh). The
// work is in the order of a window, its outputs, the next window, and so on. Each warp takes an equal share of that:
//   1. It searches for the window in which its share begins.
//   2. It scans a window's counts into starts and lists the owners that have outputs, while it loads the next counts.
//   3. It writes the window's outputs 32 at a time. A mask has a bit for each that is its owner's first, so a lane
//      finds its owner in the list by counting bits.
//
//   counts   2 0 3      heads    1 0 1 0 0
//   starts   0 2 2      owners   0 0 2 2 2
//   list     0   2      ranks    0 1 0 1 2
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/expand/windows.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

// A window takes about as long as this many outputs.
WARPKIT_MIRROR constexpr u32 EXPAND_WINDOW_COST = 256;
// A warp's share of the work is a multiple of this.
WARPKIT_MIRROR constexpr u32 EXPAND_LEAST_SHARE = 256;

// A lane's owners in a window. They are consecutive.
constexpr u32 LANE_OWNERS = EXPAND_WINDOW / WARP_SIZE;

// The owners of one window that have outputs. Each warp has a list in shared memory.
class OwnerList {
 public:
  // Step 2. This lane's owners start with `first_owner`, and their outputs at `start`.
  WARPKIT_FN void fill(u32 first_owner, u32 start, const Array<u32, LANE_OWNERS>& counts) {
    u32 mine = 0;
#pragma unroll
    for (u32 i = 0; i < LANE_OWNERS; i++) mine += counts[i] > 0;
    const Prefix<u32> places = warp_exclusive_scan(mine, Sum{}, 1u);
    __syncwarp();
#pragma unroll
    for (u32 i = 0, place = places.before; i < LANE_OWNERS; start = SaturatingSum{}(start, counts[i++])) {
      if (counts[i] > 0) owners_[place++] = {first_owner + i, start};
    }
    owners_[places.total + lane_index()].start = ~0u;
    __syncwarp();
  }

  // Step 3, for the outputs from `begin` to `end`. Stores begin on whole cache lines.
  WARPKIT_FN void write_outputs(const ExpandArguments& a, u32 begin, u32 end) const {
    u32 first = begin / WARP_SIZE * WARP_SIZE, latest = 0;
    for (u32 passed = WARP_SIZE; passed == WARP_SIZE; latest += passed)
      passed = __popc(__ballot_sync(ALL_LANES, next_start(latest) < first));

    u32 *const numbers = opaque(a.owners), *const ranks = opaque(a.ranks);
#pragma unroll 2
    for (u32 steps = (end - 1 - first) / WARP_SIZE + 1; steps > 0; steps--, first += WARP_SIZE) {
      const u32 heads = warp_reduce(__funnelshift_lc(0, 1, next_start(latest) - first), Or{});
      const Owner owner = owners_[latest + __popc(heads & lanes_through())];
      const u32 output = first + lane_index();
      const bool is_wanted = output - begin < end - begin;
      store_if(is_wanted, numbers + output, owner.number);
      store_if(is_wanted && a.ranks, ranks + output, output - owner.start);
      latest += __popc(heads);
    }
  }

 private:
  struct alignas(8) Owner {
    u32 number, start;
  };

  // The lanes look at the 32 owners after this place.
  WARPKIT_FN u32 next_start(u32 place) const { return owners_[place + 1 + lane_index()].start; }

  // Place 0 stands for the earlier windows. After the last owner come 32 that never start.
  Owner owners_[1 + EXPAND_WINDOW + WARP_SIZE];
};

template <class Count>
WARPKIT_FN void expand(const ExpandArguments& a) {
  constexpr u32 WARPS = EXPAND_THREADS / WARP_SIZE;
  constexpr u64 COST = EXPAND_WINDOW_COST;
  __shared__ OwnerList lists[WARPS];
  // The next kernel is not let in early: its blocks would load the card unevenly.
  pdl_wait();
  const Counts<Count> counts(a);
  const u32 windows = div_ceil<u64>(counts.owners, EXPAND_WINDOW), outputs = min(a.starts[a.windows], a.room);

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
  const auto first_owner = [&](u32 window) { return u64(window) * EXPAND_WINDOW + lane_index() * LANE_OWNERS; };
  auto loaded = counts.template load<LANE_OWNERS, 1>(first_owner(window));
#pragma unroll 1
  for (u64 cost = window * COST; cost + min(start, outputs) < end; cost += COST, window++) {
    Array<u32, LANE_OWNERS> mine;
#pragma unroll
    for (u32 i = 0; i < LANE_OWNERS; i++) mine[i] = counts.clamp(loaded[i]);
    loaded = counts.template load<LANE_OWNERS, 1>(first_owner(window + 1));
    const Prefix<u32> starts = warp_exclusive_scan(thread_reduce(mine, add), add, start);
    const u64 from = max(u64(start), begin - min(begin, cost)), to = min(u64(min(starts.total, outputs)), end - cost);
    if (from < to) {
      lists[warp_index()].fill(first_owner(window), starts.before, mine);
      lists[warp_index()].write_outputs(a, from, to);
    }
    start = starts.total;
  }
}

}  // namespace warpkit::detail
