// Orders routes by expert, in padded blocks.
#include <warpkit/device/moe/align.cuh>
#include <warpkit/device/moe/align_few.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(align_few, AlignArguments, (WARP_SIZE), align_in_warps)
WARPKIT_KERNEL(align_count_tiles, AlignArguments, (ALIGN_THREADS), count_tiles)
WARPKIT_KERNEL(align_tiles, AlignArguments, (ALIGN_THREADS), align_in_tiles)
