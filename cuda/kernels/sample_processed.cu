// The sampler with logits processors (bias, penalties and a mask) and log-probabilities.
#include <warpkit/device/sampling/patches.cuh>
#include <warpkit/device/sampling/sample_processed.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sample_with_options_f16, ProcessedSampleArguments, (1024), sample_with_options<f16>)
WARPKIT_KERNEL(sample_with_options_bf16, ProcessedSampleArguments, (1024), sample_with_options<bf16>)
WARPKIT_KERNEL(sample_with_options_f32, ProcessedSampleArguments, (1024), sample_with_options<f32>)

WARPKIT_KERNEL(sample_patches_f16, PatchArguments, (PATCH_THREADS), write_patches<f16>)
WARPKIT_KERNEL(sample_patches_bf16, PatchArguments, (PATCH_THREADS), write_patches<bf16>)
WARPKIT_KERNEL(sample_patches_f32, PatchArguments, (PATCH_THREADS), write_patches<f32>)
