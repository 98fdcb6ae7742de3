// Softmax, log-softmax and log-sum-exp along a middle axis.
#include <warpkit/device/softmax/axis.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(log_sum_exp_axis_f16, AxisArguments, (AXIS_REDUCE_THREADS, 2), reduce_axis<LogSumExp<f16>>)
WARPKIT_KERNEL(log_sum_exp_axis_bf16, AxisArguments, (AXIS_REDUCE_THREADS, 2), reduce_axis<LogSumExp<bf16>>)
WARPKIT_KERNEL(log_sum_exp_axis_f32, AxisArguments, (AXIS_REDUCE_THREADS, 2), reduce_axis<LogSumExp<f32>>)

WARPKIT_KERNEL(softmax_axis_f16, AxisArguments, (NORMALIZE_AXIS_THREADS), normalize_axis<f16>)
WARPKIT_KERNEL(softmax_axis_bf16, AxisArguments, (NORMALIZE_AXIS_THREADS), normalize_axis<bf16>)
WARPKIT_KERNEL(softmax_axis_f32, AxisArguments, (NORMALIZE_AXIS_THREADS), normalize_axis<f32>)
