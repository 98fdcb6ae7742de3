// Kernels that use the block's radix sort. harness.cu comes first.
#include <warpkit/block/radix_sort.cuh>

// Writes the sorted keys, and then as many words: where each came from.
template <class K, class Before>
__device__ void sort_pairs(const K* in, K* out, u32 count) {
  __shared__ RadixSortStorage<K, THREADS, N, Array<u16, 3>> storage;
  auto keys = block_load_blocked<N>(in);
  Array<Array<u16, 3>, N> values;
  for (u32 i = 0; i < N; i++) values[i] = {7, 7, u16(rank() * N + i)};
  block_radix_sort_pairs(keys, values, count, storage, Before{});
  block_store_blocked(out, keys);
  for (u32 i = 0; i < N; i++) reinterpret_cast<u32*>(out + TILE)[rank() * N + i] = values[i][2];
}

KERNEL(ascending_f32, f32) { sort_pairs<f32, Less>(in, out, count); }

#if BLOCK_SIZE == 32
KERNEL(ascending_i8, i8) { sort_pairs<i8, Less>(in, out, count); }
KERNEL(ascending_bf16, bf16) { sort_pairs<bf16, Less>(in, out, count); }
KERNEL(descending_f16, f16) { sort_pairs<f16, Greater>(in, out, count); }
KERNEL(descending_u64, u64) { sort_pairs<u64, Greater>(in, out, count); }
KERNEL(descending_f64, f64) { sort_pairs<f64, Greater>(in, out, count); }
#endif

// An odd number of keys for each thread, by bits 5 to 15 and then by none.
KERNEL(some_bits, i32) {
  __shared__ RadixSortStorage<i32, THREADS, 3> storage;
  auto keys = block_load_blocked<3>(in, count);
  block_radix_sort(keys, count, storage, Greater{}, 5, 16);
  __syncthreads();
  block_radix_sort(keys, count, storage, Less{}, 9, 9);
  block_store_blocked(out, keys, count);
}
