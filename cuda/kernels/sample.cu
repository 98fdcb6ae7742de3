// The plain sampler.
#include <warpkit/device/sampling/sample.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sample_f16, SampleArguments, (1024), sample<f16>)
WARPKIT_KERNEL(sample_bf16, SampleArguments, (1024), sample<bf16>)
WARPKIT_KERNEL(sample_f32, SampleArguments, (1024), sample<f32>)
