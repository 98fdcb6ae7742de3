// FlashInfer's `cake`: the unsorted top-k of probabilities, for a k of up to 64, and a draw under top-p in the same
// launch.
//
// Buffers: logits (unused), probabilities, tokens. The parameter is k. The scratch holds its results.
#include <cake_kernels.cuh>
#include <iterator>

#include "problem.cuh"
#include "request.cuh"

// The kernels that its planner picks on Hopper for the race's shapes, which are the modes here.
const struct {
  decltype(kernel_cake_radix_topk_c8_e16)* kernel;
  u32 cluster, shared, longest;
} MODES[] = {{kernel_cake_radix_topk_c8_e16s_cs_lp, 8, 199168, ~0u},
             {kernel_cake_radix_topk_c2_e16s_sp_lp, 2, 199168, ~0u},
             {kernel_cake_radix_topk_c1_e16s_sp, 1, 165760, ~0u},
             {kernel_cake_radix_topk_c8_e16, 8, 34432, 8 * 16 * 512}};

template <bool DRAWS>
cudaError_t launch(Problem& p) {
  constexpr int THREADS = 512, RESULTS = 1024, SCALAR = 1;
  if (p.variant >= std::size(MODES) || p.length > MODES[p.variant].longest) return NO_SUCH_MODE;
  const auto mode = MODES[p.variant];
  f32* const values = reinterpret_cast<f32*>(p.scratch + (2 << 20));
  int *const indices = reinterpret_cast<int*>(values + p.rows * RESULTS), *const counts = indices + p.rows * RESULTS;
  cudaFuncSetAttribute(mode.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, mode.shared);
  mode.kernel<<<p.rows * mode.cluster, THREADS, mode.shared, p.stream>>>(
      p.at<f32>(1), counts, values, indices, counts, p.length, p.parameter, SCALAR, values, p.at<int>(2), values, TOP_P,
      SCALAR, 1, 0, 0, 0, 0, DRAWS);
  return cudaGetLastError();
}

PEER(top_k, launch<false>)
PEER(draw, launch<true>)
