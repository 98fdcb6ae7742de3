// Merges the top-k of a row's shards.
#include <warpkit/device/top_k/merge_shards.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(merge_shards_u8, MergeShardsArguments, (256), merge_shards<u8>)
WARPKIT_KERNEL(merge_shards_u16, MergeShardsArguments, (256), merge_shards<u16>)
WARPKIT_KERNEL(merge_shards_u32, MergeShardsArguments, (256), merge_shards<u32>)
WARPKIT_KERNEL(merge_shards_u64, MergeShardsArguments, (256), merge_shards<u64>)
