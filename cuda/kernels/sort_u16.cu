// The radix sort of 16-bit keys. Each width is a module, so that they compile in parallel.
#include <warpkit/device/radix_sort/radix_sort.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sort_split_u16, SortArguments, (SORT_THREADS, 1), split_buckets<u16>)
WARPKIT_KERNEL(sort_local_u16, SortArguments, (SORT_THREADS, 2), local_sorts<u16>)
WARPKIT_KERNEL(sort_lsd_u16, SortArguments, (SORT_THREADS, 1), lsd_sort<u16>)
