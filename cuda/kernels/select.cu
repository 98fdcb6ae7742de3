// Selections and partitions.
#include <warpkit/device/compact/select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 BLOCKS = COMPACT_RESIDENT_THREADS / COMPACT_MAX_THREADS;

WARPKIT_KERNEL(select_by_flags, SelectArguments, (COMPACT_MAX_THREADS, BLOCKS), select_flagged<ByteFlags>)
WARPKIT_KERNEL(select_by_bitmap, SelectArguments, (COMPACT_MAX_THREADS, BLOCKS), select_flagged<Bitmap>)

// For short inputs.
WARPKIT_KERNEL(select_by_flags_quarter, SelectArguments, (COMPACT_MAX_THREADS),
               select_flagged<ByteFlags, COMPACT_FULL_SHARE / 4>)
WARPKIT_KERNEL(select_by_bitmap_quarter, SelectArguments, (COMPACT_MAX_THREADS),
               select_flagged<Bitmap, COMPACT_FULL_SHARE / 4>)
