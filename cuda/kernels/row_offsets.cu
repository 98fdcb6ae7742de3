// Offsets from lengths, and from signed offsets.
#include <warpkit/device/copy/offsets.cuh>
#include <warpkit/device/scan/row_offsets.cuh>

using namespace warpkit::detail;

WARPKIT_KERNEL(row_offsets, RowOffsetsArguments, (ROW_OFFSETS_THREADS), sum_row_lengths)
WARPKIT_KERNEL(unsigned_offsets, CopyOffsetsArguments, (COPY_OFFSETS_THREADS), copy_offsets)
