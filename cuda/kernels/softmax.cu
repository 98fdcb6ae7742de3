// Softmax, log-softmax and log-sum-exp.
#include <warpkit/device/softmax.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(exps_rows_f16, FoldArguments, (1024), built_in_reduce_rows<SumOfExps<f16>>)
WARPKIT_KERNEL(exps_rows_bf16, FoldArguments, (1024), built_in_reduce_rows<SumOfExps<bf16>>)
WARPKIT_KERNEL(exps_rows_f32, FoldArguments, (1024), built_in_reduce_rows<SumOfExps<f32>>)

WARPKIT_KERNEL(exps_segments_f16, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_segments<SumOfExps<f16>>)
WARPKIT_KERNEL(exps_segments_bf16, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_segments<SumOfExps<bf16>>)
WARPKIT_KERNEL(exps_segments_f32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_segments<SumOfExps<f32>>)

WARPKIT_KERNEL(softmax_rows_f16, FoldArguments, (1024), softmax_rows<f16>)
WARPKIT_KERNEL(softmax_rows_bf16, FoldArguments, (1024), softmax_rows<bf16>)
WARPKIT_KERNEL(softmax_rows_f32, FoldArguments, (1024), softmax_rows<f32>)

WARPKIT_KERNEL(normalize_f16, FoldArguments, (256), normalize<f16>)
WARPKIT_KERNEL(normalize_bf16, FoldArguments, (256), normalize<bf16>)
WARPKIT_KERNEL(normalize_f32, FoldArguments, (256), normalize<f32>)
