// The plain sampler.
#include <warpkit/device/sampling/sample.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sample_f16, SampleArguments, (1024), sample<f16, TASK_DRAW>)
WARPKIT_KERNEL(sample_bf16, SampleArguments, (1024), sample<bf16, TASK_DRAW>)
WARPKIT_KERNEL(sample_f32, SampleArguments, (1024), sample<f32, TASK_DRAW>)

WARPKIT_KERNEL(sample_in_single_pass_f16, SampleArguments, (1024), sample<f16, TASK_DRAW_IN_SINGLE_PASS>)
WARPKIT_KERNEL(sample_in_single_pass_bf16, SampleArguments, (1024), sample<bf16, TASK_DRAW_IN_SINGLE_PASS>)
WARPKIT_KERNEL(sample_in_single_pass_f32, SampleArguments, (1024), sample<f32, TASK_DRAW_IN_SINGLE_PASS>)
