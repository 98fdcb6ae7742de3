// The log-probabilities and ranks of given tokens.
#include <warpkit/device/sampling/score.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(score_tokens_f16, ScoreArguments, (1024), score_tokens<f16>)
WARPKIT_KERNEL(score_tokens_bf16, ScoreArguments, (1024), score_tokens<bf16>)
WARPKIT_KERNEL(score_tokens_f32, ScoreArguments, (1024), score_tokens<f32>)
