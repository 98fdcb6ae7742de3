// Run-length encoding and unique, by stream compaction (compaction.cuh) of the keys that differ from the one before.
//
// Such a key is the head of a run. Each head writes the result of the run before it, so the end of the input counts as
// one more head.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>
#include <warpkit/device/common/segmented_pair.cuh>
#include <warpkit/device/compact/flag_list.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct RunArguments {
  MonoidArguments monoid;  // Its items are the values, and its results are a scan's or null.
  KeyOrder key_order;
  const void* keys;
  BoundedOutput first_keys;
  BoundedOutput totals;  // It has no count of its own.
  u32 key_bytes;
};

// Flags the keys that differ from the one before. `BY_BITS` is quicker, but can fetch only integers of K's width.
template <class K, bool BY_BITS = false>
struct HeadFlags {
  const RunArguments& a;
  const K* keys = static_cast<const K*>(a.keys);

  WARPKIT_FN Key<K> key(K bits) const { return BY_BITS ? bits : a.key_order.key(bits); }
  WARPKIT_FN K previous(u64 at) const { return keys[at - (at > 0)]; }
  WARPKIT_FN bool operator()(u64 at) const { return key(keys[at]) != key(previous(at)); }

  WARPKIT_FN bool can_fetch() const {
    return is_word_aligned<8>(keys) && (!BY_BITS || (a.key_bytes == sizeof(K) && !a.key_order.float_sign));
  }

  WARPKIT_FN Array<K, 9> fetch(u64 at) const {
    const Array<K, 8> own = load_aligned<8>(keys + at);
    return {previous(at), own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]};
  }

  WARPKIT_FN u32 eight(const Array<K, 9>& fetched, u64) const {
    u32 flags = 0;
#pragma unroll
    for (u32 i = 0; i < 8; i++) flags |= u32(key(fetched[i]) != key(fetched[i + 1])) << i;
    return flags;
  }
};

// Keys in a buffer. `ComputedKeys` (jit/runs.cuh) offers the same of an expression.
struct StoredKeys {
  const RunArguments& a;

  WARPKIT_FN u32 bytes() const { return a.key_bytes; }

  // The keys from `begin` on, if they have four bytes.
  WARPKIT_FN const u32* words(u64 begin) const { return static_cast<const u32*>(a.keys) + begin; }

  // Flags this thread's keys that differ from the one before.
  template <class T, u32 SHARE>
  WARPKIT_FN u32 changes(const WarpTile<T, SHARE>& tile) const {
    return tile.read_flags(HeadFlags<u32, true>{a}, [&] {
      return with_width(a.key_bytes,
                        [&](auto width) { return tile.flags_step_by_step(HeadFlags<decltype(width)>{a}); });
    });
  }

  WARPKIT_FN void prefetch(u64 at, u32 count) const {
    prefetch_to_l2(static_cast<const u8*>(a.keys) + at * a.key_bytes, count * a.key_bytes);
  }

  WARPKIT_FN void copy(const BoundedOutput& output, const FlagList& list, u32 first, u32 count, u64 begin) const {
    copy_listed(output, list, first, count, a.keys, a.key_bytes, begin);
  }
};

template <class Keys, class T, u32 SHARE>
WARPKIT_FN u32 read_heads(const Keys& keys, const WarpTile<T, SHARE>& tile) {
  const u32 changes = keys.changes(tile);
  tile.prefetch([&](u64 at, u32 count) { keys.prefetch(at, count); });
  const u64 first = tile.begin + lane_index() * SHARE, until_end = tile.length - first;
  return changes | (first == 0) | (until_end < SHARE ? 1u << until_end : 0);
}

// A warp's heads. It lists them before it knows how many come earlier, and reads the first few hundred 32-bit keys
// again right then: by the end of the wait for earlier tiles they may have left the cache.
template <u32 SHARE, class Keys>
class Heads {
  static constexpr u32 HELD = SHARE / 4 + 1;

 public:
  FlagList list;

  template <class T>
  WARPKIT_FN Heads(const RunArguments& a, const Keys& keys, const WarpTile<T, SHARE>& tile, u32 flags,
                   u32 before_in_tile)
      : list(flags, before_in_tile, SHARE),
        a_(a),
        keys_(keys),
        begin_(tile.begin),
        runs_(list.count - tile.holds_end()) {
    const auto words = keys.words(begin_);
    for_each_held([&](u32 row, u32 i) { held_[row] = words[list[i]]; });
  }

  // `ended_by(i)` is the total of the run before the i-th listed head. The very first head has none.
  template <class Total>
  WARPKIT_FN void write_totals(Total ended_by) const {
    const u32 skip = list.start == 0;
    write_results<HELD>(a_.totals, list.start + skip - 1, list.count - skip, [&](u32 i) { return ended_by(i + skip); });
  }

  // Writes each head's key, and at the end of the input the count of runs.
  WARPKIT_FN void write_keys() const {
    const BoundedOutput& output = a_.first_keys;
    u32* const to = static_cast<u32*>(output.items) + list.start;
    for_each_held([&](u32 row, u32 i) { store_if(list.start + i < output.room, to + i, held_[row]); });
    if (held() < runs_) keys_.copy(output, list, held(), runs_ - held(), begin_);
    if (runs_ < list.count && lane_index() == 0) *output.count = list.start + runs_;
  }

 private:
  WARPKIT_FN u32 held() const { return keys_.bytes() == sizeof(u32) ? min(runs_, HELD * WARP_SIZE) : 0; }

  template <class Visit>
  WARPKIT_FN void for_each_held(Visit visit) const {
    if (lane_index() < held()) visit(0, lane_index());
    if (held() <= WARP_SIZE) return;
    // Lanes with nothing left repeat the last key, which needs no branch.
#pragma unroll
    for (u32 row = 1; row < HELD; row++) visit(row, min(row * WARP_SIZE + lane_index(), held() - 1));
  }

  const RunArguments& a_;
  Keys keys_;
  u64 begin_;
  u32 runs_;
  Array<u32, HELD> held_ = {};
};

// With no room for totals, this is `unique`.
template <u32 SHARE, class Keys>
WARPKIT_FN void encode_runs_of(const RunArguments& a, const Keys& keys) {
  __shared__ typename WarpTile<SegmentedPair<u32>, SHARE>::Storage storage;
  pdl_wait();

  // Find the heads.
  const WarpTile<SegmentedPair<u32>, SHARE> tile(a.monoid.plan, storage);
  const u32 flags = read_heads(keys, tile);
  if (tile.is_idle()) return;

  // Count those before this thread's, and the items since the last of them.
  const SegmentedPair<u32> mine = {SHARE + (flags != 0) - bit_width(flags), u32(__popc(flags))};
  const auto published = tile.publish(mine, SegmentedOp<Sum, Sum>{}, {});
  Heads<SHARE, Keys> heads(a, keys, tile, flags, published.before.heads);
  const SegmentedPair<u32> before = tile.before(published, SegmentedOp<Sum, Sum>{}, {});

  // A length is the distance between two heads.
  const FlagList& list = heads.list;
  heads.list.start = shuffle(before.heads, 0);
  const u32 previous_head = 0 - shuffle(before.total, 0);
  heads.write_keys();
  heads.write_totals([&](u32 i) { return list[i] - (i ? list[i - 1] : previous_head); });
}

template <u32 SHARE>
WARPKIT_FN void encode_runs(const RunArguments& a) {
  encode_runs_of<SHARE>(a, StoredKeys{a});
}

}  // namespace warpkit::detail
