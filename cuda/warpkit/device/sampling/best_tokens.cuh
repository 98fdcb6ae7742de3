// A block finds a row's few best tokens from its summary, by a threshold from group maxima
// (top_k/threshold_select.cuh).
//
//   1. It finds a bound that k of the groups' maxima reach, and so k tokens: from the tops, or by radix select.
//   2. The block reads those groups again, and gathers the tokens that reach it. If they overflow, it tightens
//      the bound.
//   3. It sorts the best k.
#pragma once
#include <warpkit/device/sampling/chunked_row.cuh>

namespace warpkit::detail {

// The greatest k. The smallest block can sort as many.
WARPKIT_MIRROR constexpr u32 MAX_BEST_TOKENS = 1024;

// Gives the first warp the best token's packed key. This includes a barrier.
template <class Row>
WARPKIT_FN u64 best_token(const ChunkedRow<Row>& row) {
#pragma unroll 1
  for (u32 chunk = threadIdx.x; chunk < row.chunks; chunk += blockDim.x) {
    const Array<u32, STRIPS> keys = load_aligned<STRIPS>(row.maxima() + STRIPS * chunk);
    u32 first = STRIPS;
#pragma unroll
    for (u32 i = STRIPS; i--;) first = keys[i] == row.best_key ? i : first;
    if (first < STRIPS) atomicMin(&row.storage.first_group, STRIPS * chunk + first);
  }
  __syncthreads();
  if (row.warp > 0) return 0;

  u32 token = NO_TOKEN;
#pragma unroll 1
  for (u32 first = row.group_start(row.storage.first_group); token == NO_TOKEN && first < row.row.length;
       first += STRIP) {
#pragma unroll
    for (u32 i = 0; i < QUAD; i++) {
      const u32 at = min(first + i * WARP_SIZE + lane_index(), row.row.length - 1);
      token = min(token, row.row.logit(at) == row.best() ? at : NO_TOKEN);
    }
    token = warp_reduce(token, Min{});
  }
  return pack_key(row.best_key, ~token);
}

// Puts the best k of `count` candidates in `SampleStorage::sorted()`. The candidates' histogram must be zeros. This
// ends in a barrier.
WARPKIT_FN void sort_candidates(u32 count, u32 k, SampleStorage& storage) {
  Candidates<u64> candidates = storage.candidates();
  candidates.count = count;
  candidates.sort(k, storage.min_max, [](u32 rank, u64 key) { SampleStorage::sorted()[rank] = key; });
  __syncthreads();
}

// Adds the listed groups' keys in the range to the candidates, and returns how many there are. If they overflow, it
// stops early. `storage.gathered` must be 0. This includes a barrier.
template <class Row>
WARPKIT_FN u32 gather_candidates(const ChunkedRow<Row>& row, KeyRange<u64> range) {
  row.each_key(range, [&](u64 key) {
    const u32 at = atomicAdd(&row.storage.gathered, 1);
    if (at < SAMPLE_CANDIDATES) Candidates<u64>::keys()[at] = key;
    return at < SAMPLE_CANDIDATES;
  });
  __syncthreads();
  return row.storage.gathered;
}

// Sorts the best k tokens that reach the packed key `floor`, or all if there are fewer, and returns how many. There
// must be one.
template <class Row>
WARPKIT_FN u32 sort_best_tokens(const ChunkedRow<Row>& row, u32 k, u64 floor) {
  SampleStorage& storage = row.storage;
  const Team alone(1, 0, nullptr, nullptr);
  Candidates<u64> candidates = storage.candidates();
  KeyRange<u64>& range = candidates.range;
  range = {floor, pack_key(row.best_key, BEST_TIEBREAK)};
  bool is_listed = false;
  if (k <= MOST_K_FOR_TOPS) {
    raise_to_kth_top(storage.bound, storage.tops, storage.tops[own_top()], k);
    range.low = max(pack_key(storage.bound, 1), floor);
    row.list_groups(alone, range);
    is_listed = storage.listed <= 2 * k + WARP_SIZE;  // Ties can leave more.
  }
  if (!is_listed) {
    __syncthreads();
    if (threadIdx.x == 0) storage.listed = 0;
    if (row.groups() >= k) {
      // With the tiebreak of its group's last token, a maximum is never better than the token that it stands for.
      const auto each_maximum = [&](auto f) {
#pragma unroll 1
        for (u32 group = threadIdx.x; group < row.groups(); group += blockDim.x)
          f(pack_key(row.maxima()[group], ~(row.group_start(group + 1) - 1)));
      };
      candidates.fit_range(each_maximum, storage.min_max);
      candidates.narrow(each_maximum, k, k / 128 + 4);
      range.low = max(range.low, floor);
    }
    __syncthreads();
    row.list_groups(alone, range);
  }

  u32 count;
  while ((count = gather_candidates(row, range)) > SAMPLE_CANDIDATES) {
    candidates.narrow([&, all = range](auto f) { row.each_key(all, [&](u64 key) { return f(key), true; }); }, k,
                      SAMPLE_CANDIDATES - k);
    if (threadIdx.x == 0) storage.listed = storage.gathered = 0;
    __syncthreads();
    row.list_groups(alone, range);
  }
  sort_candidates(count, min(k, count), row.storage);
  return min(k, count);
}

}  // namespace warpkit::detail
