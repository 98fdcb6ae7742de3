// Sampling from a vocabulary that is split among ranks.
#include <warpkit/device/ranks/sampling/log_probs.cuh>
#include <warpkit/device/ranks/sampling/sample.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(ranks_process_f16, ProcessShardArguments, (SHARD_THREADS), process_shard<f16>)
WARPKIT_KERNEL(ranks_process_bf16, ProcessShardArguments, (SHARD_THREADS), process_shard<bf16>)
WARPKIT_KERNEL(ranks_process_f32, ProcessShardArguments, (SHARD_THREADS), process_shard<f32>)

WARPKIT_KERNEL(ranks_offer_chunks_f16, ChunkArguments, (OFFER_WARPS * 32), offer_chunks<f16>)
WARPKIT_KERNEL(ranks_offer_chunks_bf16, ChunkArguments, (OFFER_WARPS * 32), offer_chunks<bf16>)
WARPKIT_KERNEL(ranks_offer_chunks_f32, ChunkArguments, (OFFER_WARPS * 32), offer_chunks<f32>)

WARPKIT_KERNEL(ranks_sample_f16, SplitSampleArguments, (SHARD_THREADS), sample_split<f16>)
WARPKIT_KERNEL(ranks_sample_bf16, SplitSampleArguments, (SHARD_THREADS), sample_split<bf16>)
WARPKIT_KERNEL(ranks_sample_f32, SplitSampleArguments, (SHARD_THREADS), sample_split<f32>)

WARPKIT_KERNEL(ranks_softmax_f16, SplitLogProbArguments, (SHARD_THREADS), offer_softmax<f16>)
WARPKIT_KERNEL(ranks_softmax_bf16, SplitLogProbArguments, (SHARD_THREADS), offer_softmax<bf16>)
WARPKIT_KERNEL(ranks_softmax_f32, SplitLogProbArguments, (SHARD_THREADS), offer_softmax<f32>)

WARPKIT_KERNEL(ranks_log_probs_f16, SplitLogProbArguments, (32), write_split_log_probs<f16>)
WARPKIT_KERNEL(ranks_log_probs_bf16, SplitLogProbArguments, (32), write_split_log_probs<bf16>)
WARPKIT_KERNEL(ranks_log_probs_f32, SplitLogProbArguments, (32), write_split_log_probs<f32>)
