// Softmax, log-softmax and log-sum-exp.
#include <warpkit/detail/occupancy.cuh>
#include <warpkit/device/softmax/softmax.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 ITEM_BLOCKS = BLOCKS_UP_TO<SOFTMAX_ITEM_THREADS, 3>;

WARPKIT_KERNEL(log_sum_exp_rows_f16, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<f16>>)
WARPKIT_KERNEL(log_sum_exp_rows_bf16, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<bf16>>)
WARPKIT_KERNEL(log_sum_exp_rows_f32, MonoidArguments, (1024), built_in_reduce_rows<LogSumExp<f32>>)

WARPKIT_KERNEL(log_sum_exp_segments_f16, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<LogSumExp<f16>>)
WARPKIT_KERNEL(log_sum_exp_segments_bf16, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<LogSumExp<bf16>>)
WARPKIT_KERNEL(log_sum_exp_segments_f32, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<LogSumExp<f32>>)

WARPKIT_KERNEL(softmax_runs_f16, MonoidArguments, (SOFTMAX_RUN_THREADS),
               softmax_rows<f16, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)
WARPKIT_KERNEL(softmax_runs_bf16, MonoidArguments, (SOFTMAX_RUN_THREADS),
               softmax_rows<bf16, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)
WARPKIT_KERNEL(softmax_runs_f32, MonoidArguments, (SOFTMAX_RUN_THREADS),
               softmax_rows<f32, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)

WARPKIT_KERNEL(softmax_items_f16, MonoidArguments, (SOFTMAX_ITEM_THREADS, ITEM_BLOCKS),
               softmax_rows<f16, 1, SOFTMAX_ITEM_STEPS>)
WARPKIT_KERNEL(softmax_items_bf16, MonoidArguments, (SOFTMAX_ITEM_THREADS, ITEM_BLOCKS),
               softmax_rows<bf16, 1, SOFTMAX_ITEM_STEPS>)
WARPKIT_KERNEL(softmax_items_f32, MonoidArguments, (SOFTMAX_ITEM_THREADS, ITEM_BLOCKS),
               softmax_rows<f32, 1, SOFTMAX_ITEM_STEPS>)

WARPKIT_KERNEL(softmax_grid_runs_f16, MonoidArguments, (SOFTMAX_GRID_THREADS, 3),
               softmax_rows_in_grid<f16, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)
WARPKIT_KERNEL(softmax_grid_runs_bf16, MonoidArguments, (SOFTMAX_GRID_THREADS, 3),
               softmax_rows_in_grid<bf16, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)
WARPKIT_KERNEL(softmax_grid_runs_f32, MonoidArguments, (SOFTMAX_GRID_THREADS, 3),
               softmax_rows_in_grid<f32, SOFTMAX_RUN, SOFTMAX_RUN_STEPS>)

WARPKIT_KERNEL(softmax_grid_items_f16, MonoidArguments, (SOFTMAX_GRID_THREADS, 4),
               softmax_rows_in_grid<f16, 1, SOFTMAX_ITEM_STEPS>)
WARPKIT_KERNEL(softmax_grid_items_bf16, MonoidArguments, (SOFTMAX_GRID_THREADS, 4),
               softmax_rows_in_grid<bf16, 1, SOFTMAX_ITEM_STEPS>)
WARPKIT_KERNEL(softmax_grid_items_f32, MonoidArguments, (SOFTMAX_GRID_THREADS, 4),
               softmax_rows_in_grid<f32, 1, SOFTMAX_ITEM_STEPS>)

WARPKIT_KERNEL(softmax_normalize_f16, NormalizeArguments, (256), normalize<f16>)
WARPKIT_KERNEL(softmax_normalize_bf16, NormalizeArguments, (256), normalize<bf16>)
WARPKIT_KERNEL(softmax_normalize_f32, NormalizeArguments, (256), normalize<f32>)
