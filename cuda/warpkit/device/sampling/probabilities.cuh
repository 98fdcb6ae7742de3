// Writes each token's probability under its request's options, from the row's cut (cut.cuh). A warp takes a tile.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/arguments.cuh>
#include <warpkit/device/sampling/cut.cuh>
#include <warpkit/device/sampling/processed_row.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 PROBABILITY_THREADS = 256;

WARPKIT_MIRROR struct ProbabilityArguments {
  SampleArguments rows;  // Its shape is SHAPE_ROWS. It has no tokens or teams.
  Processors processors;
  const Cut* cuts;
  f32* probabilities;
  u32 blocks_per_row;
};

template <class T>
WARPKIT_FN void write_probabilities(const ProbabilityArguments& a) {
  const u32 row = blockIdx.x / a.blocks_per_row, length = a.rows.shape.longest;
  const u32 first = (blockIdx.x % a.blocks_per_row * (PROBABILITY_THREADS / WARP_SIZE) + uniform_warp_index()) * TILE;
  pdl_wait();
  pdl_launch_dependents();

  // A row without a token may have no patches.
  const Cut cut = a.cuts[row];
  LogitTile tile = {strips_from(first)};
  if (cut.total) {
    const ProcessedRow<T> logits(raw_row<T>(a.rows, row), a.processors, row);
    tile = logits.tile(tile.strips, logits.fetch(tile.strips));
  }

#pragma unroll
  for (u32 strip = 0; strip < STRIPS; strip++) {
    const u32 token = tile.token(strip * QUAD);
    f32* const to = a.probabilities + u64(row) * length + token;
    Array<f32, QUAD> quad = tile.quad(strip);
#pragma unroll
    for (u32 i = 0; i < QUAD; i++) quad[i] = cut.probability(quad[i], token + i);
    if (token + QUAD <= length) {
      store_items(to, quad);
    } else {
#pragma unroll
      for (u32 i = 0; i < QUAD; i++) {
        if (token + i < length) to[i] = quad[i];
      }
    }
  }
}

}  // namespace warpkit::detail
