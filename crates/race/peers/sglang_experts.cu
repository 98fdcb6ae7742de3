// SGLang's expert routing and alignment, launched as its own wrappers launch them.
//
// Buffers: logits, bias (or null), weights, experts, aligned routes, the blocks' experts. The rows are the tokens, the
// length is the experts, and the parameter is the block size. The scratch holds the padded total and the offsets.
#include <moe/align_single_token.cuh>
#include <moe/moe_align_kernel.cu>
#include <moe/route_warp.cuh>

#include "problem.cuh"

namespace router = sglang::moe::route_warp;

constexpr int K = 8;

// The variant is the sum of one of these and ONE_WARP or 0.
enum Aligner { GRID = 0, ONE_BLOCK = 2, ONE_TOKEN = 4 };
constexpr int ONE_WARP = 1;

template <class Arguments>
cudaError_t launch_with_pdl(Problem& p, void (*kernel)(Arguments), u32 blocks, u32 threads, Arguments arguments) {
  cudaLaunchAttribute pdl = {cudaLaunchAttributeProgrammaticStreamSerialization};
  pdl.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {blocks, threads, 0, p.stream, &pdl, 1};
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

template <u32 EXPERTS, bool GROUPED, u32 WARPS>
cudaError_t route_in_warps(Problem& p) {
  router::Params arguments = {};
  arguments.logits = p.at<f32>(0), arguments.bias = p.at<f32>(1), arguments.logits_stride = EXPERTS;
  arguments.out_w = p.at<f32>(2), arguments.out_i = p.at<i32>(3), arguments.num_tokens = p.rows;
  arguments.renormalize = true, arguments.apply_scale = GROUPED, arguments.scale = 2.5f;
  constexpr auto SCORING = GROUPED ? router::Scoring::SIGMOID : router::Scoring::SOFTMAX;
  constexpr u32 GROUPS = GROUPED ? 8 : 1, KEPT = GROUPED ? 4 : 1;
  const auto kernel =
      router::route_warp_kernel<EXPERTS, K, GROUPS, KEPT, SCORING, f32, f32, GROUPED, true, false, false, WARPS>;
  return launch_with_pdl(p, kernel, (p.rows + WARPS - 1) / WARPS, WARPS * 32, arguments);
}

template <u32 EXPERTS, bool GROUPED>
cudaError_t route_to(Problem& p) {
  return p.variant & ONE_WARP ? route_in_warps<EXPERTS, GROUPED, 1>(p) : route_in_warps<EXPERTS, GROUPED, 4>(p);
}

// With a bias it is DeepSeek-V3's, and else a renormalised softmax.
cudaError_t route_tokens(Problem& p) {
  return p.buffers[1] ? route_to<256, true>(p) : p.length == 256 ? route_to<256, false>(p) : route_to<128, false>(p);
}

cudaError_t align_routes(Problem& p) {
  using namespace sglang::moe;
  // SGLang has a bucket for expert -1.
  const int routes = p.rows * K, buckets = p.length + 1, block = p.parameter, opened = std::min<int>(routes, p.length);
  const int blocks = opened + (routes - opened) / block;
  i32 *ids = p.at<i32>(3), *sorted = p.at<i32>(4), *experts = p.at<i32>(5), *total = reinterpret_cast<i32*>(p.scratch);
  if (p.variant & ONE_TOKEN) {
    const sglang::AlignSingleTokenParams arguments = {ids, sorted, experts, total, K, u32(block)};
    return launch_with_pdl(p, sglang::align_single_token_kernel<true>, 1, 32, arguments);
  }
  if (p.variant & ONE_BLOCK) {
    const int threads = (std::max(routes, buckets) + 31) / 32 * 32;
    moe_align_single_cta_kernel<i32, false, false, false><<<1, threads, (threads + threads / 32) * 4, p.stream>>>(
        ids, sorted, experts, total, routes, buckets, block, blocks * block, blocks, true, false);
    return cudaGetLastError();
  }
  const int scanned = std::bit_ceil<u32>(buckets);
  i32* const offsets = total + 4;
  moe_align_block_size_kernel<i32, false, false, false><<<2, 1024, (2 * buckets + scanned + 33) * 4, p.stream>>>(
      ids, sorted, experts, total, buckets, block, routes, offsets, true, scanned, blocks * block, blocks);
  count_and_sort_expert_tokens_kernel<<<(routes + 255) / 256, 256, 0, p.stream>>>(ids, sorted, offsets, routes);
  return cudaGetLastError();
}

cudaError_t route_then_align(Problem& p) {
  const cudaError_t status = route_tokens(p);
  return status ? status : align_routes(p);
}

PEER(route, route_tokens)
PEER(align, align_routes)
PEER(route_and_align, route_then_align)
