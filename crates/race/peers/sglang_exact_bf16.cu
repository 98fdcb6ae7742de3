#define SGL_TOPK_MODE 1
#define SGL_TOPK_SCORE_BF16
#include "sglang.cuh"
