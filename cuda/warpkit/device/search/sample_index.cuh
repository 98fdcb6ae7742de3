// A static B+ tree over sorted items, for many scattered queries.
//
// Each step of a binary search reads a whole 32-byte sector for one key, and L2 can serve only so many. A node of eight
// keys makes three steps for the same price. So the grid first copies every 8th key into level 1 of an index, every
// 64th into level 2, and so on, until a level fits the tree in shared memory (tree.cuh). Level 0 is the items
// themselves.
//
//   with nodes of 2     level 2                 d               h
//                       level 1         b       d  |    f       h  |    ∞   ∞
//                       items       a   b | c   d  | e  f | g   h  | i
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/key_order.cuh>
#include <warpkit/device/search/tree.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 INDEX_NODE_BITS = 3;

// The levels lie end to end from the top down. Each is padded with the greatest key, by up to a whole node.
template <class T, class KeyOf>
class SampleIndex {
  using K = Key<T>;
  static constexpr u32 NODE = 1 << INDEX_NODE_BITS;

 public:
  // There are at least NODE items, and 2^tree_levels of them.
  WARPKIT_FN SampleIndex(const T* sorted, u64 length, KeyOf key_of, void* room, u32 tree_levels)
      : sorted_(sorted), length_(length), key_of_(key_of), keys_(static_cast<K*>(room)) {
    top_ = div_ceil(bit_width(length) - tree_levels, INDEX_NODE_BITS);
    tree_ = {bit_width(samples(top_))};
  }

  // The whole grid calls it.
  WARPKIT_FN void build(u32* barrier) const {
    K* keys = keys_;
#pragma unroll 1
    for (u32 level = top_; level > 0; keys += padded(level--)) {
      const auto sample = [&](u64 at) { return sorted_[min((at + 1) << level * INDEX_NODE_BITS, length_) - 1]; };
      for_each_batched<8>(u64(blockIdx.x) * blockDim.x + threadIdx.x, padded(level), gridDim.x * blockDim.x, sample,
                          [&](T item, u64 at) { keys[at] = at < samples(level) ? key_of_(item) : ~K(0); });
    }
    grid_sync(barrier);
    tree_.fill([&](u32 leaf) { return keys_[min(u64(leaf - 1), samples(top_))]; }, [](K key) { return key; });
  }

  // How many items have a key below each limit.
  template <u32 N>
  WARPKIT_FN Array<u64, N> bounds_of(const Array<K, N>& limits) const {
    const Array<u32, N> leaves = tree_.leaves_of(limits);
    Array<u64, N> passed;
#pragma unroll
    for (u32 i = 0; i < N; i++) passed[i] = leaves[i];

    const K* keys = keys_ + padded(top_);
#pragma unroll 1
    for (u32 level = top_ - 1; level > 0; keys += padded(level--)) {
#pragma unroll
      for (u32 i = 0; i < N; i++) passed[i] *= NODE;
      // A node's last key is in the level above, where it was not passed.
      pass<NODE - 1>(passed, limits, [&](u64 at) { return load_aligned<NODE>(keys + at); }, [](K key) { return key; });
    }
    // The items have no padding, so their last node overlaps the one before.
#pragma unroll
    for (u32 i = 0; i < N; i++) passed[i] = min(passed[i] * NODE, length_ - NODE);
    pass<NODE>(passed, limits, [&](u64 at) { return load_items<NODE>(sorted_ + at); }, key_of_);
    return passed;
  }

 private:
  WARPKIT_FN u64 samples(u32 level) const { return length_ >> level * INDEX_NODE_BITS; }
  WARPKIT_FN u64 padded(u32 level) const { return (samples(level) / NODE + 1) * NODE; }

  // Moves each place past those of its node's first KEYS that are below its limit. Two nodes are in flight at once.
  template <u32 KEYS, u32 N, class Load, class ToKey>
  WARPKIT_FN static void pass(Array<u64, N>& places, const Array<K, N>& limits, Load load, ToKey to_key) {
#pragma unroll
    for (u32 first = 0; first < N; first += 2) {
      const decltype(load(0)) nodes[2] = {load(places[first]), load(places[first + 1])};
#pragma unroll
      for (u32 i = 0; i < 2; i++) {
        u32 below = 0;
#pragma unroll
        for (u32 j = 0; j < KEYS; j++) below += to_key(nodes[i][j]) < limits[first + i];
        places[first + i] += below;
      }
    }
  }

  const T* sorted_;
  u64 length_;
  KeyOf key_of_;
  K* keys_;
  u32 top_;
  SearchTree<K> tree_;
};

}  // namespace warpkit::detail
