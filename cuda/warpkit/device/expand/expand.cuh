// Expand: from each owner's count of outputs to each output's owner and rank. It is the load-balanced search of
// Baxter's moderngpu, which merges the owners' starts with the outputs' places, so that neither a huge count nor a long
// stretch of zeros burdens one block.
//
// An earlier kernel sums the counts into starts (scan/row_offsets.cuh). For each tile of the merged order, a block
//   1. finds by merge path which owners and which outputs the tile has;
//   2. marks, in shared memory, the first output of each owner that has any;
//   3. gives each output the nearest mark at or before it, by a ballot among 32 outputs at a time.
//
//   counts   2 0 3      marks    0 . 2 . .
//   starts   0 2 2 5    owners   0 0 2 2 2
//                       ranks    0 1 0 1 2
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 EXPAND_THREADS = 256;
WARPKIT_MIRROR constexpr u32 EXPAND_TILE = 4096;  // Owners and outputs together.

WARPKIT_MIRROR struct ExpandArguments {
  Shape shape;        // Of the counts.
  const u64* starts;  // One for each owner, and then the total.
  u32* owners;
  u32* ranks;
  u32* count;
  u32 room;  // For owners, and for any ranks.
};

// A place in the merged order, as the numbers of owners and of outputs before it.
struct ExpandSplit {
  u32 owners, outputs;
};

// A mark is its owner's place among the tile's owners.
constexpr u16 NO_MARK = 0xffff;

// Step 3, for a warp's outputs from `begin` to `end`.
WARPKIT_FN void write_outputs(const ExpandArguments& a, const u16* marks, ExpandSplit from, ExpandSplit to, u32 begin,
                              u32 end) {
  // Until the first mark, the outputs belong to an owner that started earlier.
  const u64 first = from.outputs + begin;
  u32 owner = warp_partition_point(from.owners, to.owners, [&](u64 i) { return a.starts[i] <= first; }) - 1;
  u32 start = a.starts[owner];
#pragma unroll 4
  for (u32 step = begin; step < end; step += WARP_SIZE) {
    const u32 at = step + lane_index(), output = from.outputs + at;
    const u32 mark = at < end ? marks[at] : NO_MARK;
    const u32 marked = __ballot_sync(ALL_LANES, mark != NO_MARK) & (2 * lanes_before() + 1);
    const u32 nearest = bit_width(marked | 1) - 1, nearest_mark = shuffle(mark, nearest);
    if (marked) owner = from.owners + nearest_mark, start = from.outputs + step + nearest;
    if (at < end) a.owners[output] = owner;
    if (at < end && a.ranks) a.ranks[output] = output - start;
    owner = shuffle(owner, WARP_SIZE - 1), start = shuffle(start, WARP_SIZE - 1);
  }
}

WARPKIT_FN void expand(const ExpandArguments& a) {
  __shared__ u16 marks[EXPAND_TILE];
  __shared__ ExpandSplit splits[2];
  pdl_wait();
  pdl_launch_dependents();
  const u64 owners = a.shape.segment(0).length, total = a.starts[owners];
  const u64 outputs = min(total, u64(a.room)), merged = owners + outputs;
  if (blockIdx.x == 0 && threadIdx.x == 0) *a.count = min(total, u64(~0u));

  for (u64 tile = u64(blockIdx.x) * EXPAND_TILE; tile < merged; tile += u64(gridDim.x) * EXPAND_TILE) {
    // Step 1, with a warp for each end of the tile. An owner stands just before its first output.
    if (warp_index() < 2) {
      const u64 place = min(tile + warp_index() * EXPAND_TILE, merged);
      const auto is_before = [&](u64 i) { return i + min(a.starts[i], outputs) < place; };
      const u64 before = warp_partition_point(place - min(place, outputs), min(place, owners), is_before);
      if (lane_index() == 0) splits[warp_index()] = {u32(before), u32(place - before)};
    }
    for (u32 i = threadIdx.x; i < EXPAND_TILE; i += EXPAND_THREADS) marks[i] = NO_MARK;
    __syncthreads();

    // Step 2.
    const ExpandSplit from = splits[0], to = splits[1];
    const u64* const starts = a.starts + from.owners;
    for (u32 i = threadIdx.x; i < to.owners - from.owners; i += EXPAND_THREADS) {
      if (starts[i] < min(starts[i + 1], u64(to.outputs))) marks[starts[i] - from.outputs] = i;
    }
    __syncthreads();

    const u32 length = to.outputs - from.outputs, share = div_ceil(length, EXPAND_THREADS) * WARP_SIZE;
    const u32 begin = warp_index() * share;
    if (begin < length) write_outputs(a, marks, from, to, begin, min(begin + share, length));
    __syncthreads();
  }
}

}  // namespace warpkit::detail
