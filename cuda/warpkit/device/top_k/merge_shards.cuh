// Merges the sorted top-k results of a row's shards, a few at a time. Many shards take a tree of such launches.
#pragma once
#include <warpkit/detail/key_order.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 MERGED_SHARDS = 8;

// The candidates are [shards][rows][k], and the results [groups of shards][rows][k].
WARPKIT_MIRROR struct MergeShardsArguments {
  KeyOrder order;
  const void* candidate_values;
  const void* candidate_indices;
  void* values;
  void* indices;
  u64 outputs;
  u64 shards;
  u64 k;
  u32 wide;  // Whether the indices are u64.
};

// A thread to a candidate, whose rank is the number of candidates ahead of it in its group of shards.
template <class T>
WARPKIT_FN void merge_shards(const MergeShardsArguments& a) {
  const u64 mine = u64(blockIdx.x) * blockDim.x + threadIdx.x, my_shard = mine / a.outputs;
  if (my_shard >= a.shards) return;
  const T* candidates = static_cast<const T*>(a.candidate_values);
  const auto is_real = [&](u64 at) { return load_index(a.candidate_indices, a.wide, at) != (a.wide ? ~0ull : ~0u); };
  const Key<T> my_key = a.order.key(candidates[mine]);
  const bool i_am_real = is_real(mine);

  // Padding has the worst value, which real items may have too, so it must lose those ties.
  const auto is_ahead = [&](u64 at) {
    const Key<T> key = a.order.key(candidates[at]);
    return key != my_key ? key > my_key : is_real(at) != i_am_real ? !i_am_real : at < mine;
  };
  const u64 row_start = mine % a.outputs - mine % a.k;
  u64 rank = 0;
  const u64 group = my_shard / MERGED_SHARDS, end = min((group + 1) * MERGED_SHARDS, a.shards);
  for (u64 shard = group * MERGED_SHARDS; shard < end && rank < a.k; shard++) {
    rank += partition_point<u64>(0, a.k, [&](u64 i) { return is_ahead(shard * a.outputs + row_start + i); });
  }
  if (rank >= a.k) return;
  const u64 to = group * a.outputs + row_start + rank;
  static_cast<T*>(a.values)[to] = candidates[mine];
  store_index(a.indices, a.wide, to, load_index(a.candidate_indices, a.wide, mine));
}

}  // namespace warpkit::detail
