// Programmatic dependent launch (PDL), from sm_90 on: a kernel may start while the one ahead of it in the stream still
// runs, which hides its launch latency. The host opts in for each launch, and both calls do nothing otherwise.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

// Waits until the kernel ahead has ended and its writes can be seen. A kernel that is launched with PDL must call this
// before it touches global memory.
WARPKIT_FN void pdl_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel start, once every block of this one has called it or ended.
WARPKIT_FN void pdl_launch_dependents() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace warpkit::detail
