// How the blocks of an LSD pass tell each other the counts of their tiles' digits.
//
// The grid takes the tiles in rounds, one for each block. A block publishes a row with a word for each digit, and also
// keeps it added into the row of its group of blocks. So any run of blocks is summed in one trip to L2, with no chain
// of waits. A word says by its tag which round it is from, and so needs no fence:
//
//   | tag: 8 | count: 24 |
//
// A slot holds one round's rows, the groups' and then the blocks'. The slots start as zeros, and are used in turn.
#pragma once
#include <warpkit/core/atomic.cuh>
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

// A row is read in its own round and the next. A block that starts a round has seen all the others start the one two
// before, so they are done with the rows from four rounds ago.
WARPKIT_MIRROR constexpr u32 SORT_COUNT_SLOTS = 4;

// Each thread has the digit `threadIdx.x % DIGITS`. Turns count the rounds of all the passes.
class TileCounts {
 public:
  // One slot is enough if the grid waits for itself between turns.
  WARPKIT_FN TileCounts(u32* rows, u32 blocks, bool has_one_slot)
      : rows_(rows), blocks_(blocks), slot_bits_(has_one_slot ? 0 : bit_width(SORT_COUNT_SLOTS - 1)) {}

  // Zeroes this block's part of the slots.
  WARPKIT_FN void clear() const {
    if (threadIdx.x >= DIGITS || blockIdx.x >= blocks_) return;
#pragma unroll 1
    for (u32 turn = 0; turn < 1 << slot_bits_; turn++) {
      *block_row(turn, blockIdx.x) = 0;
      if (blockIdx.x < groups()) *group_row(turn, blockIdx.x) = 0;
    }
  }

  // The word that `publish` will replace.
  WARPKIT_FN u32 stale_word(u32 turn) const { return *block_row(turn, blockIdx.x); }

  WARPKIT_FN void publish(u32 turn, u32 count, u32 stale) const {
    const u32 word = tag(turn) + count;
    Atomic<u32>(block_row(turn, blockIdx.x)).store(word);
    red_add(group_row(turn, own_group()), word - stale);
  }

  // These wait for a sum: over the earlier groups, or else over the earlier blocks of this block's group.
  WARPKIT_FN u32 before(u32 turn, bool of_groups) const {
    const u32 first = own_group() * GROUP;
    return sum(turn, of_groups ? group_row(turn, 0) : block_row(turn, first), of_groups ? first : blockIdx.x - first,
               of_groups);
  }

  WARPKIT_FN u32 from_own_group_on(u32 turn) const {
    return sum(turn, group_row(turn, own_group()), blocks_ - own_group() * GROUP, true);
  }

 private:
  static constexpr u32 GROUP = SORT_GROUP, COUNT_BITS = 24;
  static_assert(GROUP * GROUP < 1 << (32 - COUNT_BITS) &&
                GROUP * GROUP * SORT_THREADS * SORT_TILE_ITEMS < 1 << COUNT_BITS);

  u32* const rows_;
  const u32 blocks_, slot_bits_;

  WARPKIT_FN static u32 own_group() { return blockIdx.x / GROUP; }
  WARPKIT_FN u32 groups() const { return div_ceil(blocks_, GROUP); }
  WARPKIT_FN u32 tag(u32 turn) const { return ((turn >> slot_bits_) + 1) << COUNT_BITS; }
  WARPKIT_FN u32* block_row(u32 turn, u32 block) const { return group_row(turn, groups() + block); }

  WARPKIT_FN u32* group_row(u32 turn, u32 group) const {
    const u32 slot = turn & ((1 << slot_bits_) - 1);
    return rows_ + ((slot * (groups() + blocks_) + group) * DIGITS + threadIdx.x % DIGITS);
  }

  // Sums the rows from `row` on that stand for so many `blocks`. A stale word's tag is one short, so the tags add up
  // only once all are current.
  WARPKIT_FN u32 sum(u32 turn, u32* row, u32 blocks, bool of_groups) const {
    u32 total = 0;
#pragma unroll 1
    while (blocks > 0) {
      const u32 covered = min(blocks, GROUP * GROUP), rows = of_groups ? div_ceil(covered, GROUP) : covered;
      row = opaque(row);
      Array<u32, GROUP> words = zeros<u32, GROUP>();
#pragma unroll
      for (u32 i = 0; i < GROUP; i++) {
        if (i < rows) words[i] = Atomic<u32>(row + i * DIGITS).load();
      }
      const u32 counts = thread_reduce(words, Sum{}) - covered * tag(turn);
      if (counts >> COUNT_BITS == 0) total += counts, blocks -= covered, row += GROUP * DIGITS;
    }
    return total;
  }
};

}  // namespace warpkit::detail
