// Scatter-reduce of single items by privatisation: each block has a table of totals in shared memory.
//
// If there are more groups than a table holds, they come in buckets of that many, and the radix sort has put the items
// in the order of their buckets. The work is a bucket's items, its table, the next bucket's items, and so on. A block
// takes an equal share of that, so neither a huge bucket nor many small ones hold it up. A warp takes 32 items at once:
//   1. Each lane sets its bit in a mask for its group, and so finds the lanes that have the same. They combine their
//      items in a tree, by shuffles.
//   2. The first of them adds the result to the table. The warps take turns at that, in a fixed order.
//   3. Where a bucket ends, and where the share does, the table is written out. It has the results if no other block
//      had a part of that bucket. Otherwise it becomes a row of partials, for partials.cuh.
//
// With B blocks, block b's row is b for a bucket that goes on after it, and B + b for one that ends in it:
//
//   blocks    |     0     |           1           |     2     |
//   buckets   |        0        |    1    |         2         |
//   rows      |     0     | B+1 | results |   1   |    B+2    |
//
//   shared memory:  | each warp's masks | a total for each slot | a spare total for each lane |
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/search.cuh>
#include <warpkit/device/scatter_reduce/arguments.cuh>
#include <warpkit/warp/segmented.cuh>

namespace warpkit::detail {

// More would wait longer for their turns, and fewer would leave a multiprocessor too few beside large tables.
WARPKIT_MIRROR constexpr u32 TABLE_WARPS = 4;
// For 32-bit totals. With larger tables, so few blocks fit a multiprocessor that sorting is quicker.
WARPKIT_MIRROR constexpr u32 TABLE_MOST_BITS = 13;
// The items that a thread has in flight.
WARPKIT_MIRROR constexpr u32 TABLE_BATCH = 8;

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

// Lanes compare MASK_BITS of their slots through shared memory, and the other VOTED_BITS by votes.
template <class Monoid, class Result, u32 MASK_BITS, u32 VOTED_BITS>
class Table {
  using Total = typename Monoid::Total;

 public:
  WARPKIT_FN Table(const ScatterReduceArguments& a, u32 bucket)
      : a_(a), monoid_{a.monoid}, bucket_(bucket), is_whole_(blockIdx.x == 0) {
    for (u32 slot = threadIdx.x; slot < size() + WARP_SIZE; slot += THREADS) totals()[slot] = monoid_.identity();
    for (u32 i = lane_index(); i < MASKS; i += WARP_SIZE) masks()[i] = 0;
    __syncthreads();
  }

  WARPKIT_FN u32 bucket() const { return bucket_; }

  // Adds those of the items whose groups are in the table's bucket. The others go to spare totals, which needs no
  // branch. The whole block calls it.
  template <class Index, u32 N>
  WARPKIT_FN void add(const Array<Index, N>& indices, Array<Total, N> items) {
    Array<u32, N> slots, peers;
#pragma unroll
    for (u32 i = 0; i < N; i++)
      slots[i] = indices[i] - first_group(), peers[i] = match(slots[i], indices[i] - first_group() < groups());
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      items[i] = reduce_peers(items[i], peers[i], monoid_);
      if (!is_first_of(peers[i])) slots[i] = size() + lane_index();
    }
#pragma unroll 1
    for (u32 turn = 0; turn < TABLE_WARPS; turn++) {
      if (turn == warp_) {
#pragma unroll
        for (u32 i = 0; i < N; i++) totals()[slots[i]] = monoid_(totals()[slots[i]], items[i]), __syncwarp();
      }
      __syncthreads();
    }
  }

  // Step 3, for each bucket before this one.
  WARPKIT_FN void move_to(u32 bucket) {
#pragma unroll 1
    while (bucket_ < bucket) {
      if (is_whole_) {
        flush(static_cast<Result*>(a_.monoid.results) + first_group(), groups());
      } else {
        flush_to_row(gridDim.x + blockIdx.x);
      }
      bucket_++, is_whole_ = true;
      if (threadIdx.x == 0) a_.spans.first_blocks[bucket_] = blockIdx.x;
    }
  }

  WARPKIT_FN void flush_to_row(u32 row) const {
    flush(static_cast<Total*>(a_.partials) + (u64(row) << a_.table_bits), size());
  }

 private:
  static constexpr u32 THREADS = TABLE_WARPS * WARP_SIZE, MASKS = 1 << MASK_BITS;

  template <class T>
  WARPKIT_FN void flush(T* to, u32 count) const {
#pragma unroll 4
    for (u32 slot = threadIdx.x; slot < count; slot += THREADS)
      to[slot] = T(totals()[slot]), totals()[slot] = monoid_.identity();
    __syncthreads();
  }

  // The lanes that are due and have this one's slot, or none if it is not due. The masks end as zeros again.
  WARPKIT_FN u32 match(u32 slot, bool is_due) const {
    u32* const mask = masks() + slot % MASKS;
    const u32 own = u32(is_due) << lane_index();
    atomicOr(mask, own);
    __syncwarp();
    u32 alike = *mask;
    __syncwarp();
    if (is_first_of(alike)) *mask = 0;
    __syncwarp();
    if constexpr (VOTED_BITS > 0) alike &= lanes_matching<VOTED_BITS>(slot >> MASK_BITS);
    return is_due ? alike : 0;
  }

  WARPKIT_FN u32* masks() const { return dynamic_shared<u32>() + warp_ * MASKS; }
  WARPKIT_FN static Total* totals() { return reinterpret_cast<Total*>(dynamic_shared<u32>() + TABLE_WARPS * MASKS); }
  WARPKIT_FN u32 size() const { return 1 << a_.table_bits; }
  WARPKIT_FN u32 first_group() const { return bucket_ << a_.table_bits; }
  WARPKIT_FN u32 groups() const { return min(u32(a_.groups) - first_group(), size()); }

  const ScatterReduceArguments& a_;
  const Monoid monoid_;
  const u32 warp_ = shuffle(warp_index(), 0);  // The shuffle tells the compiler that the lanes agree.
  u32 bucket_;
  bool is_whole_;  // Whether the bucket began in this block.
};

// The items in the order of their buckets.
template <class Index, bool HAS_BUCKETS>
struct BucketedItems {
  const ScatterReduceArguments& a;
  const Index* indices = static_cast<const Index*>(a.monoid.indices);
  u32 count = a.monoid.plan.shape.segment(0).length;
  u32 last_bucket = HAS_BUCKETS ? u32(a.groups - 1) >> a.table_bits : 0;

  // An index that is out of range lies wherever the sort has put it.
  WARPKIT_FN u32 bucket_of(u32 index) const { return min(index >> a.table_bits & a.bucket_mask, last_bucket); }

  struct Start {
    u32 item, bucket;
  };

  // Where a block's share of the work begins. Whole warps call it.
  WARPKIT_FN Start start_of(u32 block) const {
    const u64 cost = a.bucket_cost, all = count + last_bucket * cost;
    const u64 work = min(block * div_ceil<u64>(all, gridDim.x * WARP_SIZE) * WARP_SIZE, all);
    if constexpr (!HAS_BUCKETS) return {u32(work), 0};
    const auto is_earlier = [&](u64 item) { return item + bucket_of(indices[item]) * cost < work; };
    const u32 item = warp_partition_point(0, count, is_earlier);
    const u32 its_bucket = item < count ? bucket_of(indices[item]) : last_bucket;
    return {item, u32(min((work - item) / cost, u64(its_bucket)))};
  }
};

template <class Monoid, class Result, class Index, u32 MASK_BITS, u32 VOTED_BITS, bool HAS_BUCKETS>
WARPKIT_FN void reduce_tables(const ScatterReduceArguments& a) {
  constexpr u32 STEP = TABLE_BATCH * TABLE_WARPS * WARP_SIZE;
  pdl_wait();
  pdl_launch_dependents();
  const BucketedItems<Index, HAS_BUCKETS> all = {a};
  const auto begin = all.start_of(blockIdx.x), end = all.start_of(blockIdx.x + 1);
  if (threadIdx.x == 0) a.spans.first_buckets[blockIdx.x] = begin.bucket;
  if (threadIdx.x == 0 && blockIdx.x == 0) a.spans.first_blocks[0] = 0;

  // A batch loads while the one before it is added. Items past the share's end are of no group.
  const u32 own = warp_index() * TABLE_BATCH * WARP_SIZE + lane_index();
  const Index* indices = all.indices + begin.item + own;
  const auto* items = static_cast<const typename Monoid::Item*>(a.monoid.items) + begin.item + own;
  u32 left = end.item - begin.item;
  Array<Index, TABLE_BATCH> loaded_indices;
  Array<typename Monoid::Item, TABLE_BATCH> loaded = {};
  Index last_index = 0;
  const auto load = [&] {
#pragma unroll
    for (u32 i = 0, at = 0; i < TABLE_BATCH; i++, at += WARP_SIZE) {
      loaded_indices[i] = ~Index(0);
      if (at < left - min(left, own)) loaded_indices[i] = indices[at], loaded[i] = items[at];
    }
    if (HAS_BUCKETS && left > 0) last_index = (indices - own)[min(left, STEP) - 1];
  };
  load();

  Table<Monoid, Result, MASK_BITS, VOTED_BITS> table(a, begin.bucket);
#pragma unroll 1
  while (left > 0) {
    const Array<Index, TABLE_BATCH> batch = loaded_indices;
    const u32 batch_end = all.bucket_of(last_index);
    Array<typename Monoid::Total, TABLE_BATCH> totals;
#pragma unroll
    for (u32 i = 0; i < TABLE_BATCH; i++) totals[i] = Monoid{a.monoid}.map(loaded[i], 0);
    left -= min(left, STEP), indices += STEP, items += STEP;
    load();
#pragma unroll 1
    while (true) {
      table.add(batch, totals);
      if (table.bucket() >= batch_end) break;
      table.move_to(table.bucket() + 1);
    }
  }
  const bool is_last = blockIdx.x + 1 == gridDim.x;
  table.move_to(end.bucket + is_last);
  if (!is_last) table.flush_to_row(blockIdx.x);
}

}  // namespace warpkit::detail
