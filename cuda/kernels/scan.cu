// Scans. Names give the type of the items and of the results.
//
// A number of blocks in the bounds keeps the compiler from spilling registers to make room for more.
#include <warpkit/detail/occupancy.cuh>
#include <warpkit/device/scan/scan.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 NARROW_BLOCKS = BLOCKS_UP_TO<TILE_MAX_THREADS, 6>;

WARPKIT_KERNEL(scan_u8_u8, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS), built_in_scan<Arithmetic<u8, u32>, u8>)
WARPKIT_KERNEL(scan_u8_u32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS), built_in_scan<Arithmetic<u8, u32>, u32>)
WARPKIT_KERNEL(scan_u8_u64, MonoidArguments, (TILE_MAX_THREADS), built_in_scan<Arithmetic<u8, u64>, u64>)
WARPKIT_KERNEL(scan_u16_u16, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<u16, u32>, u16>)
WARPKIT_KERNEL(scan_u32_u32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<u32, u32>, u32>)
WARPKIT_KERNEL(scan_u32_u64, MonoidArguments, (TILE_MAX_THREADS), built_in_scan<Arithmetic<u32, u64>, u64>)
WARPKIT_KERNEL(scan_u64_u64, MonoidArguments, (TILE_MAX_THREADS), built_in_scan<Arithmetic<u64, u64>, u64>)
WARPKIT_KERNEL(scan_f16_f16, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<f16, f32>, f16>)
WARPKIT_KERNEL(scan_f16_f32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<f16, f32>, f32>)
WARPKIT_KERNEL(scan_bf16_bf16, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<bf16, f32>, bf16>)
WARPKIT_KERNEL(scan_bf16_f32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<bf16, f32>, f32>)
WARPKIT_KERNEL(scan_f32_f32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS),
               built_in_scan<Arithmetic<f32, f32>, f32>)
WARPKIT_KERNEL(scan_f64_f64, MonoidArguments, (TILE_MAX_THREADS, 4), built_in_scan<Arithmetic<f64, f64>, f64>)

WARPKIT_KERNEL(scan_greatest_u8, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS), built_in_scan<Greatest<u8>, u8>)
WARPKIT_KERNEL(scan_greatest_u16, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS), built_in_scan<Greatest<u16>, u16>)
WARPKIT_KERNEL(scan_greatest_u32, MonoidArguments, (TILE_MAX_THREADS, NARROW_BLOCKS), built_in_scan<Greatest<u32>, u32>)
WARPKIT_KERNEL(scan_greatest_u64, MonoidArguments, (TILE_MAX_THREADS, 4), built_in_scan<Greatest<u64>, u64>)
