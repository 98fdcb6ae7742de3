// How the race calls a peer. Its twin is in src/peers.rs.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = __half;
using bf16 = __nv_bfloat16;
using f32 = float;
using f64 = double;

struct Problem {
  cudaStream_t stream;
  char* scratch;  // Zeros at the start of each case, for its first MiB.
  size_t scratch_bytes;
  void* buffers[6];
  i64 rows, length, parameter, variant;

  template <class T>
  T* at(int i) const {
    return static_cast<T*>(buffers[i]);
  }
};

// Exports `function(problem)`, which queues its work and returns a cudaError_t.
#define PEER(name, ...) \
  extern "C" __attribute__((visibility("default"))) int name(Problem* problem) { return __VA_ARGS__(*problem); }
