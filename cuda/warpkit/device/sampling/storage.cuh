// The sampler's shared memory. The dynamic part is
//
//   | what top_k/candidates.cuh has, with room for SAMPLE_CANDIDATES | the row's summary (chunked_row.cuh) |
#pragma once
#include <warpkit/device/sampling/draw.cuh>
#include <warpkit/device/sampling/team.cuh>
#include <warpkit/device/top_k/candidates.cuh>
#include <warpkit/device/top_k/tops.cuh>

namespace warpkit::detail {

// `Candidates::sort` reads fewer than this many while it emits them, so the sorted ones can go after those.
WARPKIT_MIRROR constexpr u32 SORTED_OFFSET = 256;
WARPKIT_MIRROR constexpr u32 SAMPLE_CANDIDATES = SORTED_OFFSET + POOLED_KEYS;

// A token that index order has drawn, before top-p has had its say.
struct Attempt {
  u64 key;   // Its packed key, or 0 if min-p drops it.
  u32 ties;  // How many tokens before it in its strip have its logit.
};

struct SampleStorage {
  alignas(16) u32 tops[TOPS];  // Each is the greatest of some groups' maxima.
  Slot slot;
  RandomStream random;
  RadixSelectStorage radix;
  MinMaxStorage<u32> min_max;
  BlockStorage<u64, DYNAMIC> sums[3];
  BlockStorage<f32, DYNAMIC> float_sums;
  Attempt attempts[INDEX_ATTEMPTS];
  u32 carries[TEAM_VALUES];
  u64 bin_ends[TEAM_VALUES];
  Prefix<u64> pooled;
  u64 shared_words[3];
  u32 listed, gathered, bound, first_group, last_likely;

  // As the block starts. This ends in a barrier.
  WARPKIT_FN void reset() {
    Candidates<u64>::clear_histogram();
    if (threadIdx.x < TOPS) tops[threadIdx.x] = 0;
    if (threadIdx.x == 0) listed = gathered = bound = 0, first_group = ~0u;
    __syncthreads();
  }

  WARPKIT_FN Candidates<u64> candidates() { return {SAMPLE_CANDIDATES, radix}; }
  WARPKIT_FN static u64* sorted() { return Candidates<u64>::keys() + SORTED_OFFSET; }
  WARPKIT_FN static u64* summary() { return Candidates<u64>::keys() + SAMPLE_CANDIDATES; }
};

}  // namespace warpkit::detail
