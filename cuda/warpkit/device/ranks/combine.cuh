// The steps of an arg-reduction and of a scan across ranks that a single card has no need of.
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/device/common/built_in_monoids.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 RANKS_THREADS = 256;

// One rank's best item of a row.
WARPKIT_MIRROR struct ArgCandidate {
  u64 key;
  u64 index;  // In the whole row, or all ones if the rank has no items.
};

WARPKIT_MIRROR struct ArgOfRanksArguments {
  KeyOrder order;
  u64 mirror;  // As in MonoidArguments.
  const void* items;
  const u64* local;                // Where each row's best item is in the shard.
  ArgCandidate* own;               // This rank's part of the candidates.
  const ArgCandidate* candidates;  // [ranks][rows]
  u64* indices;
  u64 stride;
  u64 first_column;
  u64 rows;
  u64 ranks;
};

// Before the all-gather. A thread takes a row.
template <class T>
WARPKIT_FN void offer_candidates(const ArgOfRanksArguments& a) {
  const u64 row = u64(blockIdx.x) * RANKS_THREADS + threadIdx.x;
  if (row >= a.rows) return;
  const u64 at = a.local[row];
  a.own[row] = {0, ~0ull};
  if (at != ~0ull)
    a.own[row] = {a.order.key(T(static_cast<const T*>(a.items)[row * a.stride + at] ^ a.mirror)), a.first_column + at};
}

// After it.
WARPKIT_FN void choose_candidates(const ArgOfRanksArguments& a) {
  const u64 row = u64(blockIdx.x) * RANKS_THREADS + threadIdx.x;
  if (row >= a.rows) return;
  ArgCandidate best = {0, ~0ull};
  for (u64 rank = 0; rank < a.ranks; rank++) {
    const ArgCandidate other = a.candidates[rank * a.rows + row];
    if (other.key > best.key || (other.key == best.key && other.index < best.index)) best = other;
  }
  a.indices[row] = best.index;
}

WARPKIT_MIRROR struct CarryArguments {
  MonoidArguments monoid;  // Its items are the carries: for each row, the total of the ranks before this one.
  u64 columns;
  u64 stride;
  u64 blocks;  // For each row.
};

// Puts each row's carry before every one of its results.
template <class Monoid>
WARPKIT_FN void add_carries(const CarryArguments& a) {
  using T = typename Monoid::Item;
  const Monoid monoid{a.monoid};
  const u64 row = blockIdx.x / a.blocks, first = blockIdx.x % a.blocks * RANKS_THREADS + threadIdx.x;
  const auto carry = monoid.map(static_cast<const T*>(a.monoid.items)[row], 0);
  T* const results = static_cast<T*>(a.monoid.results) + row * a.stride;
  for_each_batched<8>(
      first, a.columns, a.blocks * RANKS_THREADS, [&](u64 at) { return results[at]; },
      [&](T result, u64 at) { results[at] = T(monoid(carry, monoid.map(result, at))); });
}

}  // namespace warpkit::detail
