// The blocks that share a row, and what they tell each other through global memory. It needs no clusters.
//
// After one pass over the row, only the team's leader waits: that is the block that started last, so the others are
// running. In a team that makes more passes all blocks wait for each other, which needs a cooperative launch.
#pragma once
#include <warpkit/device/common/exchange.cuh>

namespace warpkit::detail {

// The most threads that have a value in `Team::sum`. A block has at least as many.
constexpr u32 TEAM_VALUES = 256;

// A thread's sums take turns at two words, since a slow block may still be reading the last one.
WARPKIT_MIRROR constexpr u32 TEAM_SUMS = 512;
static_assert(TEAM_SUMS == 2 * TEAM_VALUES);

// The most keys in `Team::pool`.
WARPKIT_MIRROR constexpr u32 POOLED_KEYS = 2304;

// Zeros between launches.
WARPKIT_MIRROR struct TeamState {
  u32 tickets;
  u32 departures;
  u64 sums[TEAM_SUMS];
};

class Team {
 public:
  u32 size, rank;

  // A block alone needs no memory.
  WARPKIT_FN Team(u32 size, u32 rank, TeamState* state, u64* pooled)
      : size(size), rank(rank), state_(state), pooled_(pooled) {}

  // One thread of each block calls it, as the block starts. The leader's ticket is `size - 1`.
  WARPKIT_FN u32 take_ticket() const { return atomicInc(&state_->tickets, size - 1); }

  // For the leader, once the others have ended.
  WARPKIT_FN void go_on_alone() { size = 1, rank = 0; }

  // Sums this thread's value with those of the same thread in the other blocks, in some order.
  WARPKIT_FN Prefix<u64> sum(u64 value) {
    if (size == 1) return {0, value};

    // The words only grow, so a sum is what a word has gained since its last turn.
    u64 start = start_;
    const Prefix<u64> sums = all_reduce(value, state_->sums + turn_ * TEAM_VALUES + threadIdx.x, start, size);
    start_ = other_start_, other_start_ = start, turn_ ^= 1;
    return sums;
  }

  // Returns how many keys the blocks have together. If that is within `limit`, each gets them all in place of its own.
  // The keys and `counts` are in shared memory. Barriers must come before and after.
  WARPKIT_FN u32 pool(u64* keys, u32 count, u32 limit, Prefix<u64>& counts) {
    if (size == 1) return count;
    if (threadIdx.x == 0) counts = sum(count);
    __syncthreads();
    const u32 before = counts.before, total = counts.total;
    if (total > limit) return total;

    for (u32 i = threadIdx.x; i < count; i += blockDim.x) pooled_[before + i] = keys[i];
    __syncthreads();
    if (threadIdx.x == 0) fence(), sum(0), fence();
    __syncthreads();
    for (u32 i = threadIdx.x; i < total; i += blockDim.x) keys[i] = pooled_[i];
    return total;
  }

  // True in the last block to call it, which clears the sums. No block has anything to hand over, so it takes no fence.
  WARPKIT_FN bool is_last_to_leave() const {
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&state_->departures, size - 1) == size - 1)) return false;
    for (u32 i = threadIdx.x; i < TEAM_SUMS; i += blockDim.x) state_->sums[i] = 0;
    return true;
  }

 private:
  TeamState* const state_;
  u64* const pooled_;
  u64 start_ = 0, other_start_ = 0;
  u32 turn_ = 0;
};

// The pointers have a part for each team, and are null if teams are single blocks.
WARPKIT_MIRROR struct Teams {
  TeamState* states;
  u64* pooled;
  u64* published;  // For the first pass's results. Zeros between launches.
  u32 published_words;
  u32 size;

  WARPKIT_FN u32 index() const { return blockIdx.x / size; }
  WARPKIT_FN Team mine() const {
    return {size, blockIdx.x % size, states + index(), pooled + u64(index()) * POOLED_KEYS};
  }
  WARPKIT_FN u64* my_published() const { return published + u64(index()) * published_words; }
};

}  // namespace warpkit::detail
