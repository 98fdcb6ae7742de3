// The radix sort of 32-bit keys. Each width is a module, so that they compile in parallel.
#include <warpkit/device/radix_sort/radix_sort.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sort_split_u32, SortArguments, (SORT_THREADS, 1), split_buckets<u32>)
WARPKIT_KERNEL(sort_local_u32, SortArguments, (SORT_THREADS, 2), local_sorts<u32>)
WARPKIT_KERNEL(sort_lsd_u32, SortArguments, (SORT_THREADS, 1), lsd_sort<u32>)
