// The first launch of an expand (expand.cuh): where the outputs of each window of owners start.
//
// A warp loads 1,024 counts into shared memory, and each lane sums 32 of them. The rest is a scan with decoupled
// look-back (common/look_back.cuh).
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 EXPAND_THREADS = 256;
WARPKIT_MIRROR constexpr u32 EXPAND_WINDOW = 128;  // Owners.

WARPKIT_MIRROR struct ExpandArguments {
  WorkPlan plan;  // Its shape is that of the counts.
  const void* counts;
  u64 negative;  // The sign bit of a count, or 0 if it has none.
  u32* starts;   // One for each window of the whole buffer, and then the total.
  u32* owners;
  u32* ranks;
  u32* count;
  u32 windows;
  u32 room;  // For owners, and for any ranks.
};

// Sums of counts stop at the greatest u32, which no room reaches.
struct SaturatingSum {
  WARPKIT_FN u32 operator()(u32 x, u32 y) const { return x + min(y, ~x); }
};

// Count is unsigned.
template <class Count>
struct Counts {
  const ExpandArguments& a;
  u32 owners;

  WARPKIT_FN explicit Counts(const ExpandArguments& a) : a(a), owners(a.plan.shape.segment(0).length) {}

  // The counts of N owners, STEP apart, which need not exist. They can stay in flight until `clamp` needs them.
  template <u32 N, u32 STEP>
  WARPKIT_FN Array<Count, N> load(u64 first) const {
    const Count* const from = opaque(static_cast<const Count*>(a.counts) + first);
    Array<Count, N> loaded = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i * STEP < owners - u32(min(first, u64(owners)))) loaded[i] = from[i * STEP];
    }
    return loaded;
  }

  WARPKIT_FN u32 clamp(Count loaded) const { return loaded & Count(a.negative) ? 0 : min(loaded, Count(~0u)); }
};

template <class Count>
WARPKIT_FN void sum_windows(const ExpandArguments& a) {
  constexpr u32 BATCH = 128 / sizeof(Count), WINDOW_THREADS = EXPAND_WINDOW / WARP_SIZE;
  __shared__ LookBack<u32>::Storage storage;
  __shared__ BlockStorage<u32, EXPAND_THREADS> scan_storage;
  __shared__ u32 clamped[EXPAND_THREADS][WARP_SIZE + 1];
  pdl_launch_dependents();
  pdl_wait();
  const LookBack<u32> look_back(a.plan.state, gridDim.x, a.plan.resident, storage);
  const u32 tile = look_back.acquire_tile(), first = tile * EXPAND_THREADS, warp_first = warp_index() * WARP_SIZE;

  const Counts<Count> counts(a);
#pragma unroll 1
  for (u32 done = warp_first; done < warp_first + WARP_SIZE; done += BATCH) {
    const auto loaded = counts.template load<BATCH, WARP_SIZE>(u64(first + done) * WARP_SIZE + lane_index());
    if (done == warp_first) look_back.acquire_epoch();
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) clamped[done + i][lane_index()] = counts.clamp(loaded[i]);
  }
  __syncwarp();
  u64 sum = 0;
#pragma unroll
  for (u32 i = 0; i < WARP_SIZE; i++) sum += clamped[threadIdx.x][i];

  const SaturatingSum add;
  const Prefix<u32> prefix = block_exclusive_scan(u32(min(sum, u64(~0u))), add, 0u, scan_storage);
  look_back.publish(tile, prefix.total);
  const u32 start = add(look_back.before(tile, prefix.total, add, 0u), prefix.before);
  const u32 window = (first + threadIdx.x) / WINDOW_THREADS;
  if (threadIdx.x % WINDOW_THREADS > 0) return;
  if (window <= a.windows) a.starts[window] = start;
  if (window == a.windows) *a.count = start;
}

}  // namespace warpkit::detail
