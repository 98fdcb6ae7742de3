// Selections and partitions.
#include <warpkit/device/compact/select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 BLOCKS = COMPACT_RESIDENT_THREADS / COMPACT_MAX_THREADS;

WARPKIT_KERNEL(select_by_flags, SelectArguments, (COMPACT_MAX_THREADS, BLOCKS), select_flagged<ByteFlags>)
WARPKIT_KERNEL(select_by_bitmap, SelectArguments, (COMPACT_MAX_THREADS, BLOCKS), select_flagged<Bitmap>)
