// Cuts a long row into groups whose maxima are cheap to find.
//
// A warp reads a tile in rounds, with a batch of vectors for each lane. A group is what a few neighbouring lanes read
// of one tile, so its maximum takes a few shuffles at most:
//
//   a tile, with 8 lanes to a group:  | 8 vectors of group 0 | of 1 | of 2 | of 3 | 8 more of group 0 | of 1 | ...
#pragma once
#include <warpkit/device/top_k/ranked_row.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// The vectors that a thread has in flight, and so the fewest in a group.
constexpr u32 GROUP_BATCH = 4;

// The maxima that a thread can hold in registers.
constexpr u32 HELD_MAXIMA = 4;

template <class T>
class RowGroups {
  static constexpr u32 BATCH_BITS = 2, WARP_BITS = 5, MOST_LANE_BITS = 3;
  static_assert(GROUP_BATCH == 1 << BATCH_BITS);

 public:
  // Makes at most `most` groups, which is 64 or more. If it can, it makes about as many as k of them have vectors,
  // since those two are what one block has to read in the end.
  WARPKIT_FN RowGroups(const RankedRow<T>& row, u32 k, u32 most) : row_(row) {
    const i32 balanced = i32(bit_width(row.vectors) - bit_width(k) + 1) / 2;
    bits_ = max(balanced, i32(BATCH_BITS));
    // If the block would take two rounds to read the best groups again, smaller ones are worth their extra maxima.
    const bool is_second_round_likely = (k + k / 3) << batch_bits() > blockDim.x;
    if (is_second_round_likely && bits_ > BATCH_BITS &&
        (row.vectors >> (bits_ - 1)) + WARP_SIZE <= HELD_MAXIMA * blockDim.x)
      bits_--;
    while ((row.vectors >> bits_) + WARP_SIZE > most) bits_++;
    lane_bits_ = min(bits_ - BATCH_BITS, MOST_LANE_BITS);
  }

  WARPKIT_FN u32 count() const { return tiles() << (WARP_BITS - lane_bits_); }

  // A group has 2^bits batches, less any that would lie past the row.
  WARPKIT_FN u32 batch_bits() const { return bits_ - BATCH_BITS; }

  // The row's number for a group's first vector, and how far from that its batch i starts.
  WARPKIT_FN u32 start(u32 group) const {
    const u32 lane = group << lane_bits_;
    return (lane / WARP_SIZE << tile_bits()) + lane % WARP_SIZE;
  }
  WARPKIT_FN u32 offset(u32 i) const {
    return (i >> lane_bits_) * GROUP_BATCH * WARP_SIZE + (i & ((1 << lane_bits_) - 1));
  }

  // The batch that starts at this vector of the row. Past the row's end it repeats that vector, which saves branches.
  WARPKIT_FN Array<PackedVector<T>, GROUP_BATCH> load(u32 first) const {
    Array<PackedVector<T>, GROUP_BATCH> loaded;
#pragma unroll
    for (u32 i = 0, at = first; i < GROUP_BATCH; i++, at += WARP_SIZE)
      loaded[i] = row_.load(at < row_.vectors ? at : first);
    return loaded;
  }

  // Calls `put(group, maximum)` for each group of every `step`-th tile, with the whole warp. A maximum has the tiebreak
  // of its tile's last item, so it is never better than the group's best item.
  template <class Put>
  WARPKIT_FN void find_maxima(u32 first_tile, u32 step, Put put) const {
#pragma unroll 1
    for (u32 tile = first_tile; tile < tiles(); tile += step) {
      const u32 end = (tile + 1) << tile_bits();
      Key<T> greatest = 0;
#pragma unroll 1
      for (u32 at = (tile << tile_bits()) + lane_index(); at < min(end, row_.vectors); at += GROUP_BATCH * WARP_SIZE)
        greatest = max(greatest, row_.best_key(load(at)));
#pragma unroll
      for (u32 bit = 0; bit < MOST_LANE_BITS; bit++) {
        if (bit < lane_bits_) greatest = max(greatest, shuffle_xor(greatest, 1 << bit));
      }
      const u32 last = min(row_.vector_start(end), row_.length) - 1;
      if (lane_index() >> lane_bits_ << lane_bits_ == lane_index())
        put((tile * WARP_SIZE + lane_index()) >> lane_bits_, row_.packed_key(greatest, last));
    }
  }

 private:
  const RankedRow<T>& row_;
  u32 bits_, lane_bits_;

  WARPKIT_FN u32 tile_bits() const { return bits_ + WARP_BITS - lane_bits_; }
  WARPKIT_FN u32 tiles() const { return (row_.vectors + (1 << tile_bits()) - 1) >> tile_bits(); }
};

}  // namespace warpkit::detail
