// Runs of equal keys. Names give the type of the values and of their totals, and a thread's share if it is not full.
#include <warpkit/device/compact/by_key.cuh>

using namespace warpkit;
using namespace warpkit::detail;

// These bounds allow 48 registers. With fewer, the fetched keys spill.
WARPKIT_KERNEL(run_lengths, RunArguments, (640, COMPACT_RESIDENT_THREADS / 640), encode_runs<COMPACT_FULL_SHARE>)
WARPKIT_KERNEL(run_lengths_half, RunArguments, (COMPACT_MAX_THREADS, 2), encode_runs<COMPACT_FULL_SHARE / 2>)

WARPKIT_KERNEL(by_key_sum_u32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<PlainSum<u32>>)
WARPKIT_KERNEL(by_key_sum_f32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<PlainSum<f32>>)
WARPKIT_KERNEL(by_key_sum_quarter_u32, RunArguments, (COMPACT_MAX_THREADS, 2),
               combine_by_key<PlainSum<u32>, COMPACT_FULL_SHARE / 4>)
WARPKIT_KERNEL(by_key_sum_quarter_f32, RunArguments, (COMPACT_MAX_THREADS, 2),
               combine_by_key<PlainSum<f32>, COMPACT_FULL_SHARE / 4>)

WARPKIT_KERNEL(by_key_u8_u32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(by_key_u8_u64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(by_key_u16_u32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(by_key_u32_u32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(by_key_u32_u64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(by_key_u64_u64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(by_key_f16_f32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(by_key_bf16_f32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(by_key_f32_f32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(by_key_f64_f64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(by_key_greatest_u8, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Greatest<u8>>)
WARPKIT_KERNEL(by_key_greatest_u16, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Greatest<u16>>)
WARPKIT_KERNEL(by_key_greatest_u32, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Greatest<u32>>)
WARPKIT_KERNEL(by_key_greatest_u64, RunArguments, (COMPACT_MAX_THREADS, 2), combine_by_key<Greatest<u64>>)
