// Gathers whole rows, and sums them by weight.
#include <warpkit/device/moe/rows.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(rows_gather, RowsArguments, (ROWS_THREADS), gather_rows)
WARPKIT_KERNEL(rows_combine_f16, RowsArguments, (ROWS_THREADS, 8), combine_rows<f16>)
WARPKIT_KERNEL(rows_combine_bf16, RowsArguments, (ROWS_THREADS, 8), combine_rows<bf16>)
WARPKIT_KERNEL(rows_combine_f32, RowsArguments, (ROWS_THREADS, 8), combine_rows<f32>)
