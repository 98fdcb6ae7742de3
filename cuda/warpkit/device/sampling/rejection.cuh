// Speculative sampling (Leviathan and others, 2023; Chen and others, 2023) of a chain of drafts, in place of step 2 of
// verify.cuh. A draft that was drawn with probability q, and that the target model would draw with p, is accepted with
// probability min(1, p / q). The first that is not gives way to a draw from the residual, max(p - q, 0).
//
//   1. The sampler has found each node's cut (cut.cuh), which gives p. For the draft model's logits, others give q.
//   2. Each of a request's blocks judges all its drafts, and then sums the residual of some tiles of the last row.
//   3. The last block to finish draws a tile, and then a token within it.
//
// Probabilities are whole multiples of 2^-31, so their sums are exact.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/arguments.cuh>
#include <warpkit/device/sampling/cut.cuh>
#include <warpkit/device/sampling/processed_row.cuh>
#include <warpkit/device/sampling/verify.cuh>

namespace warpkit::detail {

// A block has a thread for each node.
WARPKIT_MIRROR constexpr u32 REJECTION_WARPS = MAX_DRAFT_NODES / 32;

// Of a position's random numbers, these come after those that a draw uses, even one from the draft model.
WARPKIT_MIRROR constexpr u32 ACCEPTANCE_NUMBER = DRAW_ATTEMPTS + 2 * INDEX_ATTEMPTS;
WARPKIT_MIRROR constexpr u32 RESIDUAL_NUMBER = ACCEPTANCE_NUMBER + 1;

WARPKIT_MIRROR struct TileSums {
  u64 residual;
  u64 target;  // For a residual of nothing, which only rounding or a wrong q can leave.
};

WARPKIT_MIRROR struct RejectionArguments {
  SampleArguments nodes;  // Its shape is SHAPE_ROWS. It has no teams.
  Processors processors;
  DraftTrees drafts;
  const Cut* cuts;
  const void* draft_rows;  // One for each draft.
  const Cut* draft_cuts;   // If those are logits. Otherwise they are f32 probabilities.
  u64 draft_stride;
  TileSums* sums;  // For each tile of each request.
  u32* finished;   // Counts each request's blocks, and starts and ends as zero.
  u32 blocks_per_request;
};

// NaN gives 0.
WARPKIT_FN u32 fixed_point(f32 probability) { return __float2uint_rn(__saturatef(probability) * (1u << WEIGHT_BITS)); }

// The two models' probabilities at a node that has a token. The last node has no draft, so there q is 0.
template <class T>
class NodeProbabilities {
 public:
  WARPKIT_FN NodeProbabilities(const RejectionArguments& a, u32 row, bool has_draft)
      : a_(a),
        target_(raw_row<T>(a.nodes, row), a.processors, row),
        cut_(a.cuts[row]),
        draft_(row - row / a.drafts.nodes),
        has_draft_(has_draft) {}

  WARPKIT_FN u32 p(u32 token) const { return fixed_point(cut_.probability(target_.logit(token), token)); }
  WARPKIT_FN u32 q(u32 token) const {
    return fixed_point(a_.draft_cuts ? a_.draft_cuts[draft_].probability(draft_row<T>().logit(token), token)
                                     : draft_row<f32>().logit(token));
  }

  // This lane's p and max(p - q, 0) in the tile that starts at `first`.
  WARPKIT_FN Array<TileWeights, 2> weigh(u32 first) const {
    const Strips strips = strips_from(first);
    const auto fetched = target_.fetch(strips);
    LogitTile draft = {strips};
    if (has_draft_ && a_.draft_cuts) {
      const Cut cut = a_.draft_cuts[draft_];
      draft = draft_row<T>().tile(strips, draft_row<T>().fetch(strips));
#pragma unroll
      for (u32 i = 0; i < LANE_TOKENS; i++) draft.logits[i] = cut.probability(draft.logits[i], draft.token(i));
    } else if (has_draft_) {
      draft = draft_row<f32>().tile(strips, draft_row<f32>().fetch(strips));
    }

    const LogitTile tile = target_.tile(strips, fetched);
    Array<TileWeights, 2> weights;
#pragma unroll
    for (u32 i = 0; i < LANE_TOKENS; i++) {
      const u32 p = fixed_point(cut_.probability(tile.logits[i], tile.token(i)));
      weights[0][i / QUAD][i % QUAD] = p, weights[1][i / QUAD][i % QUAD] = p - min(p, fixed_point(draft.logits[i]));
    }
    return weights;
  }

 private:
  const RejectionArguments& a_;
  const ProcessedRow<T> target_;
  const Cut cut_;
  const u32 draft_;
  const bool has_draft_;

  template <class U>
  WARPKIT_FN RawRow<U> draft_row() const {
    return {static_cast<const U*>(a_.draft_rows) + draft_ * a_.draft_stride, target_.length};
  }
};

// Writes, as a node's drawn token, the next draft if that is accepted, and a draw from the residual at the first node
// where it is not.
template <class T>
WARPKIT_FN void reject_drafts(const RejectionArguments& a) {
  __shared__ BlockStorage<u64, MAX_DRAFT_NODES> scans[2];
  __shared__ u32 last_node, found_tile;
  __shared__ u64 found_point;
  const u32 request = blockIdx.x / a.blocks_per_request, part = blockIdx.x % a.blocks_per_request;
  const u32 first_row = request * a.drafts.nodes, length = a.nodes.shape.longest, tiles = div_ceil(length, TILE);
  const auto random_at = [&](u32 row) {
    return RandomStream::at(a.nodes.slots[row].seed, a.nodes.slots[row].position);
  };
  if (threadIdx.x == 0) last_node = MAX_DRAFT_NODES;
  __syncthreads();
  pdl_wait();
  pdl_launch_dependents();

  // A thread judges each draft.
  const u32 drafts = a.drafts.length(request);
  const u32 node = threadIdx.x, token = node < drafts ? a.drafts.tokens[first_row - request + node] : NO_TOKEN;
  if (const u32 row = first_row + node; node <= drafts) {
    bool is_accepted = token < length && a.cuts[row].total;
    if (is_accepted) {
      const NodeProbabilities<T> probabilities(a, row, true);
      is_accepted = random_at(row).point(ACCEPTANCE_NUMBER, probabilities.q(token)) < probabilities.p(token);
    }
    if (!is_accepted) atomicMin(&last_node, node);
  }
  __syncthreads();
  if (part == 0 && node <= drafts) a.nodes.tokens[first_row + node] = node < last_node ? token : NO_TOKEN;
  const u32 row = first_row + last_node;
  if (!a.cuts[row].total) return;

  // Sum the tiles.
  const NodeProbabilities<T> probabilities(a, row, last_node < drafts);
  TileSums* const sums = a.sums + u64(request) * tiles;
#pragma unroll 1
  for (u32 tile = part * REJECTION_WARPS + uniform_warp_index(); tile < tiles;
       tile += a.blocks_per_request * REJECTION_WARPS) {
    const auto [target, residual] = probabilities.weigh(tile * TILE).items;
    const TileSums sum = {warp_sum(sum_of(residual)), warp_sum(sum_of(target))};
    if (lane_index() == 0) sums[tile] = sum;
  }
  if (!is_last_block(a.finished + request, a.blocks_per_request)) return;

  // Draw a tile. Each thread has a run of them.
  const u32 run = div_ceil(tiles, MAX_DRAFT_NODES), begin = min(threadIdx.x * run, tiles),
            end = min(begin + run, tiles);
  TileSums mine = {};
  for (u32 tile = begin; tile < end; tile++) mine.residual += sums[tile].residual, mine.target += sums[tile].target;
  Prefix<u64> prefix = block_exclusive_sum(mine.residual, scans[0]);
  const bool has_residual = prefix.total > 0;
  if (!has_residual) prefix = block_exclusive_sum(mine.target, scans[1]);
  u64 point = random_at(row).point(RESIDUAL_NUMBER, prefix.total) - prefix.before;
  for (u32 tile = begin; tile < end; tile++) {
    const u64 weight = has_residual ? sums[tile].residual : sums[tile].target;
    if (point < weight) found_tile = tile, found_point = point;
    point -= weight;
  }
  __syncthreads();
  if (uniform_warp_index() > 0 || prefix.total == 0) return;

  point = found_point;
  const u32 place = locate_in_tile(select(probabilities.weigh(found_tile * TILE), has_residual), point);
  if (threadIdx.x == 0) a.nodes.tokens[row] = found_tile * TILE + place;
}

}  // namespace warpkit::detail
