// Top-k along a middle axis, by the width of the items. Short lines are named as in short_rows.cu.
#include <warpkit/device/top_k/long_lines.cuh>
#include <warpkit/device/top_k/short_lines.cuh>

using namespace warpkit;
using namespace warpkit::detail;

#define BOUNDS (SHORT_LINES_THREADS, SHORT_LINES_BLOCKS)

WARPKIT_KERNEL(short_lines_two_slots_u16, ShortLinesArguments, BOUNDS, short_lines<u16, 2>)
WARPKIT_KERNEL(short_lines_two_slots_u32, ShortLinesArguments, BOUNDS, short_lines<u32, 2>)
WARPKIT_KERNEL(short_lines_four_slots_u16, ShortLinesArguments, BOUNDS, short_lines<u16, 4>)
WARPKIT_KERNEL(short_lines_four_slots_u32, ShortLinesArguments, BOUNDS, short_lines<u32, 4>)
WARPKIT_KERNEL(short_lines_few_items_u16, ShortLinesArguments, BOUNDS, short_lines<u16, 4, SHORT_ROWS_FEW_ITEMS>)
WARPKIT_KERNEL(short_lines_few_items_u32, ShortLinesArguments, BOUNDS, short_lines<u32, 4, SHORT_ROWS_FEW_ITEMS>)

WARPKIT_KERNEL(long_lines_maxima_u16, LongLinesArguments, (LONG_LINES_THREADS), find_maxima<u16>)
WARPKIT_KERNEL(long_lines_maxima_u32, LongLinesArguments, (LONG_LINES_THREADS), find_maxima<u32>)
WARPKIT_KERNEL(long_lines_maxima_u64, LongLinesArguments, (LONG_LINES_THREADS), find_maxima<u64>)

WARPKIT_KERNEL(long_lines_gather_u16, LongLinesArguments, (LONG_LINES_THREADS), gather_candidates<u16>)
WARPKIT_KERNEL(long_lines_gather_u32, LongLinesArguments, (LONG_LINES_THREADS), gather_candidates<u32>)
WARPKIT_KERNEL(long_lines_gather_u64, LongLinesArguments, (LONG_LINES_THREADS), gather_candidates<u64>)

WARPKIT_KERNEL(long_lines_put_u16, LongLinesArguments, (LONG_LINES_THREADS), put_candidates<u16>)
WARPKIT_KERNEL(long_lines_put_u32, LongLinesArguments, (LONG_LINES_THREADS), put_candidates<u32>)
WARPKIT_KERNEL(long_lines_put_u64, LongLinesArguments, (LONG_LINES_THREADS), put_candidates<u64>)
