// Segmented scan where each block has a batch of whole segments (common/segment_batch.cuh), straight from global
// memory.
//
// The block flags the heads of its segments in dynamic shared memory, and steps along their items. In a step each
// thread has a few consecutive items: it reduces them, the block scans those totals, and it scans its items from the
// total before them.
#pragma once
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/segment_batch.cuh>
#include <warpkit/device/common/segmented_pair.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

// A thread's items in each step.
template <class Result>
constexpr u32 SCAN_BATCH_ITEMS = sizeof(Result) > 4 ? 4 : 8;

// Loads those of N items that have a bit in `live`.
template <u32 N, class T>
WARPKIT_FN Array<T, N> load_live(const T* from, u32 live) {
  const u32 singly = live == (1 << N) - 1 && is_word_aligned<N>(from) ? 0 : live;
  Array<T, N> items = {};
  if (singly != live) items = load_aligned<N>(from);
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (singly >> i & 1) items[i] = from[i];
  }
  return items;
}

template <u32 N, class T>
WARPKIT_FN void store_live(T* to, const Array<T, N>& items, u32 live) {
  if (live == (1 << N) - 1 && is_word_aligned<N>(to)) {
    // nvcc would break up a plain store, to share its parts with the other branch.
    using Piece = Word<N * sizeof(T)>;
    const auto words = bit_cast<Words<T, N>>(items);
#pragma unroll
    for (u32 i = 0; i < sizeof(words) / sizeof(Piece); i++) __stwb(reinterpret_cast<Piece*>(to) + i, words[i]);
  } else if (live) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (live >> i & 1) to[i] = items[i];
    }
  }
}

// `op` is the monoid, or the same in fewer instructions. Steps take turns at the two `totals`, which have what came
// before the step, and then each warp's total.
template <class Monoid, class Result, class Op>
WARPKIT_FN void scan_batch(const MonoidArguments& a, const SegmentBatch& batch, const u32* head_bits, Op op,
                           SegmentedPair<typename Monoid::Total> (&totals)[2][BATCH_WARPS + 1]) {
  using Item = typename Monoid::Item;
  using Total = typename Monoid::Total;
  constexpr u32 N = SCAN_BATCH_ITEMS<Result>, ALL = (1 << N) - 1;
  const u32 skipped = batch.begin % N, end = skipped + batch.length;
  const Total initial = from_bits<Total>(a.initial);
  const SegmentedOp<Op> join{op};

#pragma unroll 1
  for (u32 first = 0, turn = 0; first < end; first += BATCH_THREADS * N, turn ^= 1) {
    // Whatever stands for the items outside the batch reaches no result.
    const u32 at = first + threadIdx.x * N, live = ALL >> min(at + N - min(end, at + N), N) & ALL << (at ? 0 : skipped);
    const u64 index = batch.begin - skipped + at;
    const bool is_warp_busy = __any_sync(ALL_LANES, at < end);
    Array<Item, N> items;
    const auto item = [&](u32 i) { return Monoid{a}.map(items[i], 0); };

    // Reduce this thread's items since their last head, and scan those totals within the warp.
    u32 heads;
    SegmentedPair<Total> in_warp;
    if (is_warp_busy) {
      items = load_live<N>(static_cast<const Item*>(a.items) + index, live);
      heads = head_bits[at / 32] >> at % 32 & ALL;
      Total own = heads & 1 ? op(initial, item(0)) : item(0);
#pragma unroll
      for (u32 i = 1; i < N; i++) own = op(heads >> i & 1 ? initial : own, item(i));
      const u32 lanes_with_heads = __ballot_sync(ALL_LANES, heads);
      own = warp_segmented_inclusive_scan(own, op, heads);
      if (lane_index() == WARP_SIZE - 1) totals[turn][warp_index() + 1] = {own, lanes_with_heads};
      in_warp = {shuffle_up(own, 1), lanes_with_heads & lanes_before()};
    }
    __syncthreads();
    if (!is_warp_busy) return;

    // Look back over the earlier warps as far as a head, and scan the items from there.
    SegmentedPair<Total> earlier = totals[turn][warp_index()];
#pragma unroll 1
    for (u32 warp = warp_index(); warp > 0 && !earlier.heads; warp--) earlier = join(totals[turn][warp - 1], earlier);
    const Total joined = join(earlier, in_warp).total;
    Total through = lane_index() ? joined : earlier.total;
    Array<Result, N> results;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const Total before = heads >> i & 1 ? initial : through;
      through = op(before, item(i));
      results[i] = Result(a.exclusive ? before : through);
    }
    if (threadIdx.x == BATCH_THREADS - 1) totals[turn ^ 1][0].total = through;
    store_live<N>(static_cast<Result*>(a.results) + index, results, live);
  }
}

// Returns false in every block, having stored nothing, if the segments must be divided by items. The results may take
// the place of the items. Dynamic shared memory has 16 bytes for each thread, and a batch has fewer items than bits
// there.
template <class Monoid, class Result>
WARPKIT_FN bool scan_batches(const MonoidArguments& a) {
  __shared__ SegmentedPair<typename Monoid::Total> totals[2][BATCH_WARPS + 1];
  u32* const head_bits = dynamic_shared<u32>();
  pdl_launch_dependents();
  store_aligned(head_bits + 4 * threadIdx.x, Array<u32, 4>{});
  __syncthreads();

  // Flag the heads. Places count from an index that is a whole number of a thread's items, so that loads are aligned.
  const SegmentBatch batch(a.plan);
  const u32 head = batch.begin % SCAN_BATCH_ITEMS<Result> + batch.start;
  if (threadIdx.x < batch.segments) atomicOr(head_bits + head / 32, 1u << head % 32);
  if (!batch.do_all_fit()) return false;

  if (is_same<Monoid, Arithmetic<typename Monoid::Item, typename Monoid::Total>> && a.op == OP_SUM) {
    scan_batch<Monoid, Result>(a, batch, head_bits, Sum{}, totals);
  } else {
    scan_batch<Monoid, Result>(a, batch, head_bits, Monoid{a}, totals);
  }
  return true;
}

}  // namespace warpkit::detail
