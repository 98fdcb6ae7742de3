#include <warpkit/device/adjust.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(adjust_f16, AdjustArguments, (ADJUST_THREADS), adjust<f16>)
WARPKIT_KERNEL(adjust_bf16, AdjustArguments, (ADJUST_THREADS), adjust<bf16>)
WARPKIT_KERNEL(adjust_f32, AdjustArguments, (ADJUST_THREADS), adjust<f32>)

WARPKIT_KERNEL(conclude_f16, AdjustArguments, (WARP_SIZE), conclude<f16>)
WARPKIT_KERNEL(conclude_bf16, AdjustArguments, (WARP_SIZE), conclude<bf16>)
WARPKIT_KERNEL(conclude_f32, AdjustArguments, (WARP_SIZE), conclude<f32>)

WARPKIT_KERNEL(fill_history, FillHistoryArguments, (256), fill_history_of_slot)
