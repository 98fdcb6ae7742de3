// Fills, gathers, scatters and differences.
#include <warpkit/device/elementwise/elementwise.cuh>
#include <warpkit/device/elementwise/records.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(elementwise_sequence, ElementwiseArguments, (ELEMENTWISE_THREADS), sequence)
WARPKIT_KERNEL(elementwise_gather, ElementwiseArguments, (ELEMENTWISE_THREADS), gather)
WARPKIT_KERNEL(elementwise_scatter, ElementwiseArguments, (ELEMENTWISE_THREADS), scatter)
WARPKIT_KERNEL(elementwise_records, RecordArguments, (ELEMENTWISE_THREADS), move_records)

WARPKIT_KERNEL(adjacent_difference_u8, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<u8>)
WARPKIT_KERNEL(adjacent_difference_u16, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<u16>)
WARPKIT_KERNEL(adjacent_difference_u32, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<u32>)
WARPKIT_KERNEL(adjacent_difference_u64, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<u64>)
WARPKIT_KERNEL(adjacent_difference_f16, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<f16, f32>)
WARPKIT_KERNEL(adjacent_difference_bf16, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<bf16, f32>)
WARPKIT_KERNEL(adjacent_difference_f32, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<f32>)
WARPKIT_KERNEL(adjacent_difference_f64, ElementwiseArguments, (ELEMENTWISE_THREADS), adjacent_difference<f64>)
