// Top-k and the k-th value of rows that fit in registers.
#include <warpkit/device/top_k/bucket_select.cuh>

using namespace warpkit;
using namespace warpkit::detail;

constexpr u32 THREADS = BUCKET_SELECT_THREADS, ITEMS = BUCKET_SELECT_ITEMS;

WARPKIT_KERNEL(bucket_select_bf16, BucketSelectArguments, (THREADS), bucket_select<bf16, ITEMS>)
WARPKIT_KERNEL(bucket_select_f32, BucketSelectArguments, (THREADS), bucket_select<f32, ITEMS>)
WARPKIT_KERNEL(bucket_select_u8, BucketSelectArguments, (THREADS), bucket_select<u8, ITEMS>)
WARPKIT_KERNEL(bucket_select_u16, BucketSelectArguments, (THREADS), bucket_select<u16, ITEMS>)
WARPKIT_KERNEL(bucket_select_u32, BucketSelectArguments, (THREADS), bucket_select<u32, ITEMS>)
WARPKIT_KERNEL(bucket_select_u64, BucketSelectArguments, (THREADS), bucket_select<u64, ITEMS>)

WARPKIT_KERNEL(bucket_select_double_bf16, BucketSelectArguments, (THREADS), bucket_select<bf16, 2 * ITEMS>)
WARPKIT_KERNEL(bucket_select_double_f32, BucketSelectArguments, (THREADS), bucket_select<f32, 2 * ITEMS>)
