// The best k of a short row, by a group of lanes, with several rows to a warp.
//
// The k-th largest group maximum is a lower bound of the k-th largest item, since k different items reach it. So for
// each chunk of the row, held in registers:
//   1. Each lane cuts its items into SLOTS groups. The lanes sort the groups' maxima, and take the k-th as a threshold.
//   2. They list the items that reach it. Those are seldom more than 1.5 k. Late ties may be left out.
//   3. Each lane takes SLOTS of the listed items as packed keys, and the lanes sort those.
// If more items reach the threshold than there are slots, steps 2 and 3 repeat with the k-th so far as a better one.
#pragma once
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/bitonic_sort.cuh>
#include <warpkit/detail/packed_key.cuh>
#include <warpkit/device/top_k/lane_chunk.cuh>
#include <warpkit/warp/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

// A lane has its items of a chunk in vectors of this many, and the lanes take turns at those.
constexpr u32 LANE_VECTOR_ITEMS = 4;

// So many of a lane's items seldom reach the threshold, unless they tie with it.
constexpr u32 TIED_HITS = 14;

// K is the keys' type. A row has `lanes` * SLOTS slots, which must be more than k, or no fewer than its items.
template <class K, u32 SLOTS>
class LaneGroupSelect {
 public:
  using S = PackedKey<K>;

  // In shared memory, one for each warp.
  struct Storage {
    alignas(16) u32 listed[WARP_SIZE * SLOTS];
  };

  // No row is longer than `longest`.
  WARPKIT_FN LaneGroupSelect(u32 k, u32 lanes, u32 longest, Storage& storage)
      : k_(k), lanes_(lanes), position_bits_(bit_width(longest)), storage_(storage) {}

  WARPKIT_FN u32 lane() const { return lane_index() & (lanes_ - 1); }

  // The position in its chunk of this lane's item i.
  WARPKIT_FN u32 position(u32 i) const {
    return (i / LANE_VECTOR_ITEMS * lanes_ + lane()) * LANE_VECTOR_ITEMS + i % LANE_VECTOR_ITEMS;
  }

  // Adds the chunk (lane_chunk.cuh) that starts at position `first`; chunks come in order. `key_at(position)` gives any
  // key again. The whole warp calls it.
  template <class Chunk, class KeyAt>
  WARPKIT_FN void add(const Chunk& chunk, u32 first, KeyAt key_at) {
    // A chunk whose items all get a slot needs no threshold.
    const K so_far = first > 0 ? key_of(kth(best_)) : 0;
    K threshold = so_far;
    if (__any_sync(ALL_LANES, chunk.present >> SLOTS)) threshold = max(threshold, group_threshold(chunk));
    u32 hits = chunk.reaching(threshold);
    // With more slots, keeping the chunk in registers for this would slow every row by a tenth.
    if (SLOTS == 2 && __builtin_expect(__any_sync(ALL_LANES, __popc(hits) >= TIED_HITS), 0)) {
      // No tie can displace the k-th of the earlier chunks.
      const u32 better = chunk.beating(threshold);
      hits = better | earliest(hits & ~better, first > 0 && threshold == so_far ? 0 : k_);
    }

    const auto packed_key_at = [&](u32 position) { return pack_key(key_at(position), ~position); };
    for (u32 kept = first > 0 ? k_ : 0; __any_sync(ALL_LANES, hits); kept = k_) {
      const u32 end = list(hits, first, kept);
      const Array<u32, SLOTS> listed = load_aligned<SLOTS>(storage_.listed + lane_index() * SLOTS);
#pragma unroll
      for (u32 i = 0, slot = lane() * SLOTS; i < SLOTS; i++, slot++) {
        if (slot >= kept) best_[i] = slot < end ? packed_key_at(listed[i]) : S(0);
      }
      if (!sort_narrowly(packed_key_at)) bitonic_sort(best_, lanes_);
      if (!__any_sync(ALL_LANES, hits)) return;

      // The keys are read again, so that they take no registers during the sort.
      const S bound = kth(best_);
#pragma unroll 1
      for (u32 rest = hits; rest; rest &= rest - 1) {
        if (packed_key_at(first + position(__ffs(rest) - 1)) < bound) hits ^= rest & -rest;
      }
    }
  }

  // The positions of the best k, in shared memory: best first, or in rising order. Only as many count as the row has
  // items. The whole warp calls it.
  WARPKIT_FN const u32* positions(bool is_best_first) const {
    Array<u32, SLOTS> numbers;
#pragma unroll
    for (u32 i = 0; i < SLOTS; i++) numbers[i] = lane() * SLOTS + i < k_ ? u32(best_[i]) : 0;
    if (!is_best_first) bitonic_sort(numbers, lanes_);
#pragma unroll
    for (u32 i = 0; i < SLOTS; i++) numbers[i] = ~numbers[i];
    store_aligned(storage_.listed + lane_index() * SLOTS, numbers);
    __syncwarp();
    return storage_.listed + (lane_index() - lane()) * SLOTS;
  }

 private:
  const u32 k_, lanes_, position_bits_;
  Storage& storage_;
  // The best so far, sorted, SLOTS to a lane. The tiebreak is the position's complement, and 0 stands for no item.
  Array<S, SLOTS> best_ = {};

  // Sorts many slots in half the time, by 32 bits for each:  | the top of key - least key | the tiebreak's low bits |
  // Returns false if the slots are too few to gain by it, or if the bits that were dropped mattered.
  template <class PackedKeyAt>
  WARPKIT_FN bool sort_narrowly(PackedKeyAt packed_key_at) {
    if (SLOTS * sizeof(S) <= 16 || lanes_ < 4) return false;
    K least = ~K(0), greatest = 0;
#pragma unroll
    for (u32 i = 0; i < SLOTS; i++) {
      if (u32(best_[i])) least = min(least, key_of(best_[i]));
      greatest = max(greatest, key_of(best_[i]));
    }
    least = warp_reduce(least, Min{}, lanes_), greatest = warp_reduce(greatest, Max{}, lanes_);
    const u32 dropped = max(i32(bit_width(greatest - least) + position_bits_) - 32, 0),
              mask = (1 << position_bits_) - 1;
    Array<u32, SLOTS> narrow;
#pragma unroll
    for (u32 i = 0; i < SLOTS; i++)
      narrow[i] =
          u32(best_[i]) ? u32((key_of(best_[i]) - least) >> dropped) << position_bits_ | (u32(best_[i]) & mask) : 0;
    bitonic_sort(narrow, lanes_);

#pragma unroll
    for (u32 i = 0; i < SLOTS; i++) best_[i] = narrow[i] ? packed_key_at(~narrow[i] & mask) : S(0);
    const K next = shuffle_down(key_of(best_[0]), 1);
    bool is_sorted = lane() == lanes_ - 1 || key_of(best_[SLOTS - 1]) >= next;
#pragma unroll
    for (u32 i = 1; i < SLOTS; i++) is_sorted &= key_of(best_[i - 1]) >= key_of(best_[i]);
    return __all_sync(ALL_LANES, is_sorted);
  }

  // The k-th of the group's sorted numbers, in each of its lanes.
  template <class T>
  WARPKIT_FN T kth(const Array<T, SLOTS>& sorted) const {
    T own = sorted[0];
#pragma unroll
    for (u32 i = 1; i < SLOTS; i++) own = i <= (k_ - 1) % SLOTS ? sorted[i] : own;
    return shuffle(own, lane_index() - lane() + (k_ - 1) / SLOTS);
  }

  // Neighbouring items go to different groups, so that the threshold stays tight on a sorted row.
  template <class Chunk>
  WARPKIT_FN K group_threshold(const Chunk& chunk) const {
    Array<K, SLOTS> maxima = chunk.template maxima<SLOTS>();
    bitonic_sort(maxima, lanes_);
    return kth(maxima);
  }

  // This lane's share of the group's first `count` flagged items, and at most three more.
  WARPKIT_FN u32 earliest(u32 flags, u32 count) const {
    u32 kept = 0;
#pragma unroll 1
    for (u32 vector = (1 << LANE_VECTOR_ITEMS) - 1, seen = 0; __any_sync(ALL_LANES, flags && seen < count);
         vector <<= LANE_VECTOR_ITEMS) {
      const Prefix<u32> places = warp_exclusive_scan(u32(__popc(flags & vector)), Sum{}, seen, lanes_);
      if (places.before < count) kept |= flags & vector;
      flags &= ~vector, seen = places.total;
    }
    return kept;
  }

  // Moves as many of the group's `hits` as fit to its slots from `kept` on, and returns where they would end.
  WARPKIT_FN u32 list(u32& hits, u32 first, u32 kept) const {
    const Prefix<u32> places = warp_exclusive_scan(u32(__popc(hits)), Sum{}, kept, lanes_);
    u32* const listed = storage_.listed + (lane_index() - lane()) * SLOTS;
    __syncwarp();
#pragma unroll 1
    for (u32 slot = places.before; hits && slot < lanes_ * SLOTS; slot++, hits &= hits - 1)
      listed[slot] = first + position(__ffs(hits) - 1);
    __syncwarp();
    return places.total;
  }
};

}  // namespace warpkit::detail
