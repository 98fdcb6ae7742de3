// The merge of sorted buffers, by the width of their keys.
#include <warpkit/device/merge/merge.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 THREADS = MERGE_THREADS + WARP_SIZE, BLOCKS = BLOCKS_UP_TO<THREADS, 5>;

WARPKIT_KERNEL(merge_u8, MergeArguments, (THREADS, BLOCKS), merge<u8>)
WARPKIT_KERNEL(merge_u16, MergeArguments, (THREADS, BLOCKS), merge<u16>)
WARPKIT_KERNEL(merge_u32, MergeArguments, (THREADS, BLOCKS), merge<u32>)
WARPKIT_KERNEL(merge_u64, MergeArguments, (THREADS, 4), merge<u64>)
