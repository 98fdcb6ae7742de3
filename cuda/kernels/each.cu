// Fills, gathers, scatters, searches and differences.
#include <warpkit/device/columns/each.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(each_sequence, EachArguments, (EACH_THREADS), sequence)
WARPKIT_KERNEL(each_gather, EachArguments, (EACH_THREADS), gather)
WARPKIT_KERNEL(each_scatter, EachArguments, (EACH_THREADS), scatter)
WARPKIT_KERNEL(each_search, EachArguments, (EACH_THREADS), search)

WARPKIT_KERNEL(difference_u8, EachArguments, (EACH_THREADS), adjacent_difference<u8>)
WARPKIT_KERNEL(difference_u16, EachArguments, (EACH_THREADS), adjacent_difference<u16>)
WARPKIT_KERNEL(difference_u32, EachArguments, (EACH_THREADS), adjacent_difference<u32>)
WARPKIT_KERNEL(difference_u64, EachArguments, (EACH_THREADS), adjacent_difference<u64>)
WARPKIT_KERNEL(difference_f16, EachArguments, (EACH_THREADS), adjacent_difference<f16, f32>)
WARPKIT_KERNEL(difference_bf16, EachArguments, (EACH_THREADS), adjacent_difference<bf16, f32>)
WARPKIT_KERNEL(difference_f32, EachArguments, (EACH_THREADS), adjacent_difference<f32>)
WARPKIT_KERNEL(difference_f64, EachArguments, (EACH_THREADS), adjacent_difference<f64>)
