// The group of threads that shares a row: some lanes of a warp, a block, or several blocks.
#pragma once
#include <warpkit/detail/batched_loads.cuh>
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/common/load_store.cuh>
#include <warpkit/device/common/monoid.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

// The vectors that a thread has in flight.
WARPKIT_MIRROR constexpr u32 ROW_VECTORS_IN_FLIGHT = 4;

// The items in one of a reduction's vectors. A type whose items are computed from narrower ones may ask for more.
template <class Item>
constexpr u32 REDUCED_AT_ONCE = ITEMS_AT_ONCE<sizeof(Item)>;

// The total of the vectors that fall to thread `rank` of `size`, among `length` items from `begin`: whole vectors only.
template <class Loader, class Monoid, class Length>
WARPKIT_FN auto reduce_vectors(const Loader& load, const Monoid& monoid, u64 begin, Length length, u32 rank, u32 size,
                               bool streams = false) {
  constexpr u32 N = REDUCED_AT_ONCE<typename Monoid::Item>;
  auto total = monoid.identity();
  const auto words = [&](Length at) { return load.template words<N>(begin + at, streams); };
  for_each_batched<ROW_VECTORS_IN_FLIGHT, Length>(rank * N, length, size * N, words, [&](const auto& held, Length at) {
    total = monoid.accumulate(total, load.template unpack<N>(held, begin + at), begin + at);
  });
  return total;
}

struct RowGroup {
  u64 row;
  u32 part;  // This block's place among the row's.
  u32 rank;  // This thread's place in the group.
  u32 size;  // Threads in the group.
  bool has_row;
  Span span;

  WARPKIT_FN explicit RowGroup(const WorkPlan& plan) {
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
  template <class Loader, class Monoid>
  WARPKIT_FN auto reduce_share(const Loader& load, const Monoid& monoid) const {
    constexpr u32 N = REDUCED_AT_ONCE<typename Monoid::Item>;
    const u64 body = span.length / N * N;
    auto total = reduce_vectors(load, monoid, span.begin, body, rank, size);
#pragma unroll 1
    for (u64 at = span.begin + body + rank; at < span.end(); at += size)
      total = monoid(total, monoid.map(load(at), at));
    return total;
  }
};

// Combines the totals of each `lanes` lanes, or of the block if that is 0. Blocks are whole warps.
template <class Total, class Monoid>
WARPKIT_FN Total reduce_row_group(Total total, const Monoid& monoid, u32 lanes, BlockStorage<Total, DYNAMIC>& storage) {
  if (lanes && lanes < WARP_SIZE) return monoid.across_lanes(total, lanes);
  // One copy of this serves both cases, so that ptxas keeps the warp together.
  total = monoid.across_lanes(total, WARP_SIZE);
  return lanes ? total : across_warps(total, monoid, storage);
}

}  // namespace warpkit::detail
