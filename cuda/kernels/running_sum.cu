// Sums over one segment. Names give the type of the items and of the results, and the slots for each thread.
#include <warpkit/device/scan/running_sum.cuh>

using namespace warpkit;
using namespace warpkit::detail;

#define RUNNING_SUMS(Item, T)                                                                    \
  WARPKIT_KERNEL(running_sum_##Item##_##T##_few, MonoidArguments, (RUNNING_SUM_MAX_THREADS),     \
                 built_in_running_sum<RUNNING_SUM_FEW_SLOTS, Item, T>)                           \
  WARPKIT_KERNEL(running_sum_##Item##_##T##_many, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2), \
                 built_in_running_sum<RUNNING_SUM_MANY_SLOTS, Item, T>)                          \
  WARPKIT_KERNEL(running_sum_##Item##_##T##_most, MonoidArguments, (RUNNING_SUM_MAX_THREADS, 2), \
                 built_in_running_sum<RUNNING_SUM_MOST_SLOTS, Item, T>)

RUNNING_SUMS(u8, u32)
RUNNING_SUMS(u32, u32)
RUNNING_SUMS(u64, u64)
RUNNING_SUMS(f32, f32)
