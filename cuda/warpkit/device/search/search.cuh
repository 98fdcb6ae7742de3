// Lower and upper bounds of many queries, by binary search without branches.
//
// A warp's 32 scattered loads take the L1 cache 32 cycles, where shared memory takes about three. So each block keeps
// the top of the search there, as a tree of evenly spaced items in breadth-first (Eytzinger) order: node n has the
// children 2n and 2n + 1. A query walks down that to a leaf, and then searches the leaf's items in global memory. Every
// query takes as many steps, so a thread takes several at once.
//
// A warp whose queries lie close together, as sorted ones do, skips the tree: it first narrows the range for all of
// them.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SEARCH_MAX_THREADS = 1024;
// The queries that a thread takes at once.
WARPKIT_MIRROR constexpr u32 SEARCH_BATCH = 4;

WARPKIT_MIRROR struct SearchArguments {
  Shape sorted_shape;
  Shape query_shape;
  KeyOrder order;
  const void* sorted;
  const void* queries;
  void* bounds;
  u32 levels;  // Of the tree: enough to leave a leaf under 2^32 items. Dynamic shared memory holds 2^levels keys.
  u32 wide;    // Whether the bounds are u64.
  u32 upper;   // Whether a search passes the items that equal its query.
};

// `width` possible bounds, from `start` on.
struct BoundRange {
  u64 start, width;
};

// A range for the bounds of all the limits from `least` to `greatest`. The whole warp cuts it in 32 while that pays.
template <class K, class KeyAt>
WARPKIT_FN BoundRange common_range(u64 length, K least, K greatest, KeyAt key_at) {
  BoundRange range = {0, length + 1};
  for (bool pays = true; pays && range.width > 8 * WARP_SIZE;) {
    const u64 step = div_ceil<u64>(range.width, WARP_SIZE), probe = (lane_index() + 1) * step;
    const K key = probe < range.width ? key_at(range.start + probe - 1) : ~K(0);
    const u32 first = __popc(__ballot_sync(ALL_LANES, key < least));
    const u32 last = __popc(__ballot_sync(ALL_LANES, key < greatest));
    range = {range.start + first * step, min((last + 1) * step, range.width) - first * step};
    pays = last - first < 4;
  }
  return range;
}

template <class T, class QueriesOf, class KeyOf>
WARPKIT_FN void search_by(const SearchArguments& a, QueriesOf queries_of, KeyOf key_of) {
  using K = Key<T>;
  constexpr u32 BATCH = SEARCH_BATCH;
  const T* const sorted = static_cast<const T*>(a.sorted);
  const auto queries = queries_of();
  const u64 length = a.sorted_shape.segment(0).length, count = a.query_shape.segment(0).length;

  // The leaves share the length + 1 possible bounds. The last ones overlap, so that none reaches past the end.
  const u32 levels = length ? a.levels : 0, leaves = 1 << levels, leaf_width = (length >> levels) + 1;
  const auto start_of = [&](u32 leaf) { return min(u64(leaf) * leaf_width, length + 1 - leaf_width); };

  // A node holds the item just before the first leaf of its right half.
  K* const tree = dynamic_shared<K>();
  for_each_batched<4>(
      threadIdx.x + 1, leaves, blockDim.x,
      [&](u32 node) { return sorted[start_of(((2 * node + 1) << (levels - bit_width(node))) - leaves) - 1]; },
      [&](T item, u32 node) { tree[node] = key_of(item); });
  __syncthreads();

#pragma unroll 1
  for (u64 first = (u64(blockIdx.x) * blockDim.x + warp_index() * WARP_SIZE) * BATCH; first < count;
       first += u64(gridDim.x) * blockDim.x * BATCH) {
    // A search passes the keys below its limit.
    const u32 last = min(count - first, u64(BATCH * WARP_SIZE)) - 1;
    Array<K, BATCH> limits;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++)
      limits[i] = key_of((queries + first)[min(i * WARP_SIZE + lane_index(), last)]) + a.upper;

    const BoundRange common =
        common_range(length, warp_reduce(thread_reduce(limits, Min{}), Min{}),
                     warp_reduce(thread_reduce(limits, Max{}), Max{}), [&](u64 at) { return key_of(sorted[at]); });
    const bool skips_tree = common.width <= leaf_width;
    Array<const T*, BATCH> starts;
    if (skips_tree) {
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) starts[i] = sorted + common.start;
    } else {
      Array<u32, BATCH> nodes;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) nodes[i] = 1;
#pragma unroll 2
      for (u32 level = 0; level < levels; level++) {
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) nodes[i] = 2 * nodes[i] + (tree[nodes[i]] < limits[i]);
      }
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) starts[i] = sorted + start_of(nodes[i] - leaves);
    }

    Array<u32, BATCH> passed = {};
#pragma unroll 1
    for (u32 left = skips_tree ? common.width : leaf_width; left > 1; left -= left / 2) {
      Array<T, BATCH> probed;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) probed[i] = (starts[i] - 1)[passed[i] + left / 2];
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (key_of(probed[i]) < limits[i]) passed[i] += left / 2;
      }
    }

#pragma unroll
    for (u32 i = 0, at = lane_index(); i < BATCH; i++, at += WARP_SIZE) {
      // The limit after the greatest key wraps round to 0.
      const u64 bound = a.upper && limits[i] == 0 ? length : starts[i] - sorted + passed[i];
      if (at <= last) store_index(a.bounds, a.wide, first + at, bound);
    }
  }
}

// `queries_of()` gives a pointer to T, or an iterator like one.
template <class T, class QueriesOf>
WARPKIT_FN void search_for(const SearchArguments& a, QueriesOf queries_of) {
  pdl_wait();
  pdl_launch_dependents();
  if (a.order.float_sign) return search_by<T>(a, queries_of, [&](T item) { return a.order.key(item); });
  search_by<T>(a, queries_of, [&](T item) { return Key<T>(item ^ T(a.order.sign ^ a.order.flip)); });
}

template <class T>
WARPKIT_FN void search(const SearchArguments& a) {
  search_for<T>(a, [&] { return static_cast<const T*>(a.queries); });
}

}  // namespace warpkit::detail
