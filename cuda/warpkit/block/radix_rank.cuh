// Where each item of a tile goes when the tile is ordered by an 8-bit digit.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/core/branch_free.cuh>

namespace warpkit::detail {

constexpr u32 DIGIT_BITS = 8;
constexpr u32 DIGITS = 1 << DIGIT_BITS;

// Deals up to THREADS * ITEMS items to a block. Each warp has a stretch of them, which it takes 32 at a time.
//
// A branch for each item would cost more than the work, so the last warp with any items fills up with copies of the
// last. They go through every step, but are counted nowhere and end where they began, past the real ones.
template <u32 THREADS, u32 ITEMS>
struct Stripes {
  u32 count, rounds, first;

  // A short tile takes fewer rounds, so that it still keeps every warp busy.
  WARPKIT_FN explicit Stripes(u32 count)
      : count(count),
        rounds(count <= 4 * THREADS    ? 4
               : count <= 8 * THREADS  ? 8
               : count <= 10 * THREADS ? 10
                                       : ITEMS),
        first(warp_index() * rounds * WARP_SIZE + lane_index()) {}

  WARPKIT_FN u32 position(u32 i) const { return first + i * WARP_SIZE; }
  WARPKIT_FN bool has(u32 i) const { return i32(i * WARP_SIZE) < i32(count - first); }

  // Calls f(i) for each of this thread's items and fillers.
  template <class F>
  WARPKIT_FN void each(F f) const {
    if (__shfl_sync(ALL_LANES, first, 0) >= count) return;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if ((i == 4 || i == 8 || i == 10) && i == rounds) return;
      f(i);
    }
  }

  // Item p of the tile is at items[p * stride].
  template <class T>
  WARPKIT_FN Array<T, ITEMS> load(const T* items, u32 stride = 1) const {
    Array<T, ITEMS> mine = {};
    if (__shfl_sync(ALL_LANES, first, 0) + rounds * WARP_SIZE <= count) {
      each([&](u32 i) { mine[i] = (items + first * stride)[i * WARP_SIZE * stride]; });
    } else {
      each([&](u32 i) { mine[i] = items[min(position(i), count - 1) * stride]; });
    }
    return mine;
  }

  template <class T>
  WARPKIT_FN void store(T* items, const Array<T, ITEMS>& mine, u32 stride = 1) const {
    each([&](u32 i) { store_if(has(i), items + first * stride + i * WARP_SIZE * stride, mine[i]); });
  }
};

template <u32 THREADS>
union RadixRankStorage {
  u32 counts[DIGITS + WARP_SIZE];  // The last are for fillers.
  u16 warp_counts[THREADS / WARP_SIZE][DIGITS];
};

// Turns each item's digit into its rank. Items with equal digits keep their order if the ranking is `stable`.
// Otherwise it may use atomics, which are quicker unless lanes share digits. Thread d < DIGITS gets the
// first rank of digit d.
template <u32 THREADS, u32 ITEMS>
WARPKIT_FN u32 radix_rank(Array<u32, ITEMS>& digits, Stripes<THREADS, ITEMS> tile, bool stable,
                          RadixRankStorage<THREADS>& storage, BlockStorage<u32, THREADS>& scan) {
  constexpr u32 WARPS = THREADS / WARP_SIZE;
  static_assert(THREADS >= DIGITS && sizeof(storage) == THREADS * sizeof(uint4));
  reinterpret_cast<uint4*>(&storage)[threadIdx.x] = {};
  const bool is_like_neighbour = digits[0] == shuffle_xor(digits[0], 1);
  const bool crowded = __popc(__ballot_sync(ALL_LANES, is_like_neighbour && tile.has(0))) > 8;
  stable = __syncthreads_or(stable || crowded);

  // Count, and note above each digit how many came before the item.
  u16* warp_counts = storage.warp_counts[warp_index()];
  if (stable) {
    tile.each([&](u32 i) {
      const u32 peers = lanes_matching<DIGIT_BITS>(digits[i], __ballot_sync(ALL_LANES, tile.has(i)));
      const u32 before = warp_counts[digits[i]] + __popc(peers & lanes_before());
      __syncwarp();
      if (peers >> lane_index() == 1) warp_counts[digits[i]] = before + 1;
      __syncwarp();
      digits[i] += before << 16;
    });
  } else {
    tile.each([&](u32 i) {
      digits[i] += atomicAdd(storage.counts + (tile.has(i) ? digits[i] : DIGITS + lane_index()), 1) << 16;
    });
  }
  __syncthreads();

  // Turn the counts into starts.
  const bool has_digit = threadIdx.x < DIGITS;
  u32 count = has_digit && !stable ? storage.counts[threadIdx.x] : 0;
  if (has_digit && stable) {
#pragma unroll
    for (u32 warp = 0; warp < WARPS; warp++) count += storage.warp_counts[warp][threadIdx.x];
  }
  const u32 start = block_exclusive_sum<THREADS>(count, scan).before;
  if (has_digit && stable) {
#pragma unroll
    for (u32 warp = 0, next = start; warp < WARPS; warp++) {
      const u32 inside = storage.warp_counts[warp][threadIdx.x];
      storage.warp_counts[warp][threadIdx.x] = next;
      next += inside;
    }
  } else if (has_digit) {
    storage.counts[threadIdx.x] = start;
  }
  __syncthreads();

  const u16* starts = stable ? warp_counts : reinterpret_cast<const u16*>(storage.counts);
  const u32 step = stable ? 1 : 2;
  tile.each([&](u32 i) {
    const u32 rank = starts[u16(digits[i]) * step] + (digits[i] >> 16);
    digits[i] = tile.has(i) ? rank : tile.position(i);
  });
  return start;
}

}  // namespace warpkit::detail
