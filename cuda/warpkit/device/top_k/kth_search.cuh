// Narrows down where the k-th item of a row is, by histograms that one block makes or many share.
//
// Floats start with linear bins (linear_bins.cuh), which mostly settle it. Otherwise it is a radix select
// (radix_select.cuh) on the keys and then, among too many equal keys, on their positions. If a sample suggests that the
// k-th has many ties, it tries their positions first.
#pragma once
#include <warpkit/detail/bitonic_sort.cuh>
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/common/exchange.cuh>
#include <warpkit/device/top_k/linear_bins.cuh>

namespace warpkit::detail {

// With 1,024 bins or more: seven for a key of 64 bits, a wrong guess of a tie, and three for a position.
WARPKIT_MIRROR constexpr u32 KTH_SEARCH_PASSES = 11;

// A part of the order: a range of keys or, if that is one key, its items in a range of octets.
template <class K>
struct OrderRange {
  KeyRange<K> keys;
  KeyRange<u32> octets;

  WARPKIT_FN ItemFlags classify(const Array<K, OCTET>& their_keys, u32 octet, u32 present) const {
    u32 reaching = 0, not_ahead = 0;
#pragma unroll
    for (u32 i = 0; i < OCTET; i++) {
      add_if_at_least(reaching, 1 << i, their_keys[i], keys.low);
      add_if_at_least(not_ahead, 1 << i, keys.high, their_keys[i]);
    }
    reaching &= present;
    return {octet < octets.low ? reaching : reaching & ~not_ahead, octets.holds(octet) ? reaching & not_ahead : 0};
  }
};

template <class T>
class KthSearch {
  using K = Key<T>;
  using Octet = Array<T, OCTET>;

 public:
  struct Storage {
    RadixSelectStorage radix;
    LinearMap map;
    u32 earlier;
  };

  // The items that are still in question: how many they are, and how many of them are among the best k.
  u32 inside, wanted;
  u32 passes = 0;

  // `histogram` is zeros in shared memory, and is left so. `sums` is for `all_reduce_counts`, once for each pass.
  WARPKIT_FN KthSearch(const RowPart<T>& row, const KeyOrder& order, u32 k, u32* histogram, u64* sums, u32 parts,
                       Storage& storage)
      : inside(row.length),
        wanted(k),
        row_(row),
        order_{order},
        k_(k),
        histogram_(histogram),
        sums_(sums),
        parts_(parts),
        storage_(storage) {}

  // After a barrier: how many of those items belong to parts that added their counts before this one.
  WARPKIT_FN u32 earlier() const { return storage_.earlier; }

  // Leaves at most `few` items in question. Then calls `visit(octet, flags)` on this thread's share of the part. `kept`
  // has `room` in shared memory for the bins of its first octets, which saves reading those again. Among ties it holds
  // the flags of the items ahead of them instead, and only the octets up to the k-th are read again.
  template <class Visit>
  WARPKIT_FN void narrow(u32 few, OctetBins* kept, u32 room, Visit visit) {
    OrderRange<K> range = {{0, Bits<T>(~0ull)}, {0, row_.octets() - 1}};
    if constexpr (HAS_LINEAR_BINS<T>) {
      const u32 bin = linear_pass(kept, room), kept_end = min(row_.first + room, row_.end);
      if (inside <= few) {
#pragma unroll 2
        for (u32 octet = row_.first + threadIdx.x; octet < kept_end; octet += blockDim.x)
          visit(octet, OctetBins(kept[octet - row_.first]).classify(bin));
        if (kept_end == row_.end) return;
        const LinearBins<T> bins(storage_.map, is_reversed());
        return row_.each_octet(
            kept_end, row_.end, [] {},
            [&](const Octet& items, u32 octet, u32 present) {
              visit(octet, bins.of(items, present, [](u32) {}).classify(bin));
            });
      }
      range.keys = LinearBins<T>(storage_.map, is_reversed()).range_of(bin, order_());
    }

    KeyRange<K> tie = guess_tie(range.keys);
    u8* const kept_flags = row_.end - row_.first <= room * sizeof(OctetBins) ? reinterpret_cast<u8*>(kept) : nullptr;
#pragma unroll 1
    for (bool is_done = false; !is_done;) {
      if (tie.low < tie.high) {
        tie = range.keys = key_pass(range.keys);
      } else if (!position_pass(tie, range, kept_flags)) {
        tie = range.keys;
        continue;
      }
      is_done = inside <= few;
    }
    // Only a pass over the ties' positions narrows the octets, and so leaves any after them.
    const u32 read_end = kept_flags ? min(max(range.octets.high + 1, row_.first), row_.end) : row_.end;
    row_.each_octet(
        row_.first, read_end, [] {},
        [&](const Octet& items, u32 octet, u32 present) {
          visit(octet, range.classify(keys_of(items, order_()), octet, present));
        });
#pragma unroll 1
    for (u32 octet = read_end + threadIdx.x; octet < row_.end; octet += blockDim.x)
      visit(octet, ItemFlags{kept_flags[octet - row_.first], 0});
  }

 private:
  const RowPart<T>& row_;
  const GivenOrder<T> order_;
  const u32 k_;
  u32* const histogram_;
  u64* const sums_;
  const u32 parts_;
  Storage& storage_;

  WARPKIT_FN bool is_reversed() const { return u32(order_.order.flip); }

  WARPKIT_FN u32 linear_pass(OctetBins* kept, u32 room) {
    LinearMap map;
    const auto sample = [&] {
      if (threadIdx.x < WARP_SIZE)
        map = LinearMap::from_sample(take_sample(row_.items, row_.length), row_.length, k_, is_reversed());
      if (threadIdx.x == 0) storage_.map = map;
      __syncthreads();
      map = storage_.map;
    };
    row_.each_octet(row_.first, row_.end, sample, [&](const Octet& items, u32 octet, u32 present) {
      const OctetBins bins = LinearBins<T>(map, is_reversed()).of(items, present, [&](u32 bits) {
        atomicAdd(word_of_bin(histogram_, bits), 1);
      });
      if (octet - row_.first < room) kept[octet - row_.first] = bins;
    });
    return accept(find_bin(k_));
  }

  // One key, if it is where a sample has the k-th and the sample has it several times. Otherwise `keys`, which are
  // those of the items in question. Only these count in the sample, or a rare better item would hide the tie.
  WARPKIT_FN KeyRange<K> guess_tie(KeyRange<K> keys) const {
    Array<K, 1> own = {keys.low};
    bool has_own = false;
#pragma unroll
    for (u32 i = 0; i < (HAS_LINEAR_BINS<T> ? LANE_SAMPLES : 1); i++) {
      const K key = order_().key(row_.items[sample_position(i, row_.length)]);
      if (!HAS_LINEAR_BINS<T> || keys.holds(key)) own[0] = key, has_own = true;
    }
    // The lanes that have none sort last.
    const u32 count = __popc(__ballot_sync(ALL_LANES, has_own));
    bitonic_sort(own);
    const K guess = shuffle(own[0], min(u32(__fdividef(wanted - 1, inside) * count), count - 1));
    const u32 ties = __popc(__ballot_sync(ALL_LANES, lane_index() < count && own[0] == guess));
    return ties > 1 ? KeyRange<K>{guess, guess} : keys;
  }

  WARPKIT_FN KeyRange<K> key_pass(KeyRange<K> range) {
    const EqualBins<K> bins(range);
    row_.each_octet([&](const Octet& items, u32, u32 present) {
      const Array<K, OCTET> keys = keys_of(items, order_());
#pragma unroll
      for (u32 i = 0; i < OCTET; i++) {
        if (present >> i & 1 && bins.hold(keys[i])) atomicAdd(histogram_ + bins.of(keys[i]), 1);
      }
    });
    return bins.range_of(accept(find_bin(wanted)));
  }

  // Counts the ties of one key by their octets. The first bin is for all that are ahead, and the last stands for all
  // that are behind. Returns whether the k-th is among the ties; if not, nothing changes.
  WARPKIT_FN bool position_pass(KeyRange<K> tie, OrderRange<K>& range, u8* kept_flags) {
    const u32 last = BINS_PER_THREAD * blockDim.x - 1;
    const u32 shift = max(i32(bit_width(range.octets.high - range.octets.low) + 1 - bit_width(last)), 0);
    // Once the octets have been narrowed, what is ahead of them is known, and only they are read.
    const bool is_narrowed = range.octets.high - range.octets.low < row_.octets() - 1;
    u32 ahead = 0;
    const auto count = [&](const Octet& items, u32 octet, u32 present) {
      const ItemFlags flags = OrderRange<K>{tie, range.octets}.classify(keys_of(items, order_()), octet, present);
      ahead += __popc(flags.ahead);
      if (kept_flags) kept_flags[octet - row_.first] = flags.ahead;
      // The hardware merges a warp's additions to one address only if they are all of 1.
      u32* const bin = histogram_ + 1 + ((octet - range.octets.low) >> shift);
#pragma unroll
      for (u32 i = 0; i < OCTET; i++) {
        if (flags.inside >> i & 1) atomicAdd(bin, 1);
      }
    };
    row_.each_octet(max(row_.first, range.octets.low), min(row_.end, range.octets.high + 1), [] {}, count);
    if (!is_narrowed) atomicAdd(histogram_, ahead);
    if (row_.first + threadIdx.x == 0) histogram_[last] = k_, atomicAdd(histogram_, is_narrowed ? k_ - wanted : 0);

    KthBin kth = find_bin(k_);
    if (kth.bin == 0 || kth.bin == last) return false;
    const u32 first = range.octets.low + ((kth.bin - 1) << shift);
    range = {tie, {first, min(first + (1 << shift) - 1, range.octets.high)}};
    inside = kth.inside, wanted = k_ - kth.before;
    return true;
  }

  // Ends a pass.
  WARPKIT_FN KthBin find_bin(u32 rank) {
    Array<u32, BINS_PER_THREAD> counts = take_counts(histogram_), earlier = {};
    if (parts_ > 1) earlier = all_reduce_counts(counts, sums_ + passes++ * BINS_PER_THREAD * blockDim.x, parts_);
    scan_bins(counts, rank, storage_.radix, [&](u32 i) { storage_.earlier = earlier[i]; });
    __syncthreads();
    return storage_.radix.kth;
  }

  WARPKIT_FN u32 accept(KthBin kth) {
    inside = kth.inside, wanted -= kth.before;
    return kth.bin;
  }
};

}  // namespace warpkit::detail
