// Ranks the items of a tiny segment by counting, with a group of lanes: an item's rank is how many others beat it.
// That sorts the whole segment, so it gives any k and any rank, and ties cost nothing.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/ranks.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// The most items for a lane, and for a segment. Past that, sorting takes fewer instructions.
WARPKIT_MIRROR constexpr u32 TINY_LANE_ITEMS = 4;
WARPKIT_MIRROR constexpr u32 TINY_LENGTH = 32;

// The lanes take N turns at the items. The whole warp constructs it, and calls `put_best`.
template <class T, u32 N>
class TinySegment {
 public:
  WARPKIT_FN TinySegment(const TopKResults<T>& results, u32 length, u32 lanes)
      : results_(results),
        length_(length),
        lanes_(lanes),
        longest_(warp_reduce(length, Max{})),
        lane_(lane_index() & (lanes - 1)) {
    // A place with no item has the worst key, and comes after the items, so it beats none.
    Array<T, N> items = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (position(i) < length) items[i] = results.items()[position(i)];
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) keys_[i] = position(i) < length ? results.a.order.key(items[i]) : 0;

#pragma unroll
    for (u32 turn = 0; turn < N; turn++) {
      if (turn * lanes < longest_) count_better(turn);
    }
  }

  // Writes as many of the best k as the segment has: best first if their values are wanted, and else in index order.
  WARPKIT_FN void put_best() {
    if (!results_.a.values) number_by_position();
    each_item([&](u32 i) {
      if (ranks_[i] < results_.a.k) results_.put(ranks_[i], keys_[i], position(i));
    });
  }

  // Writes the item of this rank as that result, if there is one.
  WARPKIT_FN void put_rank(u32 result, u32 rank) const {
    u32 found = ~0u;
    each_item([&](u32 i) { found = ranks_[i] == rank ? position(i) : found; });
    if (found != ~0u) results_.put(result, found);
  }

 private:
  const TopKResults<T>& results_;
  const u32 length_, lanes_, longest_, lane_;
  Array<Key<T>, N> keys_;
  Array<u32, N> ranks_ = {};

  WARPKIT_FN u32 position(u32 i) const { return i * lanes_ + lane_; }

  template <class F>
  WARPKIT_FN void each_item(F f) const {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (position(i) < length_) f(i);
    }
  }

  // Counts the group's items of one turn against each of this lane's. Of equal keys, the earlier is the better.
  WARPKIT_FN void count_better(u32 turn) {
#pragma unroll 1
    for (u32 other = 0, end = min(longest_ - turn * lanes_, lanes_); other < end; other++) {
      const Key<T> theirs = shuffle(keys_[turn], lane_index() - lane_ + other);
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i > turn) add_if_at_least(ranks_[i], 1, theirs, keys_[i]);
        if (i < turn) ranks_[i] += theirs > keys_[i];
        if (i == turn) ranks_[i] += pack_key(keys_[i], other) < pack_key(theirs, lane_);
      }
    }
  }

  // Replaces the ranks of the best k by their places in index order.
  WARPKIT_FN void number_by_position() {
    const u32 group = ALL_LANES >> (WARP_SIZE - lanes_) << (lane_index() - lane_);
#pragma unroll
    for (u32 i = 0, earlier = 0; i < N; i++) {
      const bool is_result = position(i) < length_ && ranks_[i] < results_.a.k;
      const u32 taken = __ballot_sync(ALL_LANES, is_result) & group;
      if (is_result) ranks_[i] = earlier + __popc(taken & lanes_before());
      earlier += __popc(taken);
    }
  }
};

}  // namespace warpkit::detail
