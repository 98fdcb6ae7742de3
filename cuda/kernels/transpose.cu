// Transposes, by the width of the items.
#include <warpkit/device/transpose/transpose.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(transpose_u8, TransposeArguments, (TRANSPOSE_THREADS, 4), transpose_slabs<u8>)
WARPKIT_KERNEL(transpose_u16, TransposeArguments, (TRANSPOSE_THREADS, 4), transpose_slabs<u16>)
WARPKIT_KERNEL(transpose_u32, TransposeArguments, (TRANSPOSE_THREADS, 4), transpose_slabs<u32>)
WARPKIT_KERNEL(transpose_u64, TransposeArguments, (TRANSPOSE_THREADS, 4), transpose_slabs<u64>)
WARPKIT_KERNEL(transpose_two_words, TransposeArguments, (TRANSPOSE_THREADS, 4), transpose_slabs<Array<u64, 2>>)
