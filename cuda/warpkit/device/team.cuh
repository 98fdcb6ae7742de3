// The threads that share a row: some lanes of a warp, or one or more blocks.
#pragma once
#include <warpkit/block/reduce.cuh>
#include <warpkit/device/fold.cuh>

namespace warpkit::detail {

// The vectors that a thread has in flight.
WARPKIT_MIRROR constexpr u32 TEAM_BATCH = 4;

// The total of the vectors that fall to thread `rank` of `size`, among `length` items from `begin`: whole vectors only.
template <class Loader, class Fold, class Length>
WARPKIT_FN auto fold_vectors(const Loader& load, const Fold& fold, u64 begin, Length length, u32 rank, u32 size,
                             bool streams = false) {
  constexpr u32 N = ITEMS_AT_ONCE<sizeof(typename Fold::Item)>;
  auto total = fold.identity();
  const u32 step = size * N;
#pragma unroll 1
  for (Length done = rank * N; done < length; done += TEAM_BATCH * step) {
    const u32 left = min(length - done, Length(TEAM_BATCH * step));
    const u64 at = begin + done;
    decltype(load.template words<N>(at)) batch[TEAM_BATCH];
#pragma unroll
    for (u32 i = 0; i < TEAM_BATCH; i++) {
      if (i * step < left) batch[i] = load.template words<N>(at + i * step, streams);
    }
#pragma unroll
    for (u32 i = 0; i < TEAM_BATCH; i++) {
      if (i * step < left) total = fold.absorb(total, load.template unpack<N>(batch[i], at + i * step), at + i * step);
    }
  }
  return total;
}

struct Team {
  u64 row;
  u32 part;  // This block's place among the row's.
  u32 rank;  // This thread's.
  u32 size;
  bool has_row;
  Span span;

  WARPKIT_FN explicit Team(const FoldPlan& plan) {
    if (plan.lanes) {
      row = (u64(blockIdx.x) * blockDim.x + threadIdx.x) >> (bit_width(plan.lanes) - 1);
      part = 0, rank = threadIdx.x & (plan.lanes - 1), size = plan.lanes;
    } else {
      row = plan.shape.count == 1 ? 0 : plan.parts == 1 ? blockIdx.x : blockIdx.x / plan.parts;
      part = blockIdx.x - u32(row) * plan.parts, rank = part * blockDim.x + threadIdx.x, size = plan.parts * blockDim.x;
    }
    has_row = row < plan.shape.count;
    span = has_row ? plan.shape.segment(row) : Span{};
  }

  // The total of this thread's share. Shares go by index, not by address, so that a sum's rounding does not depend on
  // where the row lies.
  template <class Loader, class Fold>
  WARPKIT_FN auto fold_share(const Loader& load, const Fold& fold) const {
    constexpr u32 N = ITEMS_AT_ONCE<sizeof(typename Fold::Item)>;
    const u64 body = span.length / N * N;
    auto total = fold_vectors(load, fold, span.begin, body, rank, size);
#pragma unroll 1
    for (u64 at = span.begin + body + rank; at < span.end(); at += size) total = fold(total, fold.lift(load(at), at));
    return total;
  }
};

// Combines the totals of each `lanes` lanes, or of the block if that is 0. Blocks are whole warps.
template <class Total, class Fold>
WARPKIT_FN Total combine_team(Total total, const Fold& fold, u32 lanes, BlockStorage<Total, DYNAMIC>& storage) {
  if (lanes && lanes < WARP_SIZE) return fold.across_lanes(total, lanes);
  total = fold.across_lanes(total, WARP_SIZE);
  if (lanes) return total;
  if (lane_index() == 0) storage[warp_index()] = total;
  __syncthreads();
  total = fold.identity();
  if (lane_index() < blockDim.x / WARP_SIZE) total = storage[lane_index()];
  return fold.across_lanes(total, WARP_SIZE);
}

}  // namespace warpkit::detail
