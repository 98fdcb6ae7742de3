// From counts to each output's owner and rank.
#include <warpkit/device/expand/expand.cuh>

using namespace warpkit::detail;

WARPKIT_KERNEL(expand_counts, ExpandArguments, (EXPAND_THREADS), expand)
