// Sums over one segment. Names give the slots for each thread, and the type of the items and of the results.
#include <warpkit/device/scan/running_sum.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(running_sum_few_u8_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS),
               built_in_running_sum<RUNNING_SUM_FEW_SLOTS, u8, u32>)
WARPKIT_KERNEL(running_sum_few_u32_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS),
               built_in_running_sum<RUNNING_SUM_FEW_SLOTS, u32, u32>)
WARPKIT_KERNEL(running_sum_few_u64_u64, MonoidArguments, (RUNNING_SUM_MAX_THREADS),
               built_in_running_sum<RUNNING_SUM_FEW_SLOTS, u64, u64>)
WARPKIT_KERNEL(running_sum_few_f32_f32, MonoidArguments, (RUNNING_SUM_MAX_THREADS),
               built_in_running_sum<RUNNING_SUM_FEW_SLOTS, f32, f32>)

WARPKIT_KERNEL(running_sum_some_u8_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_SOME_SLOTS, u8, u32>)
WARPKIT_KERNEL(running_sum_some_u32_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_SOME_SLOTS, u32, u32>)
WARPKIT_KERNEL(running_sum_some_u64_u64, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_SOME_SLOTS, u64, u64>)
WARPKIT_KERNEL(running_sum_some_f32_f32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_SOME_SLOTS, f32, f32>)

WARPKIT_KERNEL(running_sum_many_u8_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MANY_SLOTS, u8, u32>)
WARPKIT_KERNEL(running_sum_many_u32_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MANY_SLOTS, u32, u32>)
WARPKIT_KERNEL(running_sum_many_u64_u64, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MANY_SLOTS, u64, u64>)
WARPKIT_KERNEL(running_sum_many_f32_f32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MANY_SLOTS, f32, f32>)

WARPKIT_KERNEL(running_sum_most_u8_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MOST_SLOTS, u8, u32>)
WARPKIT_KERNEL(running_sum_most_u32_u32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MOST_SLOTS, u32, u32>)
WARPKIT_KERNEL(running_sum_most_u64_u64, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MOST_SLOTS, u64, u64>)
WARPKIT_KERNEL(running_sum_most_f32_f32, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2),
               built_in_running_sum<RUNNING_SUM_MOST_SLOTS, f32, f32>)
