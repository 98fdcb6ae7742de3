// Searches a split row's CDF by weighted radix select: a round for each byte of the packed key, from the top.
//
//   1. Each rank sums the weights of its tokens that have the bytes found so far, by their next byte.
//   2. An all-reduce adds those histograms. They are integers, so the sums are those of one card.
//   3. The bin that covers the point gives the byte.
//
// A large top-k is a search too, which comes first: of a CDF in which every token weighs 1.
#pragma once
#include <warpkit/device/ranks/sampling/progress.cuh>
#include <warpkit/device/ranks/sampling/shard.cuh>

namespace warpkit::detail {

constexpr u32 BYTE_BINS = 256;

// A histogram for each search. In a first round they would be equal, so the second has the weight that min-p drops.
WARPKIT_MIRROR constexpr u32 SEARCH_SUMS = 512;

struct Round {
  u32 byte, bytes;  // Of the key. It has four of the logit, and those of the token that can differ.
  bool counts;

  WARPKIT_FN bool is_last() const { return byte + 1 == bytes; }
  WARPKIT_FN u32 shift() const { return 8 * (byte < 4 ? 7 - byte : bytes - 1 - byte); }
  WARPKIT_FN u64 known_bits() const { return u32(~0ull << 8 * (bytes - 4)); }
};

// Shared memory has no quick 64-bit atomic, so the sums have 32 bits and count their carries. Most logits share a few
// first bytes, so the lanes spread over several copies.
struct SearchHistograms {
  static constexpr u32 COPIES = 8;
  u32 sums[SEARCH_SUMS][COPIES], carries[SEARCH_SUMS];

  WARPKIT_FN void add(u32 bin, u32 weight) {
    if (atomicAdd(&sums[bin][lane_index() % COPIES], weight) > ~weight) atomicAdd(carries + bin, 1);
  }
};

// Step 1, by a block.
template <class T>
WARPKIT_FN void weigh_bytes(const RawRow<T>& shard, u32 first_token, const Progress& progress, Round round,
                            SearchHistograms& histograms, u64* sums) {
  if (threadIdx.x < SEARCH_SUMS) {
    histograms.carries[threadIdx.x] = 0;
    for (u32& sum : histograms.sums[threadIdx.x]) sum = 0;
  }
  __syncthreads();

  const u32 shift = round.shift();
  const Array<u64, 2> prefixes = {progress.searches[0].found.key, progress.searches[1].found.key};
#pragma unroll 1
  for (u32 first = uniform_warp_index() * TILE; first < shard.length; first += SHARD_THREADS * LANE_TOKENS) {
    const LogitTile tile = shard.load(first);
#pragma unroll
    for (u32 i = 0; i < LANE_TOKENS; i++) {
      const u64 key = pack_token(tile.logits[i], first_token + tile.token(i));
      const auto has_prefix = [&](u32 search) { return (key ^ prefixes[search]) >> shift < BYTE_BINS; };
      if (!has_prefix(0) && !has_prefix(1)) continue;
      const f32 gap = progress.gap_of(tile.logits[i]);
      if (gap == 1 || key < progress.low) continue;

      const u32 weight = round.counts ? 1 : weight_at(gap), bin = u8(~key >> shift);
      const bool is_likely = round.counts || gap <= progress.slot.max_gap;
      if (is_likely && has_prefix(0)) histograms.add(bin, weight);
      if (round.byte == 0 ? !is_likely : is_likely && has_prefix(1)) histograms.add(BYTE_BINS + bin, weight);
    }
  }
  __syncthreads();

  if (threadIdx.x < SEARCH_SUMS) {
    u64 weight = u64(histograms.carries[threadIdx.x]) << 32;
    for (u32 sum : histograms.sums[threadIdx.x]) weight += sum;
    sums[threadIdx.x] = weight;
  }
}

// Step 3, by one warp. `ends` has the summed histograms, laid out for a Cdf each.
WARPKIT_FN void choose_bytes(Progress& progress, Round round, u32 top_k, const u64* ends) {
  const Cdf first(ends, BYTE_BINS), second(ends + BYTE_BINS, BYTE_BINS);
  if (round.byte == 0) {
    for (Search& search : progress.searches.items) search = {min(u64(top_k), first.total) - 1, {round.known_bits()}};
    if (!round.counts) progress.aim(first.total, first.total + second.total);
  }
#pragma unroll
  for (u32 i = 0; i < 2; i++) {
    auto& [point, found] = progress.searches[i];
    const Interval bin = locate_safely(i > 0 && round.byte > 0 ? second : first, BYTE_BINS, point - found.begin);
    found = {found.key | u64(u8(~bin.index)) << round.shift(), found.begin + bin.begin, found.begin + bin.end};
  }
  if (round.counts && round.is_last()) progress.low = progress.searches[0].found.key;
}

}  // namespace warpkit::detail
