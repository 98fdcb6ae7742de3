// Runs of equal keys (compact/runs.cuh and compact/by_key.cuh) whose keys and values are expressions.
#pragma once
#include <warpkit/device/compact/by_key.cuh>
#include <warpkit/device/jit/evaluate.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedRunArguments {
  ExpressionArguments keys;
  ExpressionArguments values;
  RunArguments runs;
};

// What `StoredKeys` offers, of a formula whose results have the bits of a K. It is also the predicate (compaction.cuh)
// that flags the keys that differ from the one before.
template <class Formula, class K, bool IS_FLOAT>
struct ComputedKeys {
  Evaluate<Formula, K> load;
  const KeyOrder& order;

  WARPKIT_FN explicit ComputedKeys(const FusedRunArguments& a) : load{a.keys}, order(a.runs.key_order) {}
  WARPKIT_FN u32 bytes() const { return sizeof(K); }
  WARPKIT_FN ComputedIterator<Formula, K> words(u64 begin) const { return {load, begin}; }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { load.prefetch(at, count); }

  template <class T, u32 SHARE>
  WARPKIT_FN u32 changes(const WarpTile<T, SHARE>& tile) const {
    return tile.read_flags(*this, [&] { return tile.flags_one_by_one(*this); });
  }

  WARPKIT_FN void copy(const BoundedOutput& output, const FlagList& list, u32 first, u32 count, u64 begin) const {
    write_results<4>(output, list.start + first, count, [&](u32 i) { return load(begin + list[first + i]); });
  }

  struct Fetched {
    decltype(load.template words<1>(0)) previous;
    decltype(load.template words<8>(0)) own;
  };

  WARPKIT_FN bool differ(K a, K b) const { return IS_FLOAT ? order.key(a) != order.key(b) : a != b; }
  WARPKIT_FN static u64 before(u64 at) { return at - (at > 0); }
  WARPKIT_FN bool operator()(u64 at) const { return differ(load(before(at)), load(at)); }
  WARPKIT_FN bool can_fetch() const { return true; }
  WARPKIT_FN Fetched fetch(u64 at) const { return {load.template words<1>(before(at)), load.template words<8>(at)}; }

  WARPKIT_FN u32 eight(const Fetched& fetched, u64 at) const {
    const Array<K, 8> own = load.template unpack<8>(fetched.own, at);
    u32 flags = differ(load.template unpack<1>(fetched.previous, before(at))[0], own[0]);
#pragma unroll
    for (u32 i = 1; i < 8; i++) flags |= u32(differ(own[i - 1], own[i])) << i;
    return flags;
  }
};

template <class Keys>
WARPKIT_FN void fused_encode_runs(const FusedRunArguments& a) {
  encode_runs_of<COMPACT_FULL_SHARE>(a.runs, Keys(a));
}

template <class Keys, class Values, class Monoid>
WARPKIT_FN void fused_combine_runs(const FusedRunArguments& a) {
  const auto loader = [&] { return Evaluate<Values, typename Monoid::Item>{a.values}; };
  combine_runs_of<Monoid, COMPACT_FULL_SHARE>(a.runs, Keys(a), loader);
}

}  // namespace warpkit::detail
