// The real header, compiled for the host, with arrays for a debugger to show.
#include <string.h>
#define __device__
#define __forceinline__ inline
#define __clz __builtin_clz
#define __clzll __builtin_clzll
#include <warpkit/core/types.cuh>

using Pair = const warpkit::Array<float, 2>;

warpkit::Array<int, 3> flat = {{1, 2, 3}};
warpkit::Array<warpkit::Array<int, 2>, 2> nested = {{{{4, 5}}, {{6, 7}}}};
extern Pair aliased;
Pair aliased = {{0.5f, 1.5f}};

int main() { return 0; }
