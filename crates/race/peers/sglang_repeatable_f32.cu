#define SGL_TOPK_MODE 2
#include "sglang.cuh"
