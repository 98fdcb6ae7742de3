// Selections and partitions.
#include <warpkit/device/columns/select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(select_by_flags, SelectArguments, (MARKS_MAX_THREADS, 3), select_marked<Flags>)
WARPKIT_KERNEL(select_by_bitmap, SelectArguments, (MARKS_MAX_THREADS, 3), select_marked<Bitmap>)
