// Stable LSD (least significant digit first) radix sort of one segment, by a cooperative grid, that reads the keys once
// in each pass.
//
// It builds on Adinets and Merrill, "Onesweep: A Faster Least Significant Digit Radix Sort for GPUs". The grid takes a
// pass's tiles in rounds, and for each tile a block does this:
//   1. It counts the digits, and publishes the counts (tile_counts.cuh).
//   2. It ranks the keys (detail/radix_rank.cuh), and reorders them in shared memory.
//   3. By now the earlier tiles' counts are there, and say where each digit's run goes.
//   4. It writes the keys, and then the values, as the MSD sort does (scatter.cuh).
// Step 3 also needs each digit's total. With one round, that is the sum of all the tiles' counts. With more, the grid
// first makes a histogram of every digit, which also finds those that never vary and so need no pass.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/radix_sort/copy_sorted.cuh>
#include <warpkit/device/radix_sort/scatter.cuh>
#include <warpkit/device/radix_sort/tile_counts.cuh>

namespace warpkit::detail {

// The rows of histograms with which `SortLists::lsd_state` begins. One slot of tile counts follows them.
WARPKIT_MIRROR constexpr u32 SORT_MOST_PASSES = 8;

template <class K>
class LsdSort {
 public:
  // Of the first `size` items.
  WARPKIT_FN LsdSort(const SortArguments& a, u32 size)
      : a_(a),
        size_(size),
        blocks_(max(min(div_ceil(size, u32(SORT_GRAIN)), gridDim.x), 1u)),
        rounds_(max(div_ceil(size, blocks_ * a.tile), 1u)),
        counts_(rounds_ > 1 ? static_cast<u32*>(a.lists.targets) : histogram(SORT_MOST_PASSES), blocks_, rounds_ == 1) {
    // The tiles are as even as whole warps' parts allow.
    const u32 even = div_ceil(size, blocks_ * rounds_), part = SortTile<K>(even).warp_items();
    tile_ = div_ceil(even, part) * part;
  }

  // The whole grid calls it.
  WARPKIT_FN void run() {
    u32 digits = (1 << a_.key_digits()) - 1;
    if (rounds_ > 1) digits = make_histograms(digits);

    // Items ping-pong so that they end in the output. Only a sort in place can have an odd pass left over.
    u32 from = INPUT;
#pragma unroll 1
    for (; digits; digits &= digits - 1) {
      const bool is_in_output = a_.keys.at<K>(from) == a_.keys.output;
      const u32 to = is_in_output || __popc(digits) % 2 == 0 && from == INPUT ? ALTERNATE : OUTPUT;
      if (blockIdx.x < blocks_) pass(__ffs(digits) - 1, from, to);
      grid_sync(a_.lists.barrier);
      from = to;
    }
    if (!a_.is_output<K>(from)) {
      const u32 share = div_ceil(size_, gridDim.x), begin = min(blockIdx.x * share, size_);
      copy_sorted<K>(a_, {begin, begin, 0, min(size_ - begin, share), u16(from), true});
    }

    // Leave zeros for the next launch.
    if (rounds_ == 1) return counts_.clear();
    if (from == INPUT) grid_sync(a_.lists.barrier);
    if (blockIdx.x > 0) return;
    for (u32 i = threadIdx.x; i < sizeof(K) * DIGITS; i += SORT_THREADS) histogram(0)[i] = 0;
  }

 private:
  static constexpr u32 ITEMS = TILE_ITEMS<K>;
  static_assert(SORT_THREADS == 2 * DIGITS);

  const SortArguments& a_;
  const u32 size_;
  const u32 blocks_;  // Those that have tiles.
  const u32 rounds_;
  const TileCounts counts_;
  u32 tile_;  // Items. The last tiles may get fewer, or none.
  u32 turn_ = 0;

  WARPKIT_FN u32* histogram(u32 digit) const { return a_.lists.lsd_state + digit * DIGITS; }
  WARPKIT_FN u32 next_after(u32 begin) const { return begin + blocks_ * tile_; }
  WARPKIT_FN u32 items_from(u32 begin) const { return min(size_ - min(size_, begin), tile_); }

  WARPKIT_FN Array<K, ITEMS> load_tile(u32 buffer, u32 begin) const {
    return SortTile<K>(items_from(begin)).load(a_.keys.at<K>(buffer) + begin);
  }

  WARPKIT_FN void prefetch_tile(u32 buffer, u32 begin) const {
    if (threadIdx.x == 0) prefetch_to_l2(a_.keys.at<K>(buffer) + begin, items_from(begin));
  }

  // Counts all the `digits`, of which each has a bit, and returns those that vary.
  WARPKIT_FN u32 make_histograms(u32 digits) const {
    u32* const own = dynamic_shared<u32>();
    for (u32 i = threadIdx.x; i < sizeof(K) * DIGITS; i += SORT_THREADS) own[i] = 0;
    counts_.clear();
    __syncthreads();
#pragma unroll 1
    for (u32 begin = blockIdx.x * tile_; begin < size_; begin = next_after(begin)) {
      const SortTile<K> tile(items_from(begin));
      const Array<K, ITEMS> keys = load_tile(INPUT, begin);
      prefetch_tile(INPUT, next_after(begin));
      const auto count = [&](Key<K> key) {
#pragma unroll
        for (u32 digit = 0; digit < sizeof(K); digit++)
          atomicAdd(own + digit * DIGITS + u8(key >> a_.lowest_bit >> digit * DIGIT_BITS), 1);
      };
      if (tile.is_warp_full()) {
        a_.each_key(tile, keys, [&](u32, Key<K> key) { count(key); });
      } else {
#pragma unroll 1
        for (u32 i = 0; i < tile.rounds && tile.has(i); i++)
          count(a_.key(a_.keys.at<K>(INPUT)[begin + tile.position(i)]));
      }
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < sizeof(K) * DIGITS; i += SORT_THREADS) red_add(histogram(0) + i, own[i]);
    grid_sync(a_.lists.barrier);

    // A digit is constant if all the keys have the first one's.
    const Key<K> first = a_.key(a_.keys.at<K>(INPUT)[0]) >> a_.lowest_bit;
    const u32 digit = lane_index() % sizeof(K);
    return digits & __ballot_sync(ALL_LANES, histogram(digit)[u8(first >> digit * DIGIT_BITS)] != size_);
  }

  // The block's first half publishes the counts and sums those of its own group. The second half sums the groups'.
  WARPKIT_FN void pass(u32 number, u32 from, u32 to) {
    ScatterStorage& s = ScatteredTile<K>::storage();
    const u32 shift = a_.lowest_bit + number * DIGIT_BITS;
    const bool is_first_half = threadIdx.x < DIGITS;
    u32 begin = blockIdx.x * tile_;
    Array<K, ITEMS> keys = load_tile(from, begin);

    // In the second half, where the first item of the thread's digit goes among those of this group's tiles.
    u32 group_target = 0;
    if (rounds_ > 1) {
      const u32 total = is_first_half ? 0 : histogram(number)[threadIdx.x % DIGITS];
      group_target = block_exclusive_sum<SORT_THREADS>(total, s.rank.scan).before;
    }

#pragma unroll 1
    for (u32 round = 0; round < rounds_; round++, turn_++) {
      const SortTile<K> tile(items_from(begin));
      const ScatterJob job = {0, 0, 0, 0, size_, 0, 0, u8(from), u8(to)};
      ScatteredTile<K> scattered = {a_, job, begin, tile, zeros<u32, ITEMS>()};
      scattered.prefetch_values();
      begin = next_after(begin);
      prefetch_tile(from, begin);
      const u32 stale = is_first_half ? counts_.stale_word(turn_) : 0;

      // Order the tile by digit in shared memory.
      Array<u32, ITEMS>& ranks = scattered.ranks;
      a_.each_key(tile, keys, [&](u32 i, Key<K> key) { ranks[i] = u8(key >> shift); });
      RadixRank<SORT_THREADS, ITEMS> ranking(ranks, tile, s.rank);
      s.runs.clear();
      const DigitRun run = ranking.find_runs();
      if (is_first_half) counts_.publish(turn_, run.count, stale);
      ranking.hand_out_ranks(true);
      scattered.stage(keys);

      // Find where the runs go. `of_groups` counts the items since this group's last tiles or, in a lone round, all.
      const u32 before = counts_.before(turn_, !is_first_half);
      u32 of_groups = is_first_half ? 0 : before;
      if (!is_first_half && (round > 0 || rounds_ == 1)) of_groups += counts_.from_own_group_on(turn_ - (round > 0));
      __syncwarp();
      group_target +=
          rounds_ > 1 ? of_groups : block_exclusive_sum<SORT_THREADS>(of_groups, s.rank.scan).before + before;
      if (!is_first_half) s.targets[threadIdx.x % DIGITS] = group_target;
      __syncthreads();
      if (is_first_half) scattered.place(run, s.targets[threadIdx.x] + before);
      __syncthreads();
      write_out(a_, tile, scattered, [&] { keys = load_tile(from, begin); });
    }
  }
};

// Without lists, the host has chosen this sort. With them, `split_buckets` says whether it has.
template <class K>
WARPKIT_FN void lsd_sort(const SortArguments& a) {
  pdl_launch_dependents();
  pdl_wait();
  // Votes and shuffles tell the compiler that the lanes agree.
  if (__any_sync(ALL_LANES, a.lists.counters && !a.lists.counters->is_lsd)) return;
  LsdSort<K>(a, shuffle(u32(a.shape.segment(0).length), 0)).run();
}

}  // namespace warpkit::detail
