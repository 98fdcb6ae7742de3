// Reductions of segments. Names give the type of the items and of the total.
#include <warpkit/device/reduce.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(reduce_tiles_u8_u32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(reduce_tiles_u8_u64, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(reduce_tiles_u16_u32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(reduce_tiles_u32_u32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(reduce_tiles_u32_u64, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(reduce_tiles_u64_u64, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(reduce_tiles_f16_f32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(reduce_tiles_bf16_f32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(reduce_tiles_f32_f32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(reduce_tiles_f64_f64, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(greatest_tiles_u8, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<ArgGreatest<u8>>)
WARPKIT_KERNEL(greatest_tiles_u16, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<ArgGreatest<u16>>)
WARPKIT_KERNEL(greatest_tiles_u32, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<ArgGreatest<u32>>)
WARPKIT_KERNEL(greatest_tiles_u64, FoldArguments, (TILE_MAX_THREADS), built_in_reduce_tiles<ArgGreatest<u64>>)
