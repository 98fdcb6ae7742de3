// Hands data from block to block through global memory, with no fence or barrier, each of which costs a microsecond.
//
// Every word says by itself whether it is ready, so the reader just waits for it. That cannot hang if the writers have
// started. The words are zeros between launches, and the kernel must leave them so.
#pragma once
#include <warpkit/core/atomic.cuh>
#include <warpkit/detail/packed_key.cuh>
#include <warpkit/warp/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

// A slot holds a number whose low 32 bits are not 0, such as a packed key. In a u128, a spare bit marks the high word.
constexpr u64 PUBLISHED = 1ull << 63;

WARPKIT_FN void publish(u32* slot, u32 word) { Atomic<u32>(slot).store(word); }
WARPKIT_FN void publish(u64* slot, u64 key) { Atomic<u64>(slot).store(key); }
WARPKIT_FN void publish(u128* slot, u128 key) {
  publish(&slot->low, key.low), publish(&slot->high, key.high | PUBLISHED);
}

// What the slot holds, or 0 if nothing yet.
WARPKIT_FN u32 peek(u32* slot) { return Atomic<u32>(slot).load(); }
WARPKIT_FN u64 peek(u64* slot) { return Atomic<u64>(slot).load(); }
WARPKIT_FN u128 peek(u128* slot) {
  const u64 low = peek(&slot->low), high = peek(&slot->high);
  return high ? u128(low, high ^ PUBLISHED) : u128(0);
}

// Waits for slots `first`, `first + blockDim.x` and so on. Those from `count` on give 0.
template <u32 N, class S>
WARPKIT_FN Array<S, N> await(S* slots, u32 first, u32 count) {
  Array<S, N> keys = {};
  for (bool is_ready = false; !is_ready;) {
    is_ready = true;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (first + i * blockDim.x < count) keys[i] = peek(slots + first + i * blockDim.x);
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) is_ready &= first + i * blockDim.x >= count || u32(keys[i]) != 0;
  }
  return keys;
}

// Calls `f(key, slot)` on this thread's share of the slots, once they are published.
template <class S, class F>
WARPKIT_FN void for_each_published(S* slots, u32 count, F f) {
  constexpr u32 BATCH = 4;
#pragma unroll 1
  for (u32 first = threadIdx.x; first < count; first += BATCH * blockDim.x) {
    const Array<S, BATCH> keys = await<BATCH>(slots, first, count);
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      if (u32(keys[i])) f(keys[i], first + i * blockDim.x);
    }
  }
}

// Adds the counts that the blocks before `block` publish, each as one more than it is, to a `total` in shared memory.
// The last threads do it, which leaves the first free to wait for something else. Later blocks are awaited too, so that
// none publishes after a clean-up.
template <class S>
WARPKIT_FN void add_earlier_counts(S* slots, u32 block, u32 blocks, u32* total) {
  const u32 other = blockDim.x - 1 - threadIdx.x;
  if (other - other % WARP_SIZE >= blocks) return;
  const u32 theirs = u32(await<1>(slots, other, blocks)[0]) - 1;
  __syncwarp();
  const u32 sum = warp_reduce(other < block ? theirs : 0, Sum{});
  if (lane_index() == 0) atomicAdd(total, sum);
}

// The word of `all_reduce`:  | blocks that have added: 8 | their sum: 56 |
WARPKIT_MIRROR constexpr u32 ALL_REDUCE_BITS = 56;
WARPKIT_MIRROR constexpr u32 ALL_REDUCE_BLOCKS = 255;

// Sums a value from each of `blocks` blocks, which must all be resident, in the order of their arrival. `start` is
// what the word held before, and becomes what it holds after.
WARPKIT_FN Prefix<u64> all_reduce(u64 value, u64* word, u64& start, u32 blocks) {
  constexpr u64 BLOCK = 1ull << ALL_REDUCE_BITS;
  const u64 before = atomicAdd(word, BLOCK + value) - start;
  u64 total;
  do total = peek(word) - start;
  while (total / BLOCK != blocks);
  start += total;
  return {before % BLOCK, total % BLOCK};
}

// Sums N counts for each thread over `blocks` blocks, which must all be resident. Returns what those that came earlier
// had added. Each count has a word of `sums`:  | blocks that have added: 32 | their sum: 32 |
template <u32 N>
WARPKIT_FN Array<u32, N> all_reduce_counts(Array<u32, N>& counts, u64* sums, u32 blocks) {
  Array<u32, N> earlier;
  sums += threadIdx.x;
#pragma unroll
  for (u32 i = 0; i < N; i++) earlier[i] = atomicAdd(sums + i * blockDim.x, 1ull << 32 | counts[i]);
  for (bool is_ready = false; !is_ready;) {
    Array<u64, N> words;
#pragma unroll
    for (u32 i = 0; i < N; i++) words[i] = peek(sums + i * blockDim.x);
    is_ready = true;
#pragma unroll
    for (u32 i = 0; i < N; i++) is_ready &= words[i] >> 32 == blocks, counts[i] = words[i];
  }
  __syncwarp();
  return earlier;
}

}  // namespace warpkit::detail
