#define SGL_TOPK_MODE 1
#include "sglang.cuh"
