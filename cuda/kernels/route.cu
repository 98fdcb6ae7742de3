// Expert routing.
#include <warpkit/device/moe/route.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(route_f16, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<f16, false>)
WARPKIT_KERNEL(route_bf16, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<bf16, false>)
WARPKIT_KERNEL(route_f32, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<f32, false>)
WARPKIT_KERNEL(route_wide_f16, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<f16, true>)
WARPKIT_KERNEL(route_wide_bf16, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<bf16, true>)
WARPKIT_KERNEL(route_wide_f32, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<f32, true>)
