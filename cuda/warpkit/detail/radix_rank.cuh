// Block-wide radix ranking: where each item of a tile goes when the tile is ordered by an 8-bit digit.
//
// Each warp counts its digits with shared atomics, a scan turns the counts into starts, and the warps hand out ranks.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/warp_striped.cuh>

namespace warpkit::detail {

constexpr u32 DIGIT_BITS = 8;
constexpr u32 DIGITS = 1 << DIGIT_BITS;

template <u32 THREADS>
struct alignas(16) RadixRankStorage {
  u32 counts[THREADS / WARP_SIZE][DIGITS];
  BlockStorage<u32, THREADS> scan;
};

// The items of one digit, in the ordered tile.
struct DigitRun {
  u32 start, count;
  u32 number;  // Among the runs that have items.
};

// Turns digits into ranks, in two steps. Padding ranks past the real items.
template <u32 THREADS, u32 ITEMS>
class RadixRank {
 public:
  // Counts each warp's digits, and ends in a barrier.
  WARPKIT_FN RadixRank(Array<u32, ITEMS>& digits, WarpStriped<THREADS, ITEMS> tile, RadixRankStorage<THREADS>& storage)
      : digits_(digits), tile_(tile), storage_(storage), counts_(storage.counts[warp_index()]) {
    tile.fill(digits, [](u32) { return DIGITS - 1; });
    for (u32 i = 0; i < DIGITS / 4; i += WARP_SIZE) reinterpret_cast<uint4*>(counts_)[i + lane_index()] = {};
    __syncwarp();
    tile.each([&](u32 i) { atomicAdd(counts_ + digits[i], 1); });
    __syncwarp();
    collisions_ = warp_reduce(counts_[digits[0]], Sum{});
    __syncthreads();
  }

  // Both of the next two.
  WARPKIT_FN DigitRun finish(bool stable) {
    const DigitRun run = find_runs();
    hand_out_ranks(stable);
    return run;
  }

  // Thread d < DIGITS gets the run of digit d, if the block has that many threads. It ends in a barrier.
  WARPKIT_FN DigitRun find_runs() const {
    if constexpr (THREADS >= DIGITS) {
      return turn_counts_into_starts();
    } else {
      turn_several_counts_into_starts();
      return {};
    }
  }

  // Items of different warps keep their order, and so do this warp's if it asks to be `stable`.
  WARPKIT_FN void hand_out_ranks(bool stable) {
    // Atomics are the quickest way to hand out ranks, unless many lanes share a digit.
    const u32 all_alike = WARP_SIZE * tile_.warp_items();
    if (collisions_ == all_alike) {
      const u32 first = counts_[digits_[0]] + lane_index();
      tile_.each([&](u32 i) { digits_[i] = first + i * WARP_SIZE; });
    } else if (stable || !tile_.is_warp_full() || collisions_ > all_alike / 8) {
      tile_.each([&](u32 i) {
        const u32 digit = digits_[i], peers = lanes_matching<DIGIT_BITS>(digit);
        digits_[i] = counts_[digit] + __popc(peers & lanes_before());
        __syncwarp();
        if (peers >> lane_index() == 1) counts_[digit] = digits_[i] + 1;
        __syncwarp();
      });
    } else {
      tile_.each([&](u32 i) { digits_[i] = atomicAdd(counts_ + digits_[i], 1); });
    }
  }

 private:
  static constexpr u32 WARPS = THREADS / WARP_SIZE;
  static_assert(THREADS * ITEMS < 1 << 16);

  Array<u32, ITEMS>& digits_;
  const WarpStriped<THREADS, ITEMS> tile_;
  RadixRankStorage<THREADS>& storage_;
  u32* const counts_;
  u32 collisions_;  // How many of the warp's items share a digit with each lane's first, summed over lanes.

  WARPKIT_FN DigitRun turn_counts_into_starts() const {
    const u32 digit = thread_rank();
    u32 count = digit == DIGITS - 1 ? 0 - tile_.padding() : 0;
    if (digit < DIGITS) {
#pragma unroll
      for (u32 warp = 0; warp < WARPS; warp++) count += storage_.counts[warp][digit];
    }
    // One scan serves both: | digits that have items: 16 | items: 16 |
    const u32 before = block_exclusive_sum<THREADS>(count + (count ? 1 << 16 : 0), storage_.scan).before;
    if (digit < DIGITS) {
#pragma unroll
      for (u32 warp = 0, next = u16(before); warp < WARPS; warp++) {
        const u32 inside = storage_.counts[warp][digit];
        storage_.counts[warp][digit] = next;
        next += inside;
      }
    }
    __syncthreads();
    return {u16(before), count, before >> 16};
  }

  // In a small block, each thread takes several digits in a row.
  WARPKIT_FN void turn_several_counts_into_starts() const {
    constexpr u32 EACH = div_ceil(DIGITS, THREADS);
    const auto for_each_count = [&](auto visit) {
#pragma unroll
      for (u32 i = 0; i < EACH * WARPS; i++) {
        const u32 digit = thread_rank() * EACH + i / WARPS;
        if (digit < DIGITS) visit(storage_.counts[i % WARPS][digit]);
      }
    };
    u32 total = 0;
    for_each_count([&](u32 count) { total += count; });
    u32 next = block_exclusive_sum<THREADS>(total, storage_.scan).before;
    for_each_count([&](u32& count) {
      const u32 inside = count;
      count = next;
      next += inside;
    });
    __syncthreads();
  }
};

}  // namespace warpkit::detail
