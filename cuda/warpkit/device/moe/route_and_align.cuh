// Routing and alignment of a decode batch in one launch.
//
// A block routes a few tokens, and one block aligns them all. It fills the results with padding while it waits.
//
// If there are several blocks, each takes a ticket. The one with the last ticket knows that the others are running, so
// it can wait for their experts. They travel as common/exchange.cuh describes, with no fence.
#pragma once
#include <warpkit/device/common/exchange.cuh>
#include <warpkit/device/moe/align.cuh>
#include <warpkit/device/moe/align_few.cuh>
#include <warpkit/device/moe/route.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 FUSED_ROUTES = ALIGN_THREADS;
// The most tokens that a block routes. For shared memory to hold them, their number times N is limited too.
WARPKIT_MIRROR constexpr u32 FUSED_BLOCK_TOKENS = 8;
WARPKIT_MIRROR constexpr u32 FUSED_LANE_EXPERTS = 128;

WARPKIT_MIRROR struct RouteAndAlignArguments {
  RouteArguments route;
  AlignArguments align;  // Its ids are not used.
  u32* state;            // FUSED_ROUTES words for the experts, and then the tickets' counter. All start as zero.
  u32 block_tokens;
};

template <u32 N>
WARPKIT_FN void route_and_align(const RouteAndAlignArguments& a) {
  constexpr u32 SENT = 2;  // Added to an expert, so that neither 0 nor NO_EXPERT becomes zero.
  constexpr u32 TOKENS = FUSED_BLOCK_TOKENS * N <= FUSED_LANE_EXPERTS ? FUSED_BLOCK_TOKENS : FUSED_LANE_EXPERTS / N;
  static_assert(TOKENS >= ROUTE_WARPS);
  __shared__ u32 own_experts[TOKENS * WARP_SIZE];
  const bool is_alone = gridDim.x == 1;
  const u32 warp = uniform_warp_index(), first_token = blockIdx.x * a.block_tokens, routes = a.align.routes;
  const BlockAligner aligner(a.align);

  // The first warps route. Meanwhile the others find out if this block aligns, and if so write the padding.
  if (warp < a.block_tokens && first_token + warp < a.route.tokens) {
    route_token<N, TOKENS>(a.route, first_token + warp_index(), [&](u32 route, u32 expert) {
      is_alone ? void(own_experts[route] = expert) : publish(a.state + route, expert + SENT);
    });
  } else {
    pdl_wait();
    pdl_launch_dependents();
  }
  bool is_last = is_alone;
  if (is_alone && warp >= a.block_tokens) {
    const u32 busy = a.block_tokens * WARP_SIZE;
    a.align.pad_from(0, threadIdx.x - busy, ALIGN_THREADS - busy);
  } else if (warp == ALIGN_THREADS / WARP_SIZE - 1) {
    if (lane_index() == 0) is_last = atomicInc(a.state + FUSED_ROUTES, gridDim.x - 1) == gridDim.x - 1;
    if (__any_sync(ALL_LANES, is_last)) a.align.pad_from<8>(0, lane_index(), WARP_SIZE);
  }
  if (!__syncthreads_or(is_last)) return;

  // With the warps sharing schedulers, comparing all pairs pays only for half as many routes as in align_few.cuh.
  if (is_alone && routes <= WARP_SIZE / 2) {
    if (warp > a.align.experts / WARP_SIZE + 1) return;
    const u32 expert = a.align.local_expert({lane_index() < routes ? own_experts[lane_index()] : NO_EXPERT, 0});
    return align_by_pairs(a.align, expert, warp, ALIGN_THREADS / WARP_SIZE);
  }

  u32 id = NO_EXPERT;
  if (threadIdx.x < routes && is_alone) {
    id = own_experts[threadIdx.x];
  } else if (threadIdx.x < routes) {
    while ((id = peek(a.state + threadIdx.x)) == 0) {
    }
    publish(a.state + threadIdx.x, 0);
    id -= SENT;
  }
  const u32 expert = a.align.local_expert({id, 0});
  if (expert != DROPPED) atomicAdd(aligner.others + expert, 1);
  __syncthreads();
  aligner.scan_and_place(0, routes, [&](u32) { return expert; });
  aligner.write_offsets(threadIdx.x, ALIGN_THREADS);
}

}  // namespace warpkit::detail
