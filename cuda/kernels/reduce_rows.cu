// Reductions of whole buffers and rows. Names give the type of the items and of the total.
#include <warpkit/device/reduce/reduce.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(reduce_rows_sum_u32, MonoidArguments, (1024), built_in_reduce_rows<PlainSum<u32>>)
WARPKIT_KERNEL(reduce_rows_sum_f32, MonoidArguments, (1024), built_in_reduce_rows<PlainSum<f32>>)

WARPKIT_KERNEL(reduce_rows_u8_u32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(reduce_rows_u8_u64, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(reduce_rows_u16_u32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(reduce_rows_u32_u32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(reduce_rows_u32_u64, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(reduce_rows_u64_u64, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(reduce_rows_f16_f32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(reduce_rows_bf16_f32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(reduce_rows_f32_f32, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(reduce_rows_f64_f64, MonoidArguments, (1024), built_in_reduce_rows<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(reduce_rows_greatest_u8, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<u8>>)
WARPKIT_KERNEL(reduce_rows_greatest_u16, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<u16>>)
WARPKIT_KERNEL(reduce_rows_greatest_u32, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<u32>>)
WARPKIT_KERNEL(reduce_rows_greatest_u64, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<u64>>)
WARPKIT_KERNEL(reduce_rows_greatest_f16, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<f16>>)
WARPKIT_KERNEL(reduce_rows_greatest_bf16, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<bf16>>)
WARPKIT_KERNEL(reduce_rows_greatest_f32, MonoidArguments, (1024), built_in_reduce_rows<ArgGreatest<f32>>)
