// The merge of sorted buffers, by the width of their keys.
#include <warpkit/device/merge/merge.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(merge_u8, MergeArguments, (MERGE_THREADS, 4), merge<u8>)
WARPKIT_KERNEL(merge_u16, MergeArguments, (MERGE_THREADS, 4), merge<u16>)
WARPKIT_KERNEL(merge_u32, MergeArguments, (MERGE_THREADS, 4), merge<u32>)
WARPKIT_KERNEL(merge_u64, MergeArguments, (MERGE_THREADS, 4), merge<u64>)
