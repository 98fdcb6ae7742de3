// Softmax, log-softmax and log-sum-exp.
#include <warpkit/device/softmax/softmax.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(log_sum_exp_rows_f16, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<f16>>)
WARPKIT_KERNEL(log_sum_exp_rows_bf16, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<bf16>>)
WARPKIT_KERNEL(log_sum_exp_rows_f32, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<f32>>)

WARPKIT_KERNEL(log_sum_exp_segments_f16, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<LogSumExp<f16>>)
WARPKIT_KERNEL(log_sum_exp_segments_bf16, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<LogSumExp<bf16>>)
WARPKIT_KERNEL(log_sum_exp_segments_f32, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<LogSumExp<f32>>)

WARPKIT_KERNEL(softmax_rows_f16, MonoidArguments, (1024), softmax_rows<f16>)
WARPKIT_KERNEL(softmax_rows_bf16, MonoidArguments, (1024), softmax_rows<bf16>)
WARPKIT_KERNEL(softmax_rows_f32, MonoidArguments, (1024), softmax_rows<f32>)

WARPKIT_KERNEL(softmax_normalize_f16, MonoidArguments, (256), normalize<f16>)
WARPKIT_KERNEL(softmax_normalize_bf16, MonoidArguments, (256), normalize<bf16>)
WARPKIT_KERNEL(softmax_normalize_f32, MonoidArguments, (256), normalize<f32>)
