#include <warpkit/device/merge/merge.cuh>
#include <warpkit/device/radix_sort/radix_sort.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(sort_split_u64, SortArguments, (SORT_THREADS, 1), split_buckets<u64>)
WARPKIT_KERNEL(sort_leaves_u64, SortArguments, (SORT_THREADS, 2), sort_leaves<u64>)
WARPKIT_KERNEL(merge_u64, MergeArguments, (MERGE_THREADS), merge<u64>)
