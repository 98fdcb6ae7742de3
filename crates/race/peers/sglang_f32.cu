#include "sglang.cuh"
