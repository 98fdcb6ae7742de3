// Runs of equal keys. Names give the type of the values and of their totals, and a thread's share if it is not full.
#include <warpkit/device/columns/runs.cuh>

using namespace warpkit;
using namespace warpkit::detail;

// These bounds allow 48 registers. With fewer, the fetched keys spill.
WARPKIT_KERNEL(run_lengths, RunArguments, (640, MARKS_RESIDENT_THREADS / 640), encode_runs<MARKS_FULL_SHARE>)
WARPKIT_KERNEL(run_lengths_half, RunArguments, (MARKS_MAX_THREADS, 2), encode_runs<MARKS_FULL_SHARE / 2>)

WARPKIT_KERNEL(by_key_sum_u32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<PlainSum<u32>>)
WARPKIT_KERNEL(by_key_sum_f32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<PlainSum<f32>>)
WARPKIT_KERNEL(by_key_sum_u32_quarter, RunArguments, (MARKS_MAX_THREADS, 2),
               fold_runs<PlainSum<u32>, MARKS_FULL_SHARE / 4>)
WARPKIT_KERNEL(by_key_sum_f32_quarter, RunArguments, (MARKS_MAX_THREADS, 2),
               fold_runs<PlainSum<f32>, MARKS_FULL_SHARE / 4>)

WARPKIT_KERNEL(by_key_u8_u32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(by_key_u8_u64, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u8, u64>>)
WARPKIT_KERNEL(by_key_u16_u32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(by_key_u32_u32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(by_key_u32_u64, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u32, u64>>)
WARPKIT_KERNEL(by_key_u64_u64, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(by_key_f16_f32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(by_key_bf16_f32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(by_key_f32_f32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(by_key_f64_f64, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(by_key_greatest_u8, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Greatest<u8>>)
WARPKIT_KERNEL(by_key_greatest_u16, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Greatest<u16>>)
WARPKIT_KERNEL(by_key_greatest_u32, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Greatest<u32>>)
WARPKIT_KERNEL(by_key_greatest_u64, RunArguments, (MARKS_MAX_THREADS, 2), fold_runs<Greatest<u64>>)
