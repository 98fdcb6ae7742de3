#define SGL_TOPK_MODE 0
#include "sglang.cuh"
