// SGLang's top-k, which gives unsorted indices. It is built once for each type and mode. Mode 0 may drop ties, 1 is
// exact but breaks them at random, and 2 picks the same ones on every run.
//
// Buffers: items, values (unused), indices, the rows' lengths. The parameter is k. The scratch holds SGLang's plan.
#pragma once
#define SGL_TOPK_TRIGGER_AT_ENTRY
#define SGL_TOPK_V2_MAX_C16_OCC1 7  // The clusters of 16 that an H200 holds, which SGLang asks the card for.
#include <deepseek_v4/topk_v2.cuh>

#include "problem.cuh"

using Kernels = sglang::TopKKernel<true>;

// SGLang asks TVM's runtime for the stream, and needs nothing else of it here.
static cudaStream_t current_stream;
extern "C" TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t, int32_t) { return current_stream; }

// An engine does this once for all layers, so it is not timed.
cudaError_t make_plan(Problem& p) {
  if (p.rows > sglang::kNumPersistentClusters && p.rows <= sglang::kClusterMaxBatch) {
    sglang::topk_plan_cluster<<<1, sglang::kBlockSize, 0, p.stream>>>(
        p.at<u32>(3), reinterpret_cast<sglang::PlanItem*>(p.scratch), p.rows, -1);
  }
  return cudaGetLastError();
}

cudaError_t find_indices(Problem& p) {
  sglang::TopKPagedParams arguments = {};
  arguments.scores = p.at<sglang::score_t>(0), arguments.score_stride = p.length, arguments.seq_lens = p.at<i32>(3);
  arguments.page_indices = p.at<i32>(2), arguments.topk = arguments.out_cols = arguments.out_stride = p.parameter;
  arguments.metadata = reinterpret_cast<sglang::PlanItem*>(p.scratch);
  arguments.batch_size = p.rows, arguments.static_cluster_floor = Kernels::get_static_cluster_floor(p.rows);
  current_stream = p.stream;
  Kernels::launch<sglang::TopKMode::INDICES>(arguments, p.length, {kDLCUDA, 0});
  return cudaGetLastError();
}

PEER(plan, make_plan)
PEER(top_k, find_indices)
