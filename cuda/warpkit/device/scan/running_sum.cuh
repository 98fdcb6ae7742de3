// The commonest scan: prefix sums of one segment, in a single pass with decoupled look-back (common/look_back.cuh).
//
// The steps are those of scan.cuh. But with no head flags to test, and zeros past the end, this is straight-line code
// with about a third of the instructions, and it scans its tile while it waits for the look-back.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/look_back.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

// The compiled sizes of a thread's share, in sixteen-byte slots. They are odd, so threads read different banks.
WARPKIT_MIRROR constexpr u32 RUNNING_SUM_FEW_SLOTS = 3;
WARPKIT_MIRROR constexpr u32 RUNNING_SUM_SOME_SLOTS = 5;
WARPKIT_MIRROR constexpr u32 RUNNING_SUM_MANY_SLOTS = 13;
WARPKIT_MIRROR constexpr u32 RUNNING_SUM_MOST_SLOTS = 27;
constexpr u32 RUNNING_SUM_MAX_THREADS = 512;

// Each warp has its own part of the tile in dynamic shared memory. T is at least as wide as the items. Any associative
// `op` will do, if `zero` is its identity.
template <u32 SLOTS, class Item, class T, class Loader, class Storer, class Op = Sum>
WARPKIT_FN void running_sum(const WorkPlan& plan, const Loader& load, const Storer& store, T initial, bool exclusive,
                            Op op = {}, T zero = {}) {
  constexpr u32 N = VECTOR_ITEMS<T>, WARP_ITEMS = WARP_SIZE * SLOTS * N;
  __shared__ typename LookBack<T>::Storage storage;
  __shared__ Uninitialized<T, WARP_SIZE> warp_totals;
  T* const warp_tile = dynamic_shared<T>() + warp_index() * WARP_ITEMS;
  T* const mine = warp_tile + lane_index() * SLOTS * N;
  const auto staged = [](T* slot) { return reinterpret_cast<Item*>(slot); };
  const u32 warps = blockDim.x / WARP_SIZE;
  pdl_launch_dependents();
  pdl_wait();

  // Acquire a tile, and load this warp's part. Prefetching keeps DRAM busy while tiles wait for their prefixes.
  const LookBack<T> look_back(plan.state, gridDim.x, plan.resident, storage);
  const u32 tile = look_back.acquire_tile();
  const u64 length = plan.shape.longest, begin = (u64(tile) * warps + warp_index()) * WARP_ITEMS;
  const u32 count = min(length - min(begin, length), u64(WARP_ITEMS));
  stage_warp_tile<N, SLOTS>(load, begin, count, Item(zero), [&](u32 at) { return staged(warp_tile + at); });
  look_back.acquire_epoch();
  const u64 later = (u64(tile) + plan.ahead) * warps * WARP_ITEMS;
  if (plan.ahead && threadIdx.x == 0 && later < length)
    load.prefetch(later, min(length - later, u64(warps * WARP_ITEMS)));
  await_copies();
  __syncwarp();

  // Sum each thread's slots, scan the threads and the warps, and publish the tile's total.
  T sum = zero;
#pragma unroll
  for (u32 slot = 0; slot < SLOTS; slot++) {
    const Array<Item, N> items = load_aligned<N>(staged(mine + slot * N));
#pragma unroll
    for (u32 i = 0; i < N; i++) sum = op(sum, T(items[i]));
  }
  const T through = warp_inclusive_scan(sum, op), earlier_lanes = shuffle_up(through, 1);
  if (lane_index() == WARP_SIZE - 1) warp_totals[warp_index()] = through;
  __syncthreads();
  const T earlier_warps = warp_reduce(lane_index() < warp_index() ? warp_totals[lane_index()] : zero, op);
  const T total = op(earlier_warps, through);
  look_back.publish(tile, total);

  // Scan the slots where they lie, while the other tiles' totals arrive.
  sum = lane_index() ? op(earlier_warps, earlier_lanes) : earlier_warps;
#pragma unroll
  for (u32 slot = 0; slot < SLOTS; slot++) {
    const Array<Item, N> items = load_aligned<N>(staged(mine + slot * N));
    Vector<T> results;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const T next = op(sum, T(items[i]));
      results[i] = exclusive ? sum : next;
      sum = next;
    }
    store_aligned(mine + slot * N, results);
  }
  __syncwarp();

  const T before = op(initial, look_back.before(tile, total, op, zero));

  // Write them out, neighbouring lanes to neighbouring addresses. The prefix comes last, so floats lose less to
  // rounding.
  if (count == WARP_ITEMS) {
#pragma unroll
    for (u32 i = 0, at = lane_index() * N; i < SLOTS; i++, at += WARP_SIZE * N) {
      Vector<T> results = load_aligned<N>(warp_tile + at);
#pragma unroll
      for (u32 j = 0; j < N; j++) results[j] = op(before, results[j]);
      store.items(begin + at, results);
    }
  } else {
#pragma unroll 4
    for (u32 at = lane_index(); at < count; at += WARP_SIZE) store(begin + at, op(before, warp_tile[at]));
  }
}

template <u32 SLOTS, class Item, class T>
WARPKIT_FN void built_in_running_sum(const MonoidArguments& a) {
  const Load<Item> load = {static_cast<const Item*>(a.items)};
  running_sum<SLOTS, Item>(a.plan, load, Store<T>{static_cast<T*>(a.results), a.plan.ahead > 0},
                           from_bits<T>(a.initial), a.exclusive);
}

}  // namespace warpkit::detail
