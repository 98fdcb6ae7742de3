// Kernels that reduce, scan, move, sort and select with the public headers, as a user would. harness.cu comes first.
#include <warpkit/block/exchange.cuh>
#include <warpkit/block/merge_sort.cuh>
#include <warpkit/block/raking.cuh>
#include <warpkit/block/scan.cuh>
#include <warpkit/block/top_k.cuh>
#include <warpkit/block/transfer.cuh>
#include <warpkit/core/barrier.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/scan/scan.cuh>

template <u32 SIZE>
__device__ void block_reduce_and_scans(const Matrix* in, Matrix* out, u32 count) {
  __shared__ BlockStorage<Matrix, SIZE> storage;
  Rows<Matrix> rows{out};
  const Matrix mine = in[rank()], padded = rank() < count ? mine : Matrix{};
  rows.put(block_reduce<SIZE>(mine, Times{}, storage));
  rows.put(block_inclusive_scan<SIZE>(mine, Times{}, storage));
  rows.put(block_exclusive_scan<SIZE>(mine, Times{}, in[TILE], storage));
  rows.put(block_reduce_first<SIZE>(padded, Times{}, count, storage));
  rows.put(block_inclusive_scan_first<SIZE>(padded, Times{}, count, storage));
  rows.put(block_exclusive_scan_first<SIZE>(padded, Times{}, in[TILE], count, storage));
  auto inclusive = block_load_blocked<N>(in), exclusive = inclusive;
  rows.put(block_reduce<SIZE>(inclusive, Times{}, storage));
  rows.put(block_inclusive_scan<SIZE>(inclusive, Times{}, storage));
  rows.put(block_exclusive_scan<SIZE>(exclusive, Times{}, in[TILE], storage));
  rows.put(inclusive), rows.put(exclusive);
}

KERNEL(block_matrices, Matrix) { block_reduce_and_scans<THREADS>(in, out, count); }

KERNEL(block_numbers, i32) {
  __shared__ BlockStorage<i32, THREADS> storage;
  __shared__ BlockStorage<f32, THREADS> floats;
  Rows<i32> rows{out};
  const i32 mine = in[rank()];
  rows.put(block_reduce<THREADS>(mine, Min{}, storage));
  rows.put(block_reduce<THREADS>(mine, Sum{}, storage));
  rows.put(block_reduce<THREADS>(mine, Xor{}, storage));
  rows.put(block_exclusive_sum<THREADS>(mine, storage));
  rows.put(isnan(block_reduce<THREADS>(rank() == count ? __int_as_float(-1) : mine, Min{}, floats)));
}

#if BLOCK_SIZE % 32 == 0
KERNEL(warp_counts, u32) { out[rank()] = warp_inclusive_scan(1u, Sum{}); }
#endif

// Three bytes, aligned to one.
struct Pixel {
  u8 channels[3];
};

KERNEL(block_moves, Pixel) {
  __shared__ ExchangeStorage<Pixel, THREADS, N> storage;
  Rows<Pixel> rows{out};
  block_prefetch(in, count);
  auto items = block_load_striped<THREADS, N>(in, count, Pixel{9, 9, 9});
  block_striped_to_blocked(items, storage);
  rows.put(items);
  block_blocked_to_striped(items, storage);
  block_store_striped<THREADS>(rows.row(), items, count);
  __syncthreads();
  items = block_load_blocked<N>(in, count, Pixel{9, 9, 9});
  const u32 last = TILE - 1 - rank() * N;
  block_scatter_to_striped(items, {last, last - 1, last - 2, last - 3}, storage);
  block_store_striped<THREADS>(rows.row(), items);
}

// Items with the same top bits tie.
struct ByTopBits {
  __device__ bool operator()(u32 a, u32 b) const { return a >> 27 < b >> 27; }
};

KERNEL(block_order, u32) {
  __shared__ ExchangeStorage<u32, THREADS, N> storage;
  auto items = block_load_blocked<N>(in, count);
  block_sort(items, count, storage, ByTopBits{});
  block_store_blocked(out, items, count);
#if BLOCK_SIZE % 32 == 0
  __shared__ TopKStorage<u32, THREADS> best;
  out[TILE + rank()] = block_top_k(block_load_blocked<N>(in, count), count, 20, best, ByTopBits{}).index;
#endif
}

#if BLOCK_SIZE % 32 == 0
KERNEL(dynamic_matrices, Matrix) { block_reduce_and_scans<DYNAMIC>(in, out, count); }

KERNEL(raking_matrices, Matrix) {
  __shared__ RakingStorage<Matrix, THREADS> storage;
  Rows<Matrix> rows{out};
  rows.put(block_reduce(in[rank()], Times{}, storage));
  rows.put(block_inclusive_scan(in[rank()], Times{}, storage));
  rows.put(block_exclusive_scan(in[rank()], Times{}, in[TILE], storage));
}

KERNEL(raking_sums, u32) {
  __shared__ RakingStorage<u32, THREADS> storage;
  Rows<u32>{out}.put(block_inclusive_scan(in[rank()], Sum{}, storage));
}
#endif

#if BLOCK_SIZE == 32
// `count` is the lanes in a group, and one more than the lanes in a partial warp.
KERNEL(warp_matrices, Matrix) {
  Rows<Matrix> rows{out};
  const Matrix mine = in[rank()], padded = rank() < count - 1 ? mine : Matrix{};
  rows.put(warp_reduce(mine, Times{}, count));
  rows.put(warp_inclusive_scan(mine, Times{}, count));
  rows.put(warp_exclusive_scan(mine, Times{}, in[TILE], count));
  rows.put(warp_reduce_first(padded, Times{}, count - 1));
  rows.put(warp_inclusive_scan_first(padded, Times{}, count - 1));
}

// The same results as `block_order`, by way of every layout.
KERNEL(warp_order, u32) {
  __shared__ ExchangeStorage<u32, WARP_SIZE, N> storage;
  auto items = warp_load_striped<N>(in, count);
  warp_striped_to_blocked(items, storage);
  __syncwarp();
  warp_sort(items, count, storage, ByTopBits{});
  __syncwarp();
  warp_blocked_to_striped(items, storage);
  __syncwarp();
  warp_scatter_to_striped(items, {rank(), rank() + 32, rank() + 64, rank() + 96}, storage);
  warp_store_striped(out, items, count);
  out[TILE + rank()] = warp_top_k(warp_load_blocked<N>(in, count), count, 20, ByTopBits{}).index;
}

// And by a sort in shared memory.
KERNEL(warp_order_in_shared, u32) {
  __shared__ u32 tile[TILE];
  const auto items = warp_load_blocked<N>(in, count);
  warp_store_blocked(tile, items, count);
  __syncwarp();
  warp_merge_sort<N>(tile, count, ByTopBits{});
  warp_store_blocked(out, warp_load_blocked<N>(tile, count), count);
  out[TILE + rank()] = warp_top_k(items, count, 20, ByTopBits{}).index;
}
#endif

#if BLOCK_SIZE == 96
// A cooperative launch. The results are counters and what was seen through them.
KERNEL(atomics, u64) {
  __shared__ i32 least;
  const NamedBarrier all{1, THREADS};
  if (rank() == 0) Atomic<i32, Scope::BLOCK>(&least).store(0);
  all.sync();
  Atomic<i32, Scope::BLOCK>(&least).fetch_min(-i32(rank()));
  const Atomic<u64> arrivals(out);
  for (u32 round = 1; round <= count; round++) {
    arrivals.fetch_add(1);
    grid_sync(reinterpret_cast<u32*>(out + 6));
    if (arrivals.load(MemoryOrder::ACQUIRE) < round * blocks() * THREADS) __trap();
  }
  Atomic<u64, Scope::SYSTEM>(out + 1).fetch_max(-least);
  if (Atomic<u64>(out + 2).compare_exchange(0, 7) == 0) Atomic<u64>(out + 3).fetch_add(1, MemoryOrder::RELEASE);
  if (is_last_block(reinterpret_cast<u32*>(out + 5), blocks())) Atomic<u64>(out + 4).fetch_add(1);
}

// The device algorithms over rows of `count` matrices, a tile to a block: their scans, and after those their totals.
using Monoid = detail::WithIdentity<Matrix, Times>;

__device__ detail::WorkPlan plan_for(u32 rows, u32 count, void* state) {
  detail::WorkPlan plan = {{nullptr, rows, count, count, detail::SHAPE_ROWS}, state};
  plan.slots = 3;
  return plan;
}

KERNEL(device_scan, Matrix) {
  const detail::Load<Matrix> load = {in};
  detail::scan(plan_for(3, count, out + 4 * count), load, Monoid{}, detail::Store<Matrix>{out}, {}, false);
}

KERNEL(device_reduce, Matrix) {
  const auto store = [=](u64 row, Monoid::Total total) { out[row] = total.value; };
  detail::reduce_tiles(plan_for(3, count, out + 4 * count), detail::Load<Matrix>{in}, Monoid{}, store);
}
#endif
