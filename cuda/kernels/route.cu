// Expert routing, alone and with the alignment of its routes. A name ends in the number of experts that a lane has.
#include <warpkit/device/moe/route_and_align.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(route_4, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<4>)
WARPKIT_KERNEL(route_8, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<8>)
WARPKIT_KERNEL(route_16, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<16>)
WARPKIT_KERNEL(route_32, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<32>)
WARPKIT_KERNEL(route_any, RouteArguments, (ROUTE_WARPS * WARP_SIZE), route<DYNAMIC>)
WARPKIT_KERNEL(route_and_align_4, RouteAndAlignArguments, (ALIGN_THREADS, 1), route_and_align<4>)
WARPKIT_KERNEL(route_and_align_8, RouteAndAlignArguments, (ALIGN_THREADS, 1), route_and_align<8>)
WARPKIT_KERNEL(route_and_align_16, RouteAndAlignArguments, (ALIGN_THREADS, 1), route_and_align<16>)
WARPKIT_KERNEL(route_and_align_32, RouteAndAlignArguments, (ALIGN_THREADS, 1), route_and_align<32>)
