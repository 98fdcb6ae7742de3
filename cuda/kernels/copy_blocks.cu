// Batched block copies, by the width in bytes of the word that moves.
#include <warpkit/device/copy/blocks.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(copy_blocks_1, CopyBlocks, (COPY_BLOCKS_THREADS), copy_blocks<u8>)
WARPKIT_KERNEL(copy_blocks_4, CopyBlocks, (COPY_BLOCKS_THREADS), copy_blocks<u32>)
WARPKIT_KERNEL(copy_blocks_16, CopyBlocks, (COPY_BLOCKS_THREADS), copy_blocks<uint4>)
