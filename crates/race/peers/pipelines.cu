// The plain kernels that a user would write by hand for a step of a pipeline. Their atomics make floats unrepeatable.
#include <cub/device/device_scan.cuh>

#include "problem.cuh"

constexpr int THREADS = 256, BLOCKS = 1056;

#define FOR_EACH_INDEX(i, n) for (i64 i = blockIdx.x * i64(THREADS) + threadIdx.x; i < n; i += gridDim.x * THREADS)

inline int blocks_for(i64 threads) { return (threads + THREADS - 1) / THREADS; }

// Along a middle axis. Buffers: items, results. The sizes are [rows][length][parameter].

// `parts` threads take turns at the items of each line.
__global__ void axis_sum_kernel(Problem p, const f32* __restrict__ items, f32* __restrict__ sums, i64 parts) {
  const i64 inner = p.parameter, thread = blockIdx.x * i64(THREADS) + threadIdx.x;
  const i64 slab = thread / (parts * inner), first = thread % (parts * inner);
  if (slab >= p.rows) return;
  f32 sum = 0;
#pragma unroll 8
  for (i64 at = first; at < p.length * inner; at += parts * inner) sum += items[slab * p.length * inner + at];
  f32* const result = sums + slab * inner + first % inner;
  parts == 1 ? * result = sum : atomicAdd(result, sum);
}

// The variant is the fewest threads to use.
cudaError_t axis_sum(Problem& p) {
  const i64 lines = p.rows * p.parameter, parts = (p.variant + lines - 1) / lines;
  if (parts > 1) cudaMemsetAsync(p.at<f32>(1), 0, lines * sizeof(f32), p.stream);
  axis_sum_kernel<<<blocks_for(lines * parts), THREADS, 0, p.stream>>>(p, p.at<f32>(0), p.at<f32>(1), parts);
  return cudaGetLastError();
}

// A thread for each line, as in PyTorch's `cumsum`.
__global__ void axis_scan_kernel(Problem p, const f32* __restrict__ items, f32* __restrict__ sums) {
  const i64 inner = p.parameter, line = blockIdx.x * i64(THREADS) + threadIdx.x;
  if (line >= p.rows * inner) return;
  f32 sum = 0;
#pragma unroll 8
  for (i64 row = 0, at = line / inner * p.length * inner + line % inner; row < p.length; row++, at += inner)
    sums[at] = sum += items[at];
}

cudaError_t axis_scan(Problem& p) {
  axis_scan_kernel<<<blocks_for(p.rows * p.parameter), THREADS, 0, p.stream>>>(p, p.at<f32>(0), p.at<f32>(1));
  return cudaGetLastError();
}

// Scatter-add. Buffers: `rows` rows of `length` items, their indices, and a row for each of `parameter` groups.

template <bool IN_SHARED>
__global__ void scatter_add_kernel(const f32* __restrict__ items, const u32* __restrict__ indices, f32* results,
                                   u32 count, u32 columns, u32 cells) {
  extern __shared__ f32 totals[];
  if (IN_SHARED) {
    for (u32 i = threadIdx.x; i < cells; i += THREADS) totals[i] = 0;
    __syncthreads();
  }
#pragma unroll 4
  for (u32 i = blockIdx.x * THREADS + threadIdx.x; i < count; i += BLOCKS * THREADS)
    atomicAdd((IN_SHARED ? totals : results) + indices[i / columns] * columns + i % columns, items[i]);
  if (IN_SHARED) {
    __syncthreads();
    for (u32 i = threadIdx.x; i < cells; i += THREADS) atomicAdd(results + i, totals[i]);
  }
}

// Each block adds in shared memory first, if the results fit there.
cudaError_t scatter_add(Problem& p) {
  const u32 cells = p.parameter * p.length, bytes = cells * sizeof(f32);
  const bool fits = bytes <= 48 << 10;
  cudaMemsetAsync(p.at<f32>(2), 0, bytes, p.stream);
  (fits ? scatter_add_kernel<true> : scatter_add_kernel<false>)<<<BLOCKS, THREADS, fits ? bytes : 0, p.stream>>>(
      p.at<f32>(0), p.at<u32>(1), p.at<f32>(2), p.rows * p.length, p.length, cells);
  return cudaGetLastError();
}

// Expand. Buffers: `length` counts, and the owners and ranks of `parameter` outputs.

// Each output searches for its owner.
__global__ void expand_kernel(const u32* __restrict__ starts, u32 count, u32* owners, u32* ranks, u32 outputs) {
  const u32 output = blockIdx.x * THREADS + threadIdx.x;
  if (output >= outputs) return;
  u32 owner = 0;
  for (u32 left = count; left > 1; left -= left / 2) owner += starts[owner + left / 2] <= output ? left / 2 : 0;
  owners[output] = owner, ranks[output] = output - starts[owner];
}

cudaError_t expand(Problem& p) {
  size_t half = p.scratch_bytes / 2;
  u32* const starts = reinterpret_cast<u32*>(p.scratch + half);
  cub::DeviceScan::ExclusiveSum(p.scratch, half, p.at<u32>(0), starts, int(p.length), p.stream);
  expand_kernel<<<blocks_for(p.parameter), THREADS, 0, p.stream>>>(starts, p.length, p.at<u32>(1), p.at<u32>(2),
                                                                   p.parameter);
  return cudaGetLastError();
}

// TPC-H's query 1, on `length` lines that shipped by the day `parameter`. Buffers: the columns of quantities, prices,
// discounts and taxes, end to end; those of flags and statuses; the dates; and the sums.

constexpr int Q1_GROUPS = 6, Q1_SUMS = 6, Q1_CELLS = Q1_GROUPS * Q1_SUMS;

// Each thread has all the sums, in shared memory. In registers they leave room for too few threads.
__global__ __launch_bounds__(THREADS) void q1_kernel(Problem p, const u64* __restrict__ numbers,
                                                     const u8* __restrict__ codes, const i32* __restrict__ dates,
                                                     unsigned long long* results) {
  extern __shared__ u64 sums[][THREADS];
  for (int cell = 0; cell < Q1_CELLS; cell++) sums[cell][threadIdx.x] = 0;
  const i64 n = p.length;
#pragma unroll 4
  FOR_EACH_INDEX(i, n) {
    const u64 quantity = numbers[i], price = numbers[n + i], discount = numbers[2 * n + i], tax = numbers[3 * n + i];
    const int group = codes[i] * 2 + codes[n + i];
    const u64 discounted = price * (100 - discount), is_kept = dates[i] <= p.parameter;
    const u64 terms[] = {quantity, price, discounted, discounted * (100 + tax), discount, 1};
    for (int j = 0; j < Q1_SUMS; j++) sums[group * Q1_SUMS + j][threadIdx.x] += terms[j] & -is_kept;
  }
  __syncthreads();
  for (int cell = threadIdx.x / 32; cell < Q1_CELLS; cell += THREADS / 32) {
    u64 sum = 0;
    for (int thread = threadIdx.x % 32; thread < THREADS; thread += 32) sum += sums[cell][thread];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(results + cell, sum);
  }
}

cudaError_t q1(Problem& p) {
  constexpr int BYTES = Q1_CELLS * THREADS * sizeof(u64);
  int each, multiprocessors;
  cudaFuncSetAttribute(q1_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, q1_kernel, THREADS, BYTES);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaMemsetAsync(p.at<u64>(3), 0, Q1_CELLS * sizeof(u64), p.stream);
  q1_kernel<<<each * multiprocessors, THREADS, BYTES, p.stream>>>(p, p.at<u64>(0), p.at<u8>(1), p.at<i32>(2),
                                                                  p.at<unsigned long long>(3));
  return cudaGetLastError();
}

PEER(axis_sum_f32, axis_sum)
PEER(axis_scan_f32, axis_scan)
PEER(scatter_add_f32, scatter_add)
PEER(expand_u32, expand)
PEER(tpch_q1, q1)
