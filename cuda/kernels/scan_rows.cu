// Scans of short rows. Names give the type of the items and of the results.
#include <warpkit/device/scan/rows.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(scan_rows_u8_u8, MonoidArguments, (1024), scan_rows<Arithmetic<u8, u32>, u8>)
WARPKIT_KERNEL(scan_rows_u8_u32, MonoidArguments, (1024), scan_rows<Arithmetic<u8, u32>, u32>)
WARPKIT_KERNEL(scan_rows_u8_u64, MonoidArguments, (1024), scan_rows<Arithmetic<u8, u64>, u64>)
WARPKIT_KERNEL(scan_rows_u16_u16, MonoidArguments, (1024), scan_rows<Arithmetic<u16, u32>, u16>)
WARPKIT_KERNEL(scan_rows_u32_u32, MonoidArguments, (1024), scan_rows<Arithmetic<u32, u32>, u32>)
WARPKIT_KERNEL(scan_rows_u32_u64, MonoidArguments, (1024), scan_rows<Arithmetic<u32, u64>, u64>)
WARPKIT_KERNEL(scan_rows_u64_u64, MonoidArguments, (1024), scan_rows<Arithmetic<u64, u64>, u64>)
WARPKIT_KERNEL(scan_rows_f16_f16, MonoidArguments, (1024), scan_rows<Arithmetic<f16, f32>, f16>)
WARPKIT_KERNEL(scan_rows_f16_f32, MonoidArguments, (1024), scan_rows<Arithmetic<f16, f32>, f32>)
WARPKIT_KERNEL(scan_rows_bf16_bf16, MonoidArguments, (1024), scan_rows<Arithmetic<bf16, f32>, bf16>)
WARPKIT_KERNEL(scan_rows_bf16_f32, MonoidArguments, (1024), scan_rows<Arithmetic<bf16, f32>, f32>)
WARPKIT_KERNEL(scan_rows_f32_f32, MonoidArguments, (1024), scan_rows<Arithmetic<f32, f32>, f32>)
WARPKIT_KERNEL(scan_rows_f64_f64, MonoidArguments, (1024), scan_rows<Arithmetic<f64, f64>, f64>)

WARPKIT_KERNEL(scan_rows_greatest_u8, MonoidArguments, (1024), scan_rows<Greatest<u8>, u8>)
WARPKIT_KERNEL(scan_rows_greatest_u16, MonoidArguments, (1024), scan_rows<Greatest<u16>, u16>)
WARPKIT_KERNEL(scan_rows_greatest_u32, MonoidArguments, (1024), scan_rows<Greatest<u32>, u32>)
WARPKIT_KERNEL(scan_rows_greatest_u64, MonoidArguments, (1024), scan_rows<Greatest<u64>, u64>)
