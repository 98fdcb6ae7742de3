// The draw in index order: inverse transform sampling in two levels, with rejection for min-p and top-p.
//
//   1. The first pass weighed each chunk against its own best logit (chunked_row.cuh). Scale each by that logit's
//      weight.
//   2. An attempt draws a chunk, reads it again, and draws one of its tokens. With a temperature alone, that is all.
//   3. Min-p needs only the token's logit. Top-p needs the weight of the tokens that rank ahead of it. Often the chunks
//      that may have such tokens weigh little enough even whole. If not, the team estimates their weight in another
//      pass, with the hardware's exponential. Only if that is too close to call does it sum the exact weights.
#pragma once
#include <warpkit/device/sampling/cdf.cuh>
#include <warpkit/device/sampling/chunked_row.cuh>

namespace warpkit::detail {

WARPKIT_FN TileWeights weigh_tile(const LogitTile& tile, f32 best, f32 scale) {
  TileWeights weights;
#pragma unroll
  for (u32 i = 0; i < LANE_TOKENS; i++) weights[i / QUAD][i % QUAD] = weight_at(logit_gap(best, tile.logits[i], scale));
  return weights;
}

// From a chunk's weight against its own best logit, and that logit's gap, to its weight in the row.
WARPKIT_FN u64 weigh_chunk(u64 own_weight, f32 gap, const Slot& slot) {
  const u64 factor = gap <= slot.max_gap ? weight_at(gap) : 0;
  return __umul64hi(own_weight << 1, factor << (63 - WEIGHT_BITS));
}

// The first attempt's draw within a chunk of one tile, if that attempt will be the last.
WARPKIT_FN EarlyDraw draw_early(const LogitTile& tile, f32 best, u64 weight, const Slot& slot) {
  if (!slot.is_single_pass()) return {};
  u64 point = RandomStream::at(slot.seed, slot.position).point(DRAW_ATTEMPTS + 1, weight);
  return EarlyDraw::of(slot.position, locate_in_tile(weigh_tile(tile, best, slot.scale), point));
}

template <class Row>
class IndexOrder {
 public:
  // Step 1. This includes a barrier.
  WARPKIT_FN explicit IndexOrder(const ChunkedRow<Row>& row) : row_(row), slot_(row.storage.slot) {
    Cdf::lay_out(ends(), row.chunks, [&](u32 chunk) {
      return weigh_chunk(row.weight(chunk), logit_gap(row.best(), row.best_of(chunk), slot_.scale), slot_);
    });
    __syncthreads();
  }

  WARPKIT_FN u64 total() const { return Cdf(ends(), row_.chunks).total; }

  // Step 2 with a temperature alone, by one warp.
  WARPKIT_FN u32 only_attempt() const {
    const u32 chunk = draw_chunk(0), place = row_.early_draw(chunk).place_at(slot_.position);
    return place < TILE ? chunk * TILE + place : token_of(draw_token(0, chunk).key);
  }

  WARPKIT_FN u32 draw_chunk(u32 attempt) const {
    const Cdf cdf(ends(), row_.chunks);
    return cdf.locate(row_.storage.random.point(DRAW_ATTEMPTS + 2 * attempt, cdf.total)).index;
  }

  WARPKIT_FN Attempt draw_token(u32 attempt, u32 chunk) const {
    const f32 best = row_.best_of(chunk), scale = slot_.scale;
    u64 point = row_.storage.random.point(DRAW_ATTEMPTS + 2 * attempt + 1, row_.weight(chunk));

#pragma unroll 1
    for (u32 first = row_.group_start(STRIPS * chunk); first < row_.row.length; first += TILE) {
      const LogitTile tile = row_.load(strips_from(first));
      const u32 place = locate_in_tile(weigh_tile(tile, best, scale), point);
      if (place == TILE) continue;

      const Array<f32, QUAD> quad = tile.quad(place / STRIP);
      const f32 logit = shuffle(select(quad, place % QUAD), place % STRIP / QUAD);
      u32 ties = 0;
#pragma unroll
      for (u32 i = 0; i < QUAD; i++) ties += quad[i] == logit && lane_index() * QUAD + i < place % STRIP;
      return {pack_token(logit, first + place), warp_reduce(ties, Sum{})};
    }
    return {};
  }

  // Steps 2 and 3, by the whole team: the packed key of the first attempt that is kept, or else 0.
  WARPKIT_FN u64 draw_with_cuts(Team& team) const {
    Attempt* const attempts = row_.storage.attempts;
    u64 dropped = 0;  // Top-p drops this packed key, and so all lesser ones.

    // A warp makes each attempt. The first few are usually enough, and have a scheduler each.
#pragma unroll 1
    for (u32 made = 0, batch = 4; made < INDEX_ATTEMPTS; batch = blockDim.x / WARP_SIZE) {
      if (const u32 number = made + row_.warp; row_.warp < batch && number < INDEX_ATTEMPTS) {
        Attempt drawn = draw_token(number, draw_chunk(number));
        if (gap_of(drawn.key) > slot_.max_gap) drawn.key = 0;
        if (lane_index() == 0) attempts[number] = drawn;
      }
      __syncthreads();
      made += batch;

      // Each pass judges the first attempt that is still open, and the one that would be next if that is dropped.
      const u64 mine = lane_index() < made ? attempts[lane_index()].key : 0;
      while (const u32 open = __ballot_sync(ALL_LANES, mine > dropped)) {
        const Attempt first = attempts[__ffs(open) - 1];
        if (slot_.top_p == 1 || is_surely_kept(first.key)) return first.key;
        const u32 better = __ballot_sync(ALL_LANES, mine > first.key);
        const Attempt second = better ? attempts[__ffs(better) - 1] : first;
        Array<u64, 3> sums = weigh_ahead<false>(team, {first, second});
        const auto is_close = [&](u64 ahead) {
          return ahead + slack(sums[2]) - nucleus(sums[2]) <= 2 * slack(sums[2]);
        };
        if (is_close(sums[0]) || is_close(sums[1])) sums = weigh_ahead<true>(team, {first, second});
        if (sums[0] < nucleus(sums[2])) return first.key;
        if (sums[1] < nucleus(sums[2])) return second.key;
        dropped = second.key;
      }
    }
    return 0;
  }

 private:
  const ChunkedRow<Row>& row_;
  const Slot& slot_;

  // For the Cdf of the chunks.
  WARPKIT_FN static u64* ends() { return Candidates<u64>::workspace(); }

  WARPKIT_FN f32 gap_of(u64 key) const { return logit_gap(row_.best(), logit_of(key), slot_.scale); }

  WARPKIT_FN u64 nucleus(u64 total) const { return nucleus_of(total, slot_.top_p); }

  // Covers the errors of two estimates: of some tokens' weight, and of the total. Whether it comes from the chunks or
  // from the hardware's exponential, an estimate is off by under 2^-15 of itself, and by under 2 for each token.
  WARPKIT_FN u64 slack(u64 total) const { return (total >> 13) + 4 * (u64(row_.row.length) + CHUNK_TOKENS); }

  WARPKIT_FN bool is_surely_kept(u64 key) const {
    Array<u64, 2> sums = {};
#pragma unroll 1
    for (u32 chunk = threadIdx.x; chunk < row_.chunks; chunk += blockDim.x) {
      const u64 weight = ends()[chunk] - (chunk % WARP_SIZE ? ends()[chunk - 1] : 0);
      sums[0] += row_.best_of(chunk) >= logit_of(key) ? weight : 0, sums[1] += weight;
    }
    Team alone(1, 0, nullptr, nullptr);
    const auto [ahead, total] = sum_over(alone, sums).items;
    return ahead + slack(total) < nucleus(total);
  }

  template <bool IS_EXACT>
  WARPKIT_FN static auto weight_or_estimate(f32 gap) {
    if constexpr (IS_EXACT) {
      return weight_at(gap);
    } else {
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(gap) : "f"(fmaf(gap, -f32(OCTAVES), WEIGHT_BITS)));
      return gap;
    }
  }

  // The weight of the tokens that rank ahead of each attempt, and then that of all.
  template <bool IS_EXACT>
  WARPKIT_FN Array<u64, 3> weigh_ahead(Team& team, Array<Attempt, 2> attempts) const {
    Array<u64, 3> sums = {};
    const f32 best = row_.best(), scale = slot_.scale;
    row_.each_tile(team, [&](const LogitTile& tile) {
      Array<Conditional<IS_EXACT, u64, f32>, 3> of_tile = {};
#pragma unroll
      for (u32 strip = 0; strip < STRIPS; strip++) {
        // Only in the strips before an attempt's own is a tie enough.
        Array<f32, 2> least;
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
          const u32 key = key_of(attempts[i].key);
          least[i] = u32(tile.strips[strip]) < token_of(attempts[i].key) / STRIP * STRIP ? logit_of_key(key)
                                                                                         : logit_of_key(key + 1);
        }
#pragma unroll
        for (f32 logit : tile.quad(strip).items) {
          const f32 gap = logit_gap(best, logit, scale);
          const Conditional<IS_EXACT, u32, f32> weight = weight_or_estimate<IS_EXACT>(gap);
          if (logit >= least[0]) of_tile[0] += weight;
          if (logit >= least[1]) of_tile[1] += weight;
          of_tile[2] += weight;
        }
      }
#pragma unroll
      for (u32 i = 0; i < 3; i++) sums[i] += u64(of_tile[i]);
    });
    sums = sum_over(team, sums);
#pragma unroll
    for (u32 i = 0; i < 2; i++) sums[i] += u64(attempts[i].ties) * weight_at(gap_of(attempts[i].key));
    return sums;
  }

  // Gives every thread the team's sums. This includes barriers.
  template <u32 N>
  WARPKIT_FN Array<u64, N> sum_over(Team& team, Array<u64, N> sums) const {
    SampleStorage& storage = row_.storage;
    const auto wide_sum = [](u64 sum) { return (warp_sum(sum >> 32) << 32) + warp_sum(u32(sum)); };
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const u64 sum = wide_sum(sums[i]);
      if (lane_index() == 0) storage.sums[i][row_.warp] = sum;
    }
    __syncthreads();
    if (row_.warp < N) {
      const u64 sum = wide_sum(lane_index() < blockDim.x / WARP_SIZE ? storage.sums[row_.warp][lane_index()] : 0);
      if (lane_index() == 0) storage.shared_words[row_.warp] = team.sum(sum).total;
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < N; i++) sums[i] = storage.shared_words[i];
    return sums;
  }
};

}  // namespace warpkit::detail
