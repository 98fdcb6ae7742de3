// Reductions of segments. Names give the type of the items and of the total.
#include <warpkit/device/reduce/reduce.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(reduce_segments_sum_u32, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<PlainSum<u32>>)
WARPKIT_KERNEL(reduce_segments_sum_f32, MonoidArguments, (TILE_MAX_THREADS), built_in_reduce_segments<PlainSum<f32>>)

WARPKIT_KERNEL(reduce_segments_u8_u32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(reduce_segments_u8_u64, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(reduce_segments_u16_u32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(reduce_segments_u32_u32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(reduce_segments_u32_u64, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(reduce_segments_u64_u64, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(reduce_segments_f16_f32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(reduce_segments_bf16_f32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(reduce_segments_f32_f32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(reduce_segments_f64_f64, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(reduce_segments_greatest_u8, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<ArgGreatest<u8>>)
WARPKIT_KERNEL(reduce_segments_greatest_u16, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<ArgGreatest<u16>>)
WARPKIT_KERNEL(reduce_segments_greatest_u32, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<ArgGreatest<u32>>)
WARPKIT_KERNEL(reduce_segments_greatest_u64, MonoidArguments, (TILE_MAX_THREADS),
               built_in_reduce_segments<ArgGreatest<u64>>)
