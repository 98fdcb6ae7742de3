// Top-k by threshold select, and for short rows by a warp.
#include <warpkit/device/top_k/top_k.cuh>

using namespace warpkit;
using namespace warpkit::detail;

// The floats that have a maximum in hardware get kernels of their own. The other types go by width.
WARPKIT_KERNEL(top_k_f16, TopKArguments, (1024), top_k<f16>)
WARPKIT_KERNEL(top_k_bf16, TopKArguments, (1024), top_k<bf16>)
WARPKIT_KERNEL(top_k_f32, TopKArguments, (1024), top_k<f32>)
WARPKIT_KERNEL(top_k_u8, TopKArguments, (1024), top_k<u8>)
WARPKIT_KERNEL(top_k_u16, TopKArguments, (1024), top_k<u16>)
WARPKIT_KERNEL(top_k_u32, TopKArguments, (1024), top_k<u32>)
WARPKIT_KERNEL(top_k_u64, TopKArguments, (1024), top_k<u64>)

WARPKIT_KERNEL(top_k_short_u8, TopKArguments, (128), top_k_short<u8>)
WARPKIT_KERNEL(top_k_short_u16, TopKArguments, (128), top_k_short<u16>)
WARPKIT_KERNEL(top_k_short_u32, TopKArguments, (128), top_k_short<u32>)
WARPKIT_KERNEL(top_k_short_u64, TopKArguments, (128), top_k_short<u64>)
