// Copies strided or ragged rows to and from the packed copy that the sort works on.
#include <warpkit/device/copy/rows.cuh>

using namespace warpkit::detail;

WARPKIT_KERNEL(sort_copy_rows, CopyRowsArguments, (256), copy_rows)
