// Top-k for a large k, and the k-th value.
#include <warpkit/device/top_k/grid_select.cuh>
#include <warpkit/device/top_k/take_sorted.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(grid_select_bf16, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<bf16>)
WARPKIT_KERNEL(grid_select_f32, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<f32>)
WARPKIT_KERNEL(grid_select_u8, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<u8>)
WARPKIT_KERNEL(grid_select_u16, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<u16>)
WARPKIT_KERNEL(grid_select_u32, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<u32>)
WARPKIT_KERNEL(grid_select_u64, GridSelectArguments, (GRID_SELECT_THREADS, 2), grid_select<u64>)

WARPKIT_KERNEL(take_sorted_u8, TakeSortedArguments, (TAKE_SORTED_THREADS), take_sorted<u8>)
WARPKIT_KERNEL(take_sorted_u16, TakeSortedArguments, (TAKE_SORTED_THREADS), take_sorted<u16>)
WARPKIT_KERNEL(take_sorted_u32, TakeSortedArguments, (TAKE_SORTED_THREADS), take_sorted<u32>)
WARPKIT_KERNEL(take_sorted_u64, TakeSortedArguments, (TAKE_SORTED_THREADS), take_sorted<u64>)
