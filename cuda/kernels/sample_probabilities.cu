// What needs each token's probability: writing them out, and the rejection sampling of drafts.
#include <warpkit/device/sampling/probabilities.cuh>
#include <warpkit/device/sampling/rejection.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sample_probabilities_f16, ProbabilityArguments, (PROBABILITY_THREADS), write_probabilities<f16>)
WARPKIT_KERNEL(sample_probabilities_bf16, ProbabilityArguments, (PROBABILITY_THREADS), write_probabilities<bf16>)
WARPKIT_KERNEL(sample_probabilities_f32, ProbabilityArguments, (PROBABILITY_THREADS), write_probabilities<f32>)

WARPKIT_KERNEL(verify_reject_drafts_f16, RejectionArguments, (MAX_DRAFT_NODES), reject_drafts<f16>)
WARPKIT_KERNEL(verify_reject_drafts_bf16, RejectionArguments, (MAX_DRAFT_NODES), reject_drafts<bf16>)
WARPKIT_KERNEL(verify_reject_drafts_f32, RejectionArguments, (MAX_DRAFT_NODES), reject_drafts<f32>)
