// From counts to each output's owner and rank, by the width of the counts.
#include <warpkit/device/expand/expand.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(expand_windows_u32, ExpandArguments, (EXPAND_THREADS), sum_windows<u32>)
WARPKIT_KERNEL(expand_windows_u64, ExpandArguments, (EXPAND_THREADS), sum_windows<u64>)
WARPKIT_KERNEL(expand_counts_u32, ExpandArguments, (EXPAND_THREADS), expand<u32>)
WARPKIT_KERNEL(expand_counts_u64, ExpandArguments, (EXPAND_THREADS), expand<u64>)
