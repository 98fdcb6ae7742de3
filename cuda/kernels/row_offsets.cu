// Offsets from lengths.
#include <warpkit/device/scan/row_offsets.cuh>

using namespace warpkit::detail;

WARPKIT_KERNEL(row_offsets, RowOffsetsArguments, (ROW_OFFSETS_THREADS), sum_row_lengths)
