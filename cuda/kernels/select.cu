// Selections and partitions.
#include <warpkit/device/columns/select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 BLOCKS = MARKS_RESIDENT_THREADS / MARKS_MAX_THREADS;

WARPKIT_KERNEL(select_by_flags, SelectArguments, (MARKS_MAX_THREADS, BLOCKS), select_marked<Flags>)
WARPKIT_KERNEL(select_by_bitmap, SelectArguments, (MARKS_MAX_THREADS, BLOCKS), select_marked<Bitmap>)
