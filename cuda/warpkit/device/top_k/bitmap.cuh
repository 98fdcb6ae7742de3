// Stream compaction of a bitmap in shared memory.
#pragma once
#include <warpkit/block/scan.cuh>

namespace warpkit::detail {

// Lists the numbers of the bits that are set among the first `bits`, in order, and returns how many they are. They pass
// through `stage`, which has `room` for a few from each thread. For each batch, the whole block calls `use(how many
// came before, how many are there)` after a barrier.
template <class Use>
WARPKIT_FN u32 compact_bitmap(const u32* words, u32 bits, u32* stage, u32 room, BlockStorage<u32, DYNAMIC>& storage,
                              Use use) {
  // In a batch, each thread takes a run of bits. The first try is to take them all, and later runs follow the density.
  const u32 block_bits = bit_width(blockDim.x) - 1;
  u32 done = 0, run = (bits + blockDim.x - 1) >> block_bits;
#pragma unroll 1
  for (u32 start = 0;; __syncthreads()) {
    const u32 first = start + threadIdx.x * run, end = min(first + run, bits);
    const auto word_at = [&](u32 bit) {
      return __funnelshift_r(words[bit / 32], words[bit / 32 + 1], bit) & __funnelshift_lc(~0u, 0, end - bit);
    };
    u32 own = 0;
#pragma unroll 1
    for (u32 bit = first; bit < end; bit += 32) own += __popc(word_at(bit));
    const Prefix<u32> places = block_exclusive_sum<DYNAMIC>(own, storage);
    if (places.total > room) {
      run = max(run * (room - room / 8) / places.total, room >> block_bits);
      continue;
    }

#pragma unroll 1
    for (u32 bit = first, place = places.before; bit < end; bit += 32) {
#pragma unroll 1
      for (u32 word = word_at(bit); word; word &= word - 1) stage[place++] = bit + __popc(~word & (word - 1));
    }
    __syncthreads();
    use(done, places.total);
    done += places.total, start += run << block_bits;
    if (start >= bits) return done;
    if (places.total < room / 4) run *= 4;
  }
}

}  // namespace warpkit::detail
