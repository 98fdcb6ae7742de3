// Buffers: logits, probabilities.
#include <flashinfer/sampling.cuh>

#include "problem.cuh"

// The variant says whether its kernels may start early, as warpkit's do.
cudaError_t softmax(Problem& p) {
  return flashinfer::sampling::OnlineSoftmax<f32>(p.at<f32>(0), p.at<f32>(1), p.rows, p.length, nullptr, 1.f, p.scratch,
                                                  p.scratch_bytes, p.variant, p.stream);
}

PEER(softmax_f32, softmax)
