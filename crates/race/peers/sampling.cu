// FlashInfer's softmax and samplers.
//
// Buffers: logits, probabilities, tokens, a spare as large as the logits. The parameter is k.
#include <flashinfer/sampling.cuh>
#include <flashinfer/topk.cuh>

#include "problem.cuh"
#include "request.cuh"

using namespace flashinfer::sampling;

// The scratch holds the row states of its top-k, which must stay as it leaves them, then flags, then the softmax's.
constexpr size_t PART = 1 << 20;
bool* flags(Problem& p) { return reinterpret_cast<bool*>(p.scratch + PART); }

// The variant says whether its kernels may start early, as warpkit's do.
cudaError_t softmax_of(Problem& p, f32* logits, f32 temperature) {
  if (p.variant > 1) return NO_SUCH_MODE;
  return OnlineSoftmax<f32>(logits, p.at<f32>(1), p.rows, p.length, nullptr, temperature, p.scratch + 2 * PART,
                            p.scratch_bytes - 2 * PART, p.variant, p.stream);
}

cudaError_t plain_softmax(Problem& p) { return softmax_of(p, p.at<f32>(0), 1); }

// After a top-k, unless k is 0.
cudaError_t tempered_softmax(Problem& p) {
  if (p.parameter == 0) return softmax_of(p, p.at<f32>(0), TEMPERATURE);
  FLASHINFER_CUDA_CALL(
      (RadixTopKMaskLogitsMultiCTA<f32, int>(p.at<f32>(0), p.at<f32>(3), nullptr, p.rows, p.parameter, p.length,
                                             reinterpret_cast<RadixRowState*>(p.scratch), p.stream)));
  return softmax_of(p, p.at<f32>(3), TEMPERATURE);
}

// It takes no temperature, so it does less.
cudaError_t draw_from_logits(Problem& p) {
  return SamplingFromLogits<f32, int>(p.at<f32>(0), p.at<int>(2), nullptr, p.rows, p.length, true, nullptr, 1, nullptr,
                                      0, p.stream);
}

cudaError_t draw_under_top_p(Problem& p) {
  if (p.variant > 0) return NO_SUCH_MODE;
  return TopPSamplingFromProb<f32, int>(p.at<f32>(1), p.at<int>(2), flags(p), nullptr, nullptr, p.rows, TOP_P, p.length,
                                        true, nullptr, 1, nullptr, 0, p.stream);
}

cudaError_t draw_under_min_p(Problem& p) {
  if (p.variant > 0) return NO_SUCH_MODE;
  return MinPSamplingFromProb<f32, int>(p.at<f32>(1), nullptr, p.at<int>(2), flags(p), nullptr, p.rows, MIN_P, p.length,
                                        true, nullptr, 1, nullptr, 0, p.stream);
}

// The parameter is the drafts in a chain, which has one row more. The spare holds the drafts' probabilities, and the
// buffer after it their tokens.
cudaError_t verify_chains(Problem& p) {
  if (p.variant > 0) return NO_SUCH_MODE;
  const u32 chains = p.rows / (p.parameter + 1);
  int* const counts = reinterpret_cast<int*>(flags(p));
  return ChainSpeculativeSampling<f32, int>(p.at<f32>(3), p.at<int>(4), p.at<f32>(1), p.at<int>(2), counts,
                                            counts + chains, chains, p.parameter, p.length, true, nullptr, 1, nullptr,
                                            0, p.stream);
}

PEER(softmax_f32, plain_softmax)
PEER(probabilities_f32, tempered_softmax)
PEER(from_logits, draw_from_logits)
PEER(top_p, draw_under_top_p)
PEER(min_p, draw_under_min_p)
PEER(verify, verify_chains)
