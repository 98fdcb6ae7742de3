// Sums and products of f32 into f64, for each family of kernels that takes wider results. They are a module of their
// own, which a program that has no such sums never loads.
#include <warpkit/device/compact/by_key.cuh>
#include <warpkit/device/reduce/axis.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/scan/axis.cuh>
#include <warpkit/device/scan/rows.cuh>
#include <warpkit/device/scan/scan.cuh>

using namespace warpkit;
using namespace warpkit::detail;

using Widening = Arithmetic<f32, f64>;

WARPKIT_KERNEL(reduce_rows_f32_f64, MonoidArguments, (1024), built_in_reduce_rows<Widening>)
WARPKIT_KERNEL(reduce_segments_f32_f64, MonoidArguments, (TILE_MAX_THREADS, 3), built_in_reduce_segments<Widening>)
WARPKIT_KERNEL(reduce_axis_f32_f64, AxisArguments, (AXIS_REDUCE_THREADS, 2), reduce_axis<Widening>)
WARPKIT_KERNEL(scan_f32_f64, MonoidArguments, (TILE_MAX_THREADS, 4), built_in_scan<Widening, f64>)
WARPKIT_KERNEL(scan_rows_f32_f64, MonoidArguments, (1024), scan_rows<Widening, f64>)
WARPKIT_KERNEL(scan_axis_f32_f64, AxisScanArguments, (AXIS_SCAN_THREADS, 4), scan_axis<Widening>)
WARPKIT_KERNEL(by_key_f32_f64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Widening>)
