// What the test kernels share. BLOCK_SIZE comes from the command line. Each kernel takes items, results and a count,
// and writes its results as rows of a tile's length.
#include <warpkit/block/transfer.cuh>
#include <warpkit/warp/scan.cuh>

using namespace warpkit;

#define KERNEL(name, T) extern "C" __global__ void name(const T* in, T* out, u32 count)

constexpr u32 THREADS = BLOCK_SIZE, N = 4, TILE = THREADS * N;

__device__ u32 rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__device__ u32 blocks() { return gridDim.x * gridDim.y * gridDim.z; }

struct Matrix {
  u32 a, b, c, d;
};

// Not commutative, and it traps on padding: every real matrix has an odd `a`.
struct Times {
  __device__ Matrix operator()(Matrix x, Matrix y) const {
    if (x.a % 2 == 0 || y.a % 2 == 0) __trap();
    return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c, x.c * y.b + x.d * y.d};
  }
};

template <class T>
struct Rows {
  T* next;

  __device__ T* row() { return (next += TILE) - TILE; }

  __device__ void put(T value) {
    row()[rank()] = value;
    __syncthreads();
  }

  __device__ void put(const Array<T, N>& items) {
    block_store_blocked(row(), items);
    __syncthreads();
  }

  __device__ void put(Prefix<T> prefix) { put(prefix.before), put(prefix.total); }
};
