// Lower and upper bounds of many queries, by binary search without branches.
//
// Every query takes as many steps, so a thread takes several at once. A query walks down a tree in shared memory
// (tree.cuh), and then searches the items of its leaf in global memory. Three kinds of queries take other ways:
//   - If they are so few that each has a thread, only trips to memory count, and so a step cuts the range in three.
//   - A warp whose queries lie close together, as sorted ones do, skips the tree. It narrows the range for all of them.
//   - If they are many, and a sample shows them to be scattered, the grid builds an index first (sample_index.cuh).
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/search/sample_index.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SEARCH_MAX_THREADS = 1024;
// The queries that a thread takes at once, if there are more than threads.
WARPKIT_MIRROR constexpr u32 SEARCH_BATCH = 4;

// An index pays if it saves some steps, and the queries are not far fewer than the items, all of which it reads.
WARPKIT_MIRROR constexpr u32 INDEX_LEAST_LEAF = 16;
WARPKIT_MIRROR constexpr u32 INDEX_ITEMS_PER_QUERY = 16;

WARPKIT_MIRROR struct SearchArguments {
  Shape sorted_shape;
  Shape query_shape;
  KeyOrder order;
  const void* sorted;
  const void* queries;
  void* bounds;
  void* index;   // Room for a `SampleIndex`, or null. With it, the launch is cooperative.
  u32* barrier;  // For that launch's `grid_sync`.
  u32 levels;    // Of the tree: enough to leave a leaf under 2^32 items. Dynamic shared memory holds 2^levels keys.
  u32 wide;      // Whether the bounds are u64.
  u32 upper;     // Whether a search passes the items that equal its query.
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

// The search of the items as they lie.
template <class T, class KeyOf>
class DirectSearch {
  using K = Key<T>;

 public:
  // The whole block calls it.
  WARPKIT_FN DirectSearch(const T* sorted, u64 length, KeyOf key_of, u32 levels)
      : sorted_(sorted), length_(length), key_of_(key_of), tree_{length ? levels : 0} {
    leaf_width_ = (length >> tree_.levels) + 1;
    tree_.fill([&](u32 leaf) { return sorted[start_of(leaf) - 1]; }, key_of);
  }

  // How many items have a key below each limit. The whole warp calls it.
  template <u32 N>
  WARPKIT_FN Array<u64, N> bounds_of(const Array<K, N>& limits) const {
    const BoundRange common =
        common_range(length_, warp_reduce(thread_reduce(limits, Min{}), Min{}),
                     warp_reduce(thread_reduce(limits, Max{}), Max{}), [&](u64 at) { return key_of_(sorted_[at]); });
    // The warp's probes of a narrow range share cache lines, so a few more of them cost less than the whole tree.
    const bool skips_tree = common.width <= leaf_width_ << tree_.levels / 3;
    Array<const T*, N> starts;
    if (skips_tree) {
#pragma unroll
      for (u32 i = 0; i < N; i++) starts[i] = sorted_ + common.start;
    } else {
      const Array<u32, N> leaves = tree_.leaves_of(limits);
#pragma unroll
      for (u32 i = 0; i < N; i++) starts[i] = sorted_ + start_of(leaves[i]);
    }

    Array<u32, N> passed = {};
#pragma unroll 1
    for (u32 left = skips_tree ? common.width : leaf_width_; left > 1; left -= left / 2) {
      Array<T, N> probed;
#pragma unroll
      for (u32 i = 0; i < N; i++) probed[i] = (starts[i] - 1)[passed[i] + left / 2];
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (key_of_(probed[i]) < limits[i]) passed[i] += left / 2;
      }
    }
    Array<u64, N> bounds;
#pragma unroll
    for (u32 i = 0; i < N; i++) bounds[i] = starts[i] - sorted_ + passed[i];
    return bounds;
  }

  // The same for a single limit. Of the three parts of a range, the last may overlap the one before.
  WARPKIT_FN Array<u64, 1> bounds_of(const Array<K, 1>& limit) const {
    const T* start = sorted_ + start_of(tree_.leaves_of(limit)[0]);
#pragma unroll 1
    for (u32 left = leaf_width_, part; left > 1; left = part) {
      part = (left - 1) / 3 + 1;
      const K first = key_of_(start[part - 1]), second = key_of_(start[left - part - 1]);
      start += second < limit[0] ? left - part : first < limit[0] ? part : 0;
    }
    return {u64(start - sorted_)};
  }

 private:
  // The leaves share the length + 1 possible bounds. The last ones overlap, so that none reaches past the end.
  WARPKIT_FN u64 start_of(u32 leaf) const { return min(u64(leaf) * leaf_width_, length_ + 1 - leaf_width_); }

  const T* sorted_;
  u64 length_;
  KeyOf key_of_;
  SearchTree<K> tree_;
  u32 leaf_width_;
};

// Whether neighbouring queries often rise and often fall, at evenly spaced places. Every block gets the same answer.
template <class KeyAt>
WARPKIT_FN bool are_scattered(u64 count, KeyAt key_at) {
  const u64 at = (count - 1) / blockDim.x * threadIdx.x;
  const auto first = key_at(at), second = key_at(at + 1);
  return min(__syncthreads_count(first < second), __syncthreads_count(second < first)) > blockDim.x / 16;
}

// Writes the bounds of this block's share of the queries. A thread takes BATCH at once.
template <u32 BATCH, class KeyAt, class Search>
WARPKIT_FN void answer_queries(const SearchArguments& a, u64 length, u64 count, KeyAt key_at, const Search& search) {
#pragma unroll 1
  for (u64 first = (u64(blockIdx.x) * blockDim.x + warp_index() * WARP_SIZE) * BATCH; first < count;
       first += u64(gridDim.x) * blockDim.x * BATCH) {
    // A search passes the keys below its limit.
    const u32 last = min(count - first, u64(BATCH * WARP_SIZE)) - 1;
    Array<decltype(key_at(0)), BATCH> limits;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) limits[i] = key_at(first + min(i * WARP_SIZE + lane_index(), last)) + a.upper;

    const Array<u64, BATCH> bounds = search.bounds_of(limits);
#pragma unroll
    for (u32 i = 0, at = lane_index(); i < BATCH; i++, at += WARP_SIZE) {
      // The limit after the greatest key wraps round to 0.
      if (at <= last) store_index(a.bounds, a.wide, first + at, a.upper && limits[i] == 0 ? length : bounds[i]);
    }
  }
}

template <class T, class QueriesOf, class KeyOf>
WARPKIT_FN void search_by(const SearchArguments& a, QueriesOf queries_of, KeyOf key_of) {
  const T* const sorted = static_cast<const T*>(a.sorted);
  const u64 length = a.sorted_shape.segment(0).length, count = a.query_shape.segment(0).length;
  const auto key_at = [&, queries = queries_of()](u64 at) { return key_of(queries[at]); };
  const bool can_pay = length >> a.levels >= INDEX_LEAST_LEAF && length / INDEX_ITEMS_PER_QUERY < count;
  if (a.index && can_pay && are_scattered(count, key_at)) {
    const SampleIndex<T, KeyOf> index(sorted, length, key_of, a.index, a.levels);
    index.build(a.barrier);
    return answer_queries<SEARCH_BATCH>(a, length, count, key_at, index);
  }
  const DirectSearch<T, KeyOf> direct(sorted, length, key_of, a.levels);
  if (count <= gridDim.x * blockDim.x) return answer_queries<1>(a, length, count, key_at, direct);
  answer_queries<SEARCH_BATCH>(a, length, count, key_at, direct);
}

// `queries_of()` gives a pointer to T, or an iterator like one. Integers have keys that take fewer instructions.
template <class T, bool IS_FLOAT, class QueriesOf>
WARPKIT_FN void search_for(const SearchArguments& a, QueriesOf queries_of) {
  pdl_wait();
  pdl_launch_dependents();
  search_by<T>(a, queries_of,
               [&](T item) { return IS_FLOAT ? a.order.key(item) : Key<T>(item ^ T(a.order.sign ^ a.order.flip)); });
}

template <class T>
WARPKIT_FN void search(const SearchArguments& a) {
  const auto queries_of = [&] { return static_cast<const T*>(a.queries); };
  a.order.float_sign ? search_for<T, true>(a, queries_of) : search_for<T, false>(a, queries_of);
}

}  // namespace warpkit::detail
