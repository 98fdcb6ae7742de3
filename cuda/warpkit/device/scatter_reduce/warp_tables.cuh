// Scatter-reduce of single items by privatisation: each warp has a table of totals in shared memory.
//
// If there are more groups than a table holds, they come in buckets of that many, and one pass of the radix sort has
// put the items in the order of their buckets. A block is one warp, and takes an equal share of the items, 32 at a
// time:
//   1. Each lane sets its bit in a mask for its group, and so finds the lanes that have the same. They combine their
//      items in a tree, by shuffles.
//   2. The first of them adds the result to the table.
//   3. Where a bucket ends, and where the share does, the table becomes a row of partials (partials.cuh).
//
// Either event moves on to the next row, so a row's number is its warp's plus its bucket's:
//
//   warps     |    0    |    1    |    2    |
//   buckets   |      0      | 1 |     2     |
//   rows      |    0    | 1 | 2 |3|    4    |
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

// For 32-bit totals. With larger tables, so few warps fit a multiprocessor that sorting is quicker.
WARPKIT_MIRROR constexpr u32 WARP_TABLE_MOST_BITS = 13;
// Lanes compare so many bits of their slots through shared memory, and the rest by votes.
WARPKIT_MIRROR constexpr u32 WARP_MATCH_BITS = 9;

// Whether this lane is the first of these.
WARPKIT_FN bool is_first_of(u32 lanes) { return (lanes & lanes_through()) == 1u << lane_index(); }

// Step 1. `peers` are the lanes of this one's group, and the first of them gets their total. In each round, those of an
// even rank take in the next one that is left.
template <class Total, class Op>
WARPKIT_FN Total reduce_peers(Total total, u32 peers, const Op& op) {
  u32 rank = __popc(peers & lanes_before()), later = peers & ~lanes_through();
#pragma unroll 1
  for (; __any_sync(ALL_LANES, later); rank /= 2) {
    const Total next = shuffle(total, (__ffs(later) - 1) % WARP_SIZE);
    if (later) total = op(total, next);
    later &= ~__ballot_sync(ALL_LANES, rank % 2);
  }
  return total;
}

template <class Monoid>
class WarpTable {
  using Total = typename Monoid::Total;

 public:
  WARPKIT_FN WarpTable(const ScatterReduceArguments& a, u32 bucket) : a_(a), monoid_{a.monoid}, bucket_(bucket) {
    for (u32 slot = lane_index(); slot < size(); slot += WARP_SIZE) totals()[slot] = monoid_.identity();
    for (u32 i = lane_index(); i < 1 << WARP_MATCH_BITS; i += WARP_SIZE) masks()[i] = 0;
    __syncwarp();
  }

  // `counted` has a bit for each of a lane's items that is to be added. Their buckets rise with the items and with the
  // lanes, from the table's own on.
  template <u32 N>
  WARPKIT_FN void add(const Array<u32, N>& buckets, const Array<u32, N>& slots, u32 counted, Array<Total, N> items) {
    const u32 last_bucket = warp_reduce(buckets[N - 1], Max{});
#pragma unroll 1
    while (true) {
      Array<u32, N> peers;
#pragma unroll
      for (u32 i = 0; i < N; i++) peers[i] = match(slots[i], (counted >> i & 1) && buckets[i] == bucket_);
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        const Total together = reduce_peers(items[i], peers[i], monoid_), total = monoid_(totals()[slots[i]], together);
        __syncwarp();
        if (is_first_of(peers[i])) totals()[slots[i]] = total;
        __syncwarp();
      }
      if (bucket_ >= last_bucket) return;
      u32 next = last_bucket;
#pragma unroll
      for (u32 i = 0; i < N; i++) next = buckets[i] > bucket_ ? min(next, buckets[i]) : next;
      move_to(warp_reduce(next, Min{}));
    }
  }

  // Buckets without items get rows too, so that no row is left unwritten.
  WARPKIT_FN void move_to(u32 bucket) {
#pragma unroll 1
    while (bucket_ < bucket) {
      flush();
      bucket_++;
      if (lane_index() == 0) a_.bucket_starts[bucket_] = blockIdx.x + bucket_;
    }
  }

  // Step 3.
  WARPKIT_FN void flush() const {
    Total* const row = static_cast<Total*>(a_.partials) + (u64(blockIdx.x + bucket_) << a_.table_bits);
#pragma unroll 2
    for (u32 slot = lane_index(); slot < size(); slot += WARP_SIZE)
      row[slot] = totals()[slot], totals()[slot] = monoid_.identity();
    __syncwarp();
  }

 private:
  // The lanes that are due and have this one's slot, or none if it is not due. The masks end as zeros again.
  WARPKIT_FN u32 match(u32 slot, bool is_due) const {
    u32* const mask = masks() + slot % (1 << WARP_MATCH_BITS);
    const u32 own = u32(is_due) << lane_index();
    atomicOr(mask, own);
    __syncwarp();
    u32 alike = *mask;
    __syncwarp();
    if (is_first_of(alike)) *mask = 0;
    __syncwarp();
    if (a_.table_bits > WARP_MATCH_BITS) alike &= lanes_matching<1>(slot >> WARP_MATCH_BITS);
    if (a_.table_bits > WARP_MATCH_BITS + 1)
      alike &= lanes_matching<WARP_TABLE_MOST_BITS - WARP_MATCH_BITS - 1>(slot >> (WARP_MATCH_BITS + 1));
    return is_due ? alike : 0;
  }

  WARPKIT_FN static u32* masks() { return dynamic_shared<u32>(); }
  WARPKIT_FN static Total* totals() { return reinterpret_cast<Total*>(masks() + (1 << WARP_MATCH_BITS)); }
  WARPKIT_FN u32 size() const { return 1 << a_.table_bits; }

  const ScatterReduceArguments& a_;
  const Monoid monoid_;
  u32 bucket_;
};

template <class Monoid, class Result, class Index>
WARPKIT_FN void reduce_warp_tables(const ScatterReduceArguments& a) {
  constexpr u32 BATCH = 8;
  pdl_wait();
  pdl_launch_dependents();
  const u64 count = a.monoid.plan.shape.segment(0).length,
            each = div_ceil<u64>(count, gridDim.x * WARP_SIZE) * WARP_SIZE;
  const u64 begin = min(blockIdx.x * each, count);
  const u32 mine = min(each, count - begin), groups = a.groups, last_bucket = (groups - 1) >> a.table_bits;
  const auto items = opaque(static_cast<const typename Monoid::Item*>(a.monoid.items) + begin);
  const Index* const indices = opaque(static_cast<const Index*>(a.monoid.indices) + begin);

  // An index that is out of range lies wherever the sort has put it.
  const auto bucket_of = [&](u32 index) { return min(index >> a.table_bits & a.bucket_mask, last_bucket); };
  const auto bucket_at = [&](u32 at) { return begin + at < count ? bucket_of(indices[at]) : last_bucket; };
  const u32 first_bucket = blockIdx.x ? bucket_at(0) : 0, next_bucket = bucket_at(mine);
  if (blockIdx.x == 0 && lane_index() == 0)
    a.bucket_starts[0] = 0, a.bucket_starts[last_bucket + 1] = gridDim.x + last_bucket;

  WarpTable<Monoid> table(a, first_bucket);
  // A batch loads while the one before it is added.
  Array<Index, BATCH> loaded_indices;
  Array<typename Monoid::Item, BATCH> loaded;
  const auto load = [&](u32 first) {
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const u32 at = first + min(i * WARP_SIZE + lane_index(), mine - 1 - first);
      loaded_indices[i] = indices[at], loaded[i] = items[at];
    }
  };
  if (mine > 0) load(0);
#pragma unroll 1
  for (u64 first = 0; first < mine; first += BATCH * WARP_SIZE) {
    Array<u32, BATCH> buckets, slots;
    Array<typename Monoid::Total, BATCH> totals;
    u32 counted = 0;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const Index index = loaded_indices[i];
      counted |= u32(i * WARP_SIZE + lane_index() < u32(mine - first) && index < groups) << i;
      buckets[i] = bucket_of(index), slots[i] = index & ((1 << a.table_bits) - 1);
      totals[i] = Monoid{a.monoid}.map(loaded[i], 0);
    }
    if (first + BATCH * WARP_SIZE < mine) load(first + BATCH * WARP_SIZE);
    table.add(buckets, slots, counted, totals);
  }
  table.move_to(next_bucket);
  table.flush();
}

}  // namespace warpkit::detail
