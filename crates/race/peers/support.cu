// Inputs, comparisons and floors.
#include "problem.cuh"

constexpr int BLOCKS = 2048, THREADS = 256;

#define FOR_EACH_INDEX(i, n) for (i64 i = blockIdx.x * THREADS + threadIdx.x; i < n; i += BLOCKS * THREADS)

// In the order of `Values` in src/case.rs.
enum Values {
  UNIFORM,
  NORMAL,
  ZIPF,
  FEW,
  EQUAL,
  ASCENDING,
  DESCENDING,
  LOW_ENTROPY,
  TIMESTAMPS,
  MASKED,
  BELOW,
  RUNS,
  PERCENT
};

__device__ u64 mix(u64 x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

template <class T>
__device__ T value(Values values, i64 i, i64 length, i64 parameter) {
  const u64 random = mix(i);
  const f32 unit = ((random >> 40) + 1) / 16777217.f;
  const f32 normal = 3 * sqrtf(-2 * logf(unit)) * cospif((random & 0xffffff) / 8388608.f);
  switch (values) {
    case UNIFORM:
      return T(random);
    case NORMAL:
      return T(sizeof(T) == 8 ? normal * (1 + f64(mix(random)) * 0x1p-86) : normal);
    case ZIPF:
      return T(u64(exp2(28 * f64(random >> 11) * 0x1p-53)));  // Exponent 1, over 2^28 values.
    case FEW:
      return T(mix(random % 16));
    case EQUAL:
      return T(1);
    case ASCENDING:
      return T(i % length);
    case DESCENDING:
      return T(length - 1 - i % length);
    case LOW_ENTROPY:
      return T(random & mix(random) & mix(mix(random)));
    case TIMESTAMPS:
      return T(u64(0x17f0e5a2) << 32 | u32(random));
    case MASKED:
      return T(mix(random) % 1000 == 0 ? normal : -INFINITY);
    case BELOW:
      return T(random % parameter);
    case RUNS:
      return T(i / parameter);
    default:
      return T(int(random % 100 < parameter));
  }
}

template <class T>
__global__ void fill_kernel(Problem p, T* items) {
  FOR_EACH_INDEX(i, p.rows * p.length) items[i] = value<T>(Values(p.variant), i, p.length, p.parameter);
}

template <class T>
cudaError_t fill(Problem& p) {
  fill_kernel<<<BLOCKS, THREADS, 0, p.stream>>>(p, p.at<T>(0));
  return cudaGetLastError();
}

__global__ void mismatches_kernel(const u8* a, const u8* b, i64 bytes, u32* found) {
  FOR_EACH_INDEX(i, bytes) if (a[i] != b[i])* found = 1;
}

cudaError_t mismatches(Problem& p) {
  mismatches_kernel<<<BLOCKS, THREADS, 0, p.stream>>>(p.at<u8>(0), p.at<u8>(1), p.length, p.at<u32>(2));
  return cudaGetLastError();
}

// Reads `reads` vectors and writes `writes`, the fewer of the two spread evenly among the blocks of the other.
template <int ITEMS>
__global__ void traffic_kernel(const uint4* in, i64 reads, uint4* out, i64 writes) {
  uint4 sum = {};
  const i64 share_in = (reads + gridDim.x - 1) / gridDim.x, share_out = (writes + gridDim.x - 1) / gridDim.x;
#pragma unroll
  for (int j = 0, i = threadIdx.x; j < ITEMS; j++, i += THREADS) {
    const uint4 v = i < share_in && blockIdx.x * share_in + i < reads ? in[blockIdx.x * share_in + i] : uint4{};
    sum.x += v.x, sum.y += v.y, sum.z += v.z, sum.w += v.w;
  }
  for (int i = threadIdx.x; i < share_out && blockIdx.x * share_out + i < writes; i += THREADS)
    out[blockIdx.x * share_out + i] = sum;
  if ((sum.x ^ sum.y ^ sum.z ^ sum.w) == 0x12345678) *out = sum;  // Keeps the loads alive.
}

// Reads `length` bytes of buffer 0 and writes `parameter` bytes of buffer 1.
cudaError_t traffic(Problem& p) {
  const i64 reads = p.length / 16, writes = p.parameter / 16, most = max(max(reads, writes), i64(1));
  const auto launch = [&](auto kernel, int items) {
    kernel<<<(most + items * THREADS - 1) / (items * THREADS), THREADS, 0, p.stream>>>(p.at<uint4>(0), reads,
                                                                                       p.at<uint4>(1), writes);
  };
  p.variant ? launch(traffic_kernel<8>, 8) : launch(traffic_kernel<2>, 2);
  return cudaGetLastError();
}

PEER(fill_u8, fill<u8>)
PEER(fill_u32, fill<u32>)
PEER(fill_u64, fill<u64>)
PEER(fill_i32, fill<i32>)
PEER(fill_f16, fill<f16>)
PEER(fill_bf16, fill<bf16>)
PEER(fill_f32, fill<f32>)
PEER(fill_f64, fill<f64>)
PEER(find_mismatches, mismatches)
PEER(move_bytes, traffic)
