// For a function whose inlined copies would make a kernel too slow to compile.
#pragma once

#define WARPKIT_CALLED_FN __device__ __noinline__
