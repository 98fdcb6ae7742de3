// The CDF of a whole row in rank order (rank_order.cuh), with no sort of the row.
//
//   1. The team sums the tokens' weights into bins by logit gap, which is a coarse CDF.
//   2. To locate a point, it gathers the tokens of the bin that holds it, and every block sorts those.
//   3. If they are too many, a histogram of their packed keys first splits the bin, as often as it takes.
#pragma once
#include <warpkit/device/sampling/best_tokens.cuh>
#include <warpkit/device/sampling/rank_order.cuh>

namespace warpkit::detail {

template <class Row>
class RowCdf {
  static constexpr u32 BINS = TEAM_VALUES;
  static constexpr u32 UNLIKELY_BIN = BINS - 1;  // For the tokens that min-p drops.

 public:
  u64 total, likely;

  // Lays out the tokens that reach the packed key `low`. If it `counts`, each that has any weight weighs 1, and min-p
  // plays no part. The whole team calls every method.
  WARPKIT_FN RowCdf(const ChunkedRow<Row>& row, Team& team, u64 low, bool counts)
      : row_(row),
        team_(team),
        storage_(row.storage),
        low_(low),
        counts_(counts),
        scale_(storage_.slot.scale),
        max_gap_(counts ? 1 : storage_.slot.max_gap) {
    histogram(storage_.bin_ends, [&] {
      row.each_tile(team, [&](LogitTile tile) {
        if (low > above_minus_infinity() && !hide_below(low, tile)) return;
#pragma unroll
        for (u32 strip = 0; strip < STRIPS; strip += 2) {
          Array<f32, 2 * QUAD> gaps;
          Array<u32, 2 * QUAD> bins, weights;
#pragma unroll
          for (u32 i = 0; i < 2 * QUAD; i++)
            gaps[i] = gap_of(tile.logits[strip * QUAD + i]), bins[i] = gap_bin(gaps[i]), weights[i] = gaps[i] < 1;
          if (!counts) {
#pragma unroll
            for (u32 i = 0; i < 2 * QUAD; i++) weights[i] = weight_at(gaps[i]);
          }
          add(bins, weights);
        }
      });
    });
    const Cdf bins(storage_.bin_ends, BINS);
    total = bins.total, likely = bins.end_of(UNLIKELY_BIN - 1);
  }

  // The token that covers a point below `likely`. If it starts at `limit` or later, that may be all that is said of it.
  WARPKIT_FN Located locate(u64 point, u64 limit) {
    const Interval bin = Cdf(storage_.bin_ends, BINS).locate(point);
    u64 begin = bin.begin;
    if (begin >= limit) return {0, begin};

    const u32 most = min(BUCKET_SORT_ITEMS * blockDim.x, POOLED_KEYS);
    for (KeyRange<u64> range = range_of_bin(bin.index);;) {
      row_.list_groups(team_, range);
      const u32 count = team_.pool(Candidates<u64>::keys(), gather_candidates(row_, range), most, storage_.pooled);
      if (count <= most) return locate_among_candidates(count, begin, point);

      range = trim(range);
      const Binning<u64> binning(range, BINS);
      u64* const ends = Candidates<u64>::keys() + SAMPLE_CANDIDATES - BINS;
      histogram(ends, [&] {
        row_.each_key(range, [&](u64 key) {
          return add(Array<u32, 1>{binning.bin_of(key)}, Array<u32, 1>{weight_of(key)}), true;
        });
      });
      const Interval part = Cdf(ends, BINS).locate(point - begin);
      range = binning.range_of(part.index), begin += part.begin;
      if (threadIdx.x == 0) storage_.listed = storage_.gathered = 0;
      __syncthreads();
    }
  }

 private:
  const ChunkedRow<Row>& row_;
  Team& team_;
  SampleStorage& storage_;
  const u64 low_;
  const bool counts_;
  const f32 scale_, max_gap_;

  WARPKIT_FN f32 gap_of(f32 logit) const { return logit_gap(row_.best(), logit, scale_); }
  WARPKIT_FN u32 weight_of(u64 key) const { return counts_ ? 1 : weight_at(gap_of(logit_of(key))); }

  // Never falls as the gap grows. The bits of a subnormal float are a whole number.
  WARPKIT_FN u32 gap_bin(f32 gap) const {
    const u32 bin = __float_as_uint(__fmul_rn(gap, __uint_as_float(UNLIKELY_BIN - 1)));
    return gap <= max_gap_ ? bin : UNLIKELY_BIN;
  }

  // Makes -inf of the tokens that do not reach a packed key, and returns whether the warp has any left.
  WARPKIT_FN static bool hide_below(u64 low, LogitTile& tile) {
    bool is_any_left = false;
#pragma unroll
    for (u32 i = 0; i < LANE_TOKENS; i++) {
      const bool reaches =
          tile.logits[i] > logit_of(low) || (tile.logits[i] == logit_of(low) && tile.token(i) <= token_of(low));
      tile.logits[i] = reaches ? tile.logits[i] : minus_infinity(), is_any_left |= reaches;
    }
    return __any_sync(ALL_LANES, is_any_left);
  }

  // The histogram takes the candidates' room. Each lane has a column of its own, so that a row of equal logits is no
  // slower. Shared memory has no quick 64-bit atomic, so the sums have 32 bits and count their carries.
  WARPKIT_FN static u32* sums() { return Candidates<u64>::histogram(); }

  template <u32 N>
  WARPKIT_FN void add(const Array<u32, N>& bins, const Array<u32, N>& weights) const {
    // No weight is over 2^31, so a sum carried if it lost its top bit.
    Array<i32, N> lost;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const u32 before = atomicAdd(sums() + bins[i] * WARP_SIZE + lane_index(), weights[i]);
      lost[i] = before & ~(before + weights[i]);
    }
    if (thread_reduce(lost, Or{}) >= 0) return;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (lost[i] < 0) atomicAdd(storage_.carries + bins[i], 1);
    }
  }

  // Lays out the team's weight in each bin for a Cdf. `fill` calls `add`. This starts and ends with a barrier.
  template <class Fill>
  WARPKIT_FN void histogram(u64* ends, Fill fill) {
    __syncthreads();
#pragma unroll 1
    for (u32 at = 4 * threadIdx.x; at < BINS * WARP_SIZE; at += 4 * blockDim.x)
      store_aligned(sums() + at, Array<u32, 4>{});
    if (threadIdx.x < BINS) storage_.carries[threadIdx.x] = 0;
    __syncthreads();
    fill();
    __syncthreads();
    Cdf::lay_out(ends, BINS, [&](u32 bin) {
      u64 weight = u64(storage_.carries[bin]) << 32;
#pragma unroll
      for (u32 i = 0; i < WARP_SIZE; i += 4) {  // Each thread starts on banks of its own.
        for (u32 sum : load_aligned<4>(sums() + bin * WARP_SIZE + (4 * bin + i) % WARP_SIZE).items) weight += sum;
      }
      return team_.sum(weight).total;
    });
    __syncthreads();
  }

  // The candidates are all the tokens of a range of keys, which starts at `begin` of the CDF.
  WARPKIT_FN Located locate_among_candidates(u32 count, u64 begin, u64 point) {
    constexpr u32 RUN = div_ceil(POOLED_KEYS, MAX_CDF);  // The tokens for each weight of a Cdf.
    Candidates<u64>::clear_histogram();
    __syncthreads();
    sort_candidates(count, count, storage_);
    const auto weight = [&](u32 rank) -> u64 { return rank < count ? weight_of(SampleStorage::sorted()[rank]) : 0; };
    u64* const ends = Candidates<u64>::workspace();
    Cdf::lay_out(ends, div_ceil(count, RUN), [&](u32 run) {
      u64 sum = 0;
#pragma unroll
      for (u32 i = 0; i < RUN; i++) sum += weight(run * RUN + i);
      return sum;
    });
    __syncthreads();

    const Interval run = Cdf(ends, div_ceil(count, RUN)).locate(point - begin);
    begin += run.begin;
#pragma unroll 1
    for (u32 rank = run.index * RUN;; rank++) {
      const u64 end = begin + weight(rank);
      if (point < end || rank + 1 >= count) return {SampleStorage::sorted()[rank], begin, end};
      begin = end;
    }
  }

  // The packed keys that have weight and fall in a bin of gaps. A warp searches for each end. This also empties
  // the list and the candidates.
  WARPKIT_FN KeyRange<u64> range_of_bin(u32 bin) {
    __syncthreads();
    if (threadIdx.x == 0) storage_.listed = storage_.gathered = 0;
    if (row_.warp < 2) {
      // Find the least key in a bin before `limit`. That of -inf is in none, and the one past the best counts as in
      // all.
      const u32 limit = bin + 1 - warp_index();
      u32 below = key_of_logit(minus_infinity()), reached = row_.best_key + 1;
      while (reached - below > 1) {
        const u32 step = div_ceil(reached - below - 1, WARP_SIZE + 1), key = below + step * (lane_index() + 1);
        const f32 gap = gap_of(logit_of_key(key));
        const bool is_before = key >= reached || (gap < 1 && gap_bin(gap) < limit);
        const u32 short_of = WARP_SIZE - __popc(__ballot_sync(ALL_LANES, is_before));
        below += step * short_of;
        if (short_of < WARP_SIZE) reached = min(reached, below + step);
      }
      if (lane_index() == 0) storage_.shared_words[warp_index()] = reached;
    }
    __syncthreads();
    return {max(low_, pack_key(u32(storage_.shared_words[0]), 1)),
            pack_key(u32(storage_.shared_words[1]) - 1, BEST_TIEBREAK)};
  }

  // Drops the logits at either end of a range that no token has.
  WARPKIT_FN KeyRange<u64> trim(KeyRange<u64> range) {
    const f32 low = logit_of(range.low), high = logit_of(range.high);
    f32 least = high, greatest = low;
    row_.each_listed_tile([&](const LogitTile& tile, u32) {
#pragma unroll
      for (f32 logit : tile.logits.items) {
        if (low <= logit && logit <= high) least = fminf(least, logit), greatest = fmaxf(greatest, logit);
      }
      return true;
    });

    // The blocks pool their extremes as if they were keys.
    MinMax<u32> seen = {key_of_logit(least), key_of_logit(greatest)};
    block_min_max(seen.least, seen.greatest, storage_.min_max);
    MinMax<u32>* const all = reinterpret_cast<MinMax<u32>*>(Candidates<u64>::keys());
    if (threadIdx.x == 0) all[0] = seen;
    __syncthreads();
    team_.pool(Candidates<u64>::keys(), 1, POOLED_KEYS, storage_.pooled);
    __syncthreads();
    seen = all[min(threadIdx.x, team_.size - 1)];
    block_min_max(seen.least, seen.greatest, storage_.min_max);
    return {max(range.low, pack_key(seen.least, ~(row_.row.length - 1))),
            min(range.high, pack_key(seen.greatest, BEST_TIEBREAK))};
  }
};

}  // namespace warpkit::detail
