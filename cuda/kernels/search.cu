// Lower and upper bounds, by the width of the items.
#include <warpkit/device/search/search.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(search_u8, SearchArguments, (SEARCH_MAX_THREADS, 1), search<u8>)
WARPKIT_KERNEL(search_u16, SearchArguments, (SEARCH_MAX_THREADS, 1), search<u16>)
WARPKIT_KERNEL(search_u32, SearchArguments, (SEARCH_MAX_THREADS, 1), search<u32>)
WARPKIT_KERNEL(search_u64, SearchArguments, (SEARCH_MAX_THREADS, 1), search<u64>)
