// Scans along a middle axis. Names give the type of the items and of the total.
#include <warpkit/device/common/neighbours.cuh>
#include <warpkit/device/common/packed_bytes.cuh>
#include <warpkit/device/scan/axis.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(scan_axis_u8_u32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(scan_axis_u8_u64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(scan_axis_u16_u32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(scan_axis_u32_u32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(scan_axis_u32_u64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(scan_axis_u64_u64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(scan_axis_f16_f32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(scan_axis_bf16_f32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(scan_axis_f32_f32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(scan_axis_f64_f64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(scan_axis_pairs_f16, AxisScanArguments, (AXIS_SCAN_THREADS, 4),
               scan_axis<NeighbourArithmetic<f16, 2, true>>)
WARPKIT_KERNEL(scan_axis_pairs_bf16, AxisScanArguments, (AXIS_SCAN_THREADS, 4),
               scan_axis<NeighbourArithmetic<bf16, 2, true>>)
WARPKIT_KERNEL(scan_axis_unaligned_f16, AxisScanArguments, (AXIS_SCAN_THREADS, 4),
               scan_axis<NeighbourArithmetic<f16, 2, false>>)
WARPKIT_KERNEL(scan_axis_unaligned_bf16, AxisScanArguments, (AXIS_SCAN_THREADS, 4),
               scan_axis<NeighbourArithmetic<bf16, 2, false>>)

WARPKIT_KERNEL(scan_axis_bytes, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<PackedArithmetic>)
WARPKIT_KERNEL(scan_axis_bytes_greatest, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<PackedGreatest>)

WARPKIT_KERNEL(scan_axis_greatest_u8, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Greatest<u8>>)
WARPKIT_KERNEL(scan_axis_greatest_u16, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Greatest<u16>>)
WARPKIT_KERNEL(scan_axis_greatest_u32, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Greatest<u32>>)
WARPKIT_KERNEL(scan_axis_greatest_u64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Greatest<u64>>)
