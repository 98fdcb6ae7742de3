// Reductions along a middle axis. Names give the type of the items and of the total.
#include <warpkit/device/reduce/axis.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 THREADS = AXIS_REDUCE_THREADS, BLOCKS = BLOCKS_UP_TO<THREADS, 3>;

WARPKIT_KERNEL(reduce_axis_u8_u32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(reduce_axis_u8_u64, AxisArguments, (THREADS, 2), reduce_axis<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(reduce_axis_u16_u32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(reduce_axis_u32_u32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(reduce_axis_u32_u64, AxisArguments, (THREADS, 2), reduce_axis<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(reduce_axis_u64_u64, AxisArguments, (THREADS, 2), reduce_axis<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(reduce_axis_f16_f32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(reduce_axis_bf16_f32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(reduce_axis_f32_f32, AxisArguments, (THREADS, BLOCKS), reduce_axis<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(reduce_axis_f64_f64, AxisArguments, (THREADS, 2), reduce_axis<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(reduce_axis_quads_f16, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<f16, 4, true>, AXIS_QUAD_LOADS>)
WARPKIT_KERNEL(reduce_axis_quads_bf16, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<bf16, 4, true>, AXIS_QUAD_LOADS>)
WARPKIT_KERNEL(reduce_axis_quads_f32, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<f32, 4, true>, AXIS_QUAD_LOADS>)
WARPKIT_KERNEL(reduce_axis_unaligned_f16, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<f16, 4, false>, AXIS_QUAD_LOADS>)
WARPKIT_KERNEL(reduce_axis_unaligned_bf16, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<bf16, 4, false>, AXIS_QUAD_LOADS>)
WARPKIT_KERNEL(reduce_axis_unaligned_f32, AxisArguments, (THREADS, 2),
               reduce_axis<NeighbourArithmetic<f32, 4, false>, AXIS_QUAD_LOADS>)

WARPKIT_KERNEL(reduce_axis_greatest_u8, AxisArguments, (THREADS, 2), reduce_axis<ArgGreatest<u8>>)
WARPKIT_KERNEL(reduce_axis_greatest_u16, AxisArguments, (THREADS, 2), reduce_axis<ArgGreatest<u16>>)
WARPKIT_KERNEL(reduce_axis_greatest_u32, AxisArguments, (THREADS, 2), reduce_axis<ArgGreatest<u32>>)
WARPKIT_KERNEL(reduce_axis_greatest_u64, AxisArguments, (THREADS, 2), reduce_axis<ArgGreatest<u64>>)
