// Top-k for a small k. The floats that have a maximum in hardware get kernels of their own, and other types go by
// width.
#include <warpkit/device/top_k/threshold_select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(threshold_select_f16, ThresholdSelectArguments, (1024), threshold_select<f16>)
WARPKIT_KERNEL(threshold_select_bf16, ThresholdSelectArguments, (1024), threshold_select<bf16>)
WARPKIT_KERNEL(threshold_select_f32, ThresholdSelectArguments, (1024), threshold_select<f32>)
WARPKIT_KERNEL(threshold_select_u8, ThresholdSelectArguments, (1024), threshold_select<u8>)
WARPKIT_KERNEL(threshold_select_u16, ThresholdSelectArguments, (1024), threshold_select<u16>)
WARPKIT_KERNEL(threshold_select_u32, ThresholdSelectArguments, (1024), threshold_select<u32>)
WARPKIT_KERNEL(threshold_select_u64, ThresholdSelectArguments, (1024), threshold_select<u64>)

WARPKIT_KERNEL(top_k_parts, ListPartsArguments, (PART_LIST_THREADS), list_parts)
