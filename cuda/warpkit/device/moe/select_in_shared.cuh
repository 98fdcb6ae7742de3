// The best k of the merits that a warp has in shared memory, as top-k finds those of a short row.
#pragma once
#include <warpkit/device/moe/merit.cuh>
#include <warpkit/device/top_k/lane_group_select.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MAX_CHOSEN = 64;

// Returns the indices of ranks `lane` and `lane + 32`, which mean nothing from k on. The merits come as their keys, in
// whole vectors, and those that are 0 do not compete. A block has at most WARPS.
template <u32 WARPS>
WARPKIT_FN Array<u32, 2> select_in_shared(const u32* keys, u32 count, u32 k) {
  constexpr u32 SLOTS = 2 * MAX_CHOSEN / WARP_SIZE, ITEMS = 32, WIDTH = LANE_VECTOR_ITEMS;
  using Select = LaneGroupSelect<u32, SLOTS>;
  __shared__ Select::Storage storage[WARPS];
  Select select(k, WARP_SIZE, count, storage[warp_index()]);
  __syncwarp();
#pragma unroll 1
  for (u32 first = 0; first < count; first += ITEMS * WARP_SIZE) {
    Array<u32, ITEMS> chunk;
    u32 present = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i += WIDTH) {
      const u32 at = first + select.position(i);
      const Array<u32, WIDTH> vector = load_aligned<WIDTH>(keys + (at < count ? at : 0));
#pragma unroll
      for (u32 j = 0; j < WIDTH; j++) {
        chunk[i + j] = at + j < count ? vector[j] : 0;
        present |= u32(chunk[i + j] != 0) << (i + j);
      }
    }
    select.add(KeyChunk<u32, ITEMS>{chunk, present}, first, [&](u32 at) { return keys[at]; });
  }
  const u32* const best = select.positions(true);
  return {best[lane_index()], best[lane_index() + WARP_SIZE]};
}

}  // namespace warpkit::detail
