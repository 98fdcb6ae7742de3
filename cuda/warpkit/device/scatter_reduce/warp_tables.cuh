// Scatter-reduce of single items by privatisation: each warp has a table of totals in shared memory.
//
// If there are more groups than a table holds, they come in buckets of that many, and one pass of the radix sort has
// put the items in the order of their buckets. A block is one warp, and takes an equal share of the items, 32 at a
// time:
//   1. Lanes that have the same group combine their items in a tree, by shuffles.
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

namespace warpkit::detail {

// For 32-bit totals. With larger tables, so few warps fit a multiprocessor that sorting is quicker.
WARPKIT_MIRROR constexpr u32 WARP_TABLE_MOST_BITS = 13;

// Step 1. `peers` are the lanes of this one's group, and the first of them gets their total. In each round, those of an
// even rank take in the next one that is left.
template <class Total, class Op>
WARPKIT_FN Total reduce_peers(Total total, u32 peers, const Op& op) {
  u32 rank = __popc(peers & lanes_before()), later = peers & ~(2 * lanes_before() + 1);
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
    __syncwarp();
  }

  // Each lane has an item, which may not count. Their buckets rise with the lanes, from the table's own on.
  WARPKIT_FN void add(u32 bucket, u32 group, bool counts, Total item) {
    const u32 slot = group & (size() - 1);
    u32 alike = lanes_matching<8>(slot);
    if (a_.table_bits > 8) alike &= lanes_matching<2>(slot >> 8);
    if (a_.table_bits > 10) alike &= lanes_matching<WARP_TABLE_MOST_BITS - 10>(slot >> 10);
#pragma unroll 1
    while (true) {
      const bool is_due = counts && bucket == bucket_;
      const u32 peers = __ballot_sync(ALL_LANES, is_due) & (is_due ? alike : 0);
      const Total total = reduce_peers(item, peers, monoid_);
      if (is_due && !(peers & lanes_before())) totals()[slot] = monoid_(totals()[slot], total);
      __syncwarp();
      const u32 ahead = __ballot_sync(ALL_LANES, bucket > bucket_);
      if (!ahead) return;
      move_to(shuffle(bucket, __ffs(ahead) - 1));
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
  WARPKIT_FN static Total* totals() { return dynamic_shared<Total>(); }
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
  const auto items = static_cast<const typename Monoid::Item*>(a.monoid.items) + begin;
  const Index* const indices = static_cast<const Index*>(a.monoid.indices) + begin;

  // An index that is out of range lies wherever the sort has put it.
  const auto bucket_of = [&](u32 index) { return min(index >> a.table_bits & a.bucket_mask, last_bucket); };
  const auto bucket_at = [&](u32 at) { return begin + at < count ? bucket_of(indices[at]) : last_bucket; };
  const u32 first_bucket = blockIdx.x ? bucket_at(0) : 0, next_bucket = bucket_at(mine);
  if (blockIdx.x == 0 && lane_index() == 0)
    a.bucket_starts[0] = 0, a.bucket_starts[last_bucket + 1] = gridDim.x + last_bucket;

  WarpTable<Monoid> table(a, first_bucket);
#pragma unroll 1
  for (u64 first = 0; first < mine; first += BATCH * WARP_SIZE) {
    const u32 last = mine - 1 - first;
    Array<Index, BATCH> loaded_indices;
    Array<typename Monoid::Item, BATCH> loaded;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const u32 at = u32(first) + min(i * WARP_SIZE + lane_index(), last);
      loaded_indices[i] = indices[at], loaded[i] = items[at];
    }
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const Index index = loaded_indices[i];
      const bool counts = i * WARP_SIZE + lane_index() <= last && index < groups;
      table.add(bucket_of(index), index, counts, Monoid{a.monoid}.map(loaded[i], 0));
    }
  }
  table.move_to(next_bucket);
  table.flush();
}

}  // namespace warpkit::detail
