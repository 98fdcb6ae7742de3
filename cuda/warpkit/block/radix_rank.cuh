// Where each item of a tile goes when the tile is ordered by an 8-bit digit.
#pragma once
#include <warpkit/block/scan.cuh>

namespace warpkit::detail {

constexpr u32 DIGIT_BITS = 8;
constexpr u32 DIGITS = 1 << DIGIT_BITS;

// Deals up to THREADS * ITEMS items to a block. Each warp has a stretch of them, which it takes 32 at a time, so
// accesses coalesce and a short tile still keeps every warp busy.
template <u32 THREADS, u32 ITEMS>
struct Stripes {
  u32 count, rounds, first;

  WARPKIT_FN explicit Stripes(u32 count)
      : count(count), rounds(div_ceil(count, THREADS)), first(warp_index() * rounds * WARP_SIZE + lane_index()) {}

  WARPKIT_FN u32 position(u32 i) const { return first + i * WARP_SIZE; }

  // Calls f(i) for each item that this thread has.
  template <class F>
  WARPKIT_FN void each(F f) const {
    const u32 mine = first < count ? min(div_ceil(count - first, WARP_SIZE), rounds) : 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (i < mine) f(i);
    }
  }
};

template <u32 THREADS>
union RadixRankStorage {
  u32 counts[DIGITS];
  u16 warp_counts[THREADS / WARP_SIZE][DIGITS];
};

// The items of one digit in the ordered tile. Thread d < DIGITS learns those of digit d.
struct DigitRun {
  u32 start, count;
};

// The lanes, of `among`, that have this lane's digit.
WARPKIT_FN u32 lanes_with_digit(u32 digit, u32 among) {
#pragma unroll
  for (u32 bit = 0; bit < DIGIT_BITS; bit++) {
    const bool set = digit >> bit & 1;
    const u32 voters = __ballot_sync(ALL_LANES, set);
    among &= set ? voters : ~voters;
  }
  return among;
}

// Turns each item's digit into its rank. Items with equal digits keep their order if the ranking is `stable`.
// Otherwise it may use atomics, which are quicker unless lanes share digits.
template <u32 THREADS, u32 ITEMS>
WARPKIT_FN DigitRun radix_rank(Array<u32, ITEMS>& digits, Stripes<THREADS, ITEMS> tile, bool stable,
                               RadixRankStorage<THREADS>& storage, BlockStorage<u32, THREADS>& scan) {
  constexpr u32 WARPS = THREADS / WARP_SIZE;
  static_assert(THREADS >= DIGITS && sizeof(storage) == THREADS * sizeof(uint4));
  reinterpret_cast<uint4*>(&storage)[threadIdx.x] = {};
  const bool crowded = __popc(__ballot_sync(ALL_LANES, digits[0] == shuffle_xor(digits[0], 1))) > 8;
  stable = __syncthreads_or(stable || crowded);

  // Count, and note above each digit how many came before the item.
  u16* warp_counts = storage.warp_counts[warp_index()];
  if (stable) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      if (i >= tile.rounds) break;
      const u32 digit = digits[i] % DIGITS;
      const u32 peers = lanes_with_digit(digit, __ballot_sync(ALL_LANES, tile.position(i) < tile.count));
      const u32 before = warp_counts[digit] + __popc(peers & lanes_before());
      __syncwarp();
      if (peers >> lane_index() == 1) warp_counts[digit] = before + 1;
      __syncwarp();
      digits[i] = before << DIGIT_BITS | digit;
    }
  } else {
    tile.each([&](u32 i) { digits[i] |= atomicAdd(storage.counts + digits[i], 1) << DIGIT_BITS; });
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
  tile.each([&](u32 i) { digits[i] = starts[digits[i] % DIGITS * step] + (digits[i] >> DIGIT_BITS); });
  return {start, count};
}

}  // namespace warpkit::detail
