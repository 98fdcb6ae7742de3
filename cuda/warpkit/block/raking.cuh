// Block reductions and scans that leave all the shuffling to one warp. They take more shared memory and a second
// barrier, and are the quicker ones in a kernel that does little else. Passing a RakingStorage selects them.
#pragma once
#include <warpkit/core/vector.cuh>
#include <warpkit/warp/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit {

// A barrier must come between two uses.
template <class T, u32 THREADS>
struct RakingStorage {
  static_assert(THREADS != DYNAMIC && THREADS % WARP_SIZE == 0, "a known number of whole warps");
  // A lane of the raking warp takes a row. Rows of several vectors are padded, so that lanes read different banks.
  static constexpr u32 ROW = THREADS / WARP_SIZE;
  static constexpr u32 STRIDE = ROW + (ROW * sizeof(T) % 32 == 0 && 16 % sizeof(T) == 0 ? 16 / sizeof(T) : 0);

  alignas(alignof(T) > 16 ? alignof(T) : 16) detail::Uninitialized<T, WARP_SIZE * STRIDE> values;
  detail::Uninitialized<T> total;

  WARPKIT_FN T& mine() { return values[detail::thread_rank() / ROW * STRIDE + detail::thread_rank() % ROW]; }

  // Shares `value`, and has each lane of the first warp call `work(row, its address)`.
  template <class Work>
  WARPKIT_FN void rake(T value, Work work) {
    mine() = value;
    __syncthreads();
    if (detail::thread_rank() < WARP_SIZE) {
      T* row = &values[detail::thread_rank() * STRIDE];
      work(detail::load_aligned<ROW>(row), row);
    }
    __syncthreads();
  }
};

template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_reduce(T value, Op op, RakingStorage<T, THREADS>& storage) {
  storage.rake(value, [&](auto row, T*) {
    const T total = warp_reduce(thread_reduce(row, op), op);
    if (detail::thread_rank() == 0) storage.total[0] = total;
  });
  return storage.total[0];
}

template <u32 THREADS, class T, class Op>
WARPKIT_FN T block_inclusive_scan(T value, Op op, RakingStorage<T, THREADS>& storage) {
  constexpr u32 ROW = RakingStorage<T, THREADS>::ROW;
  storage.rake(value, [&](auto row, T* to) {
    thread_inclusive_scan(row, op);
    const T through = warp_inclusive_scan(row[ROW - 1], op);
    // Integers can be subtracted exactly, which is quicker than a shuffle.
    if constexpr (detail::is_integer<T> && detail::is_same<Op, Sum>) {
      const T before = through - row[ROW - 1];
#pragma unroll
      for (u32 i = 0; i < ROW; i++) row[i] += before;
    } else {
      const T before = shuffle_up(through, 1);
#pragma unroll
      for (u32 i = 0; i < ROW; i++) {
        if (detail::thread_rank() > 0) row[i] = op(before, row[i]);
      }
    }
    detail::store_aligned(to, row);
  });
  return storage.mine();
}

template <u32 THREADS, class T, class Op>
WARPKIT_FN Prefix<T> block_exclusive_scan(T value, Op op, T initial, RakingStorage<T, THREADS>& storage) {
  storage.rake(value, [&](auto row, T* to) {
    const Prefix<T> prefix = warp_exclusive_scan(thread_reduce(row, op), op, initial);
    thread_exclusive_scan(row, op, prefix.before);
    detail::store_aligned(to, row);
    if (detail::thread_rank() == 0) storage.total[0] = prefix.total;
  });
  return {storage.mine(), storage.total[0]};
}

}  // namespace warpkit
