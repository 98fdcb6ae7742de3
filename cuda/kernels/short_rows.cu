// Top-k of short rows. Names give a lane's slots for candidates, and say if it has only a few items.
#include <warpkit/device/top_k/short_rows.cuh>

using namespace warpkit;
using namespace warpkit::detail;

#define BOUNDS (SHORT_ROWS_THREADS, SHORT_ROWS_BLOCKS)

WARPKIT_KERNEL(short_rows_two_slots_bf16, ShortRowsArguments, BOUNDS, short_rows<bf16, 2>)
WARPKIT_KERNEL(short_rows_two_slots_f32, ShortRowsArguments, BOUNDS, short_rows<f32, 2>)
WARPKIT_KERNEL(short_rows_two_slots_u8, ShortRowsArguments, BOUNDS, short_rows<u8, 2>)
WARPKIT_KERNEL(short_rows_two_slots_u16, ShortRowsArguments, BOUNDS, short_rows<u16, 2>)
WARPKIT_KERNEL(short_rows_two_slots_u32, ShortRowsArguments, BOUNDS, short_rows<u32, 2>)
WARPKIT_KERNEL(short_rows_two_slots_u64, ShortRowsArguments, BOUNDS, short_rows<u64, 2>)

WARPKIT_KERNEL(short_rows_four_slots_bf16, ShortRowsArguments, BOUNDS, short_rows<bf16, 4>)
WARPKIT_KERNEL(short_rows_four_slots_f32, ShortRowsArguments, BOUNDS, short_rows<f32, 4>)
WARPKIT_KERNEL(short_rows_four_slots_u8, ShortRowsArguments, BOUNDS, short_rows<u8, 4>)
WARPKIT_KERNEL(short_rows_four_slots_u16, ShortRowsArguments, BOUNDS, short_rows<u16, 4>)
WARPKIT_KERNEL(short_rows_four_slots_u32, ShortRowsArguments, BOUNDS, short_rows<u32, 4>)
WARPKIT_KERNEL(short_rows_four_slots_u64, ShortRowsArguments, BOUNDS, short_rows<u64, 4>)

WARPKIT_KERNEL(short_rows_few_items_u8, ShortRowsArguments, BOUNDS, short_rows<u8, 4, SHORT_ROWS_FEW_ITEMS>)
WARPKIT_KERNEL(short_rows_few_items_u16, ShortRowsArguments, BOUNDS, short_rows<u16, 4, SHORT_ROWS_FEW_ITEMS>)
WARPKIT_KERNEL(short_rows_few_items_u32, ShortRowsArguments, BOUNDS, short_rows<u32, 4, SHORT_ROWS_FEW_ITEMS>)
WARPKIT_KERNEL(short_rows_few_items_u64, ShortRowsArguments, BOUNDS, short_rows<u64, 4, SHORT_ROWS_FEW_ITEMS>)
