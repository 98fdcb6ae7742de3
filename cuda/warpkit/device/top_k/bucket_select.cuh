// Bucket select: top-k and the k-th value of rows that fit in their blocks' registers, in one read and two exchanges.
//
//   1. A row's blocks count its items in linear bins, and find the bin of the k-th (held_items.cuh).
//   2. The items of that bin become candidates: packed keys in slots that every block reads.
//   3. The blocks rank the candidates by counting, and flag their own that make the best k.
//   4. Each block compacts its flags, and so writes its results in index order.
//
// If the results are wanted best first, the items of the earlier bins become candidates too, grouped by bin. A rank is
// then where a bin starts, plus how many of its keys are greater, and each block ranks and writes a share of the slots.
//
// Dynamic shared memory holds
//
//   | what held_items.cuh has | the slots' keys, and a margin | unless it sorts: a u32 a thread, and a u16 an item |
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/bucket_sort.cuh>
#include <warpkit/device/top_k/held_items.cuh>
#include <warpkit/device/top_k/ranks.cuh>

namespace warpkit::detail {

// A thread's items. Floats also have a kernel with twice as many, which does not sort.
WARPKIT_MIRROR constexpr u32 BUCKET_SELECT_ITEMS = 8;
WARPKIT_MIRROR constexpr u32 BUCKET_SELECT_THREADS = 1024;  // The most in a block.

// The most lanes that rank one key, each against four others at a time. Zeros follow the keys, for a last such step.
constexpr u32 RANKING_LANES = 4;
WARPKIT_MIRROR constexpr u32 RANKING_MARGIN = 4 * 4;

// Past so many for each thread, a merge sort is quicker than ranking by counting.
constexpr u32 MOST_COMPARISONS = 128;

// A job is a segment, or one rank of it. If it has several blocks, they exchange data through its share of the three
// pointers, which are zeros between launches.
WARPKIT_MIRROR struct BucketSelectArguments {
  TopKArguments top_k;
  Ranks ranks;
  u32* exits;
  u64* sums;     // HELD_PASSES words for each thread of a block.
  void* slots;   // Packed keys:  | `capacity` candidates | a count for each part | 2 * HELD_PASSES for each part |
  u32 parts;     // A job has so many blocks, and uses those that it needs.
  u32 few;       // The most items in a bin that are ranked by comparing every pair.
  u32 capacity;  // That many, and k more if it sorts. No more are needed than a segment has items.
  u32 sorts;     // Whether the results are wanted best first. Then a block has no fewer items than the capacity.
};

template <class T, u32 N>
class BucketSelect {
  using S = PackedKey<T>;
  using Held = HeldItems<T, N>;

 public:
  struct Storage {
    typename Held::Storage held;
    BlockStorage<u32, DYNAMIC> scan;
    u32 earlier;  // The results of the earlier parts.
  };

  WARPKIT_FN BucketSelect(const BucketSelectArguments& a, const TopKResults<T>& results, u32 length, u32 job, u32 part,
                          u32 parts, Storage& storage)
      : a_(a),
        results_(results),
        job_(job),
        part_(part),
        parts_(parts),
        slots_(static_cast<S*>(a.slots) + job * (a.capacity + (1 + 2 * HELD_PASSES) * a.parts)),
        storage_(storage),
        held_({results.items(), length, {a.top_k.order}},
              {part, parts, a.sums + job * HELD_PASSES * blockDim.x, counts() + parts}, a.few, storage.held) {
    Held::clear_histogram();
    if (!sorts()) won()[threadIdx.x] = 0;
    if (threadIdx.x == 0) storage.earlier = 0;
  }

  WARPKIT_FN bool sorts() const { return N == BUCKET_SELECT_ITEMS && a_.sorts; }

  // Writes the best k or, if ranks are wanted, the k-th as this `result` of the segment.
  WARPKIT_FN void select(u32 k, u32 result) {
    held_.find(k, sorts());
    if (__builtin_expect(held_.search.is_constant, 0)) {
      write_first(k, result);
    } else {
      sorts() ? write_best_first(k) : write_in_index_order(result);
    }
    clean_up();
  }

 private:
  const BucketSelectArguments& a_;
  const TopKResults<T>& results_;
  const u32 job_, part_, parts_;
  S* const slots_;
  Storage& storage_;
  Held held_;
  u32 candidates_, exit_ = 0;

  WARPKIT_FN static S* keys() { return reinterpret_cast<S*>(Held::rest()); }
  // For each thread, flags of its candidates that make the best k.
  WARPKIT_FN u32* won() const { return reinterpret_cast<u32*>(keys() + a_.capacity + RANKING_MARGIN); }
  WARPKIT_FN S* counts() const { return slots_ + a_.capacity; }
  WARPKIT_FN u32 first_position() const { return part_ * blockDim.x * N; }

  // Step 2. `list(put)` gives each candidate's slot and key.
  template <class List>
  WARPKIT_FN void share(List list) const {
    if (parts_ > 1) return list([&](u32 slot, S key) { publish(slots_ + slot, key); });
    list([](u32 slot, S key) { keys()[slot] = key; });
  }

  // Waits for some of the slots. This ends in a barrier.
  WARPKIT_FN void collect(u32 first, u32 end) {
    if (threadIdx.x < RANKING_MARGIN) keys()[end + threadIdx.x] = 0;
#pragma unroll 1
    for (u32 slot = first + threadIdx.x; parts_ > 1 && slot < end; slot += blockDim.x)
      keys()[slot] = await<1>(slots_, slot, end)[0];
    __syncthreads();
    if (parts_ > 1 && threadIdx.x == blockDim.x - 1) exit_ = atomicInc(a_.exits + job_, parts_ - 1);
  }

  // The best of equal items are the first.
  WARPKIT_FN void write_first(u32 k, u32 result) {
    collect(0, candidates_ = 0);
    if (!a_.ranks.count) return results_.put_all(k, part_, parts_);
    if (part_ + threadIdx.x == 0) results_.put(result, k - 1);
  }

  WARPKIT_FN void write_best_first(u32 k) {
    const HeldSearch& search = held_.search;
    candidates_ = k - search.wanted + search.inside;
    share([&](auto put) { held_.list_by_bin(put); });
    const u32 each = parts_ > 1 ? div_ceil(candidates_, parts_) : candidates_;
    const u32 first = min(part_ * each, candidates_), end = min(first + each, candidates_);

    // The bins of this block's share end within a few slots of it, unless they are crowded.
    const u32 margin = search.is_crowded ? candidates_ : a_.few;
    collect(first - min(first, margin), min(end + margin, candidates_));
    const auto slots_of = [&](S key) { return held_.slots_of(key); };
    const auto put = [&](u32 rank, S key) {
      if (rank < k) results_.put(rank, key_of(key), held_.row.position_of(key));
    };
    if (search.is_crowded && each * candidates_ > MOST_COMPARISONS * blockDim.x) {
      // Few for each thread are quicker, and an odd number avoids bank conflicts.
      candidates_ <= 3 * blockDim.x ? merge_sort_descending<3>(keys(), candidates_)
                                    : merge_sort_descending<BUCKET_SELECT_ITEMS + 1>(keys(), candidates_);
#pragma unroll 1
      for (u32 rank = first + threadIdx.x; rank < end; rank += blockDim.x) put(rank, keys()[rank]);
    } else if (each * RANKING_LANES <= blockDim.x) {
      rank_slots<RANKING_LANES>(first, end, slots_of, put);
    } else {
      rank_slots<1>(first, end, slots_of, put);
    }
  }

  // Calls `emit(rank, key)` for the keys of some slots. `slots_of(key)` gives the first slot of its bin, and the one
  // after the last. It does no harm to count past that, since the keys there are less.
  template <u32 LANES, class SlotsOf, class Emit>
  WARPKIT_FN static void rank_slots(u32 first, u32 end, SlotsOf slots_of, Emit emit) {
#pragma unroll 1
    for (u32 slot = first + threadIdx.x / LANES; slot - lane_index() / LANES < end; slot += blockDim.x / LANES) {
      const S key = keys()[min(slot, end - 1)];
      const auto [start, stop] = slots_of(key).items;
      u32 ahead = 0;
#pragma unroll 1
      for (u32 other = start + threadIdx.x % LANES; other < stop; other += 4 * LANES) {
#pragma unroll
        for (u32 i = 0; i < 4; i++) ahead += key < keys()[other + i * LANES];
      }
      ahead = warp_reduce(ahead, Sum{}, LANES);
      if (slot < end && threadIdx.x % LANES == 0) emit(start + ahead, key);
    }
  }

  // Steps 2 to 4. A job for a rank leaves out the last.
  WARPKIT_FN void write_in_index_order(u32 result) {
    const HeldSearch& search = held_.search;
    candidates_ = search.inside;
    share([&](auto put) { held_.list_inside(put); });
    if (parts_ > 1) share_counts();
    collect(0, candidates_);

    const auto all_slots = [&](S) { return Array<u32, 2>{0, candidates_}; };
    rank_slots<RANKING_LANES>(0, candidates_, all_slots, [&](u32 rank, S key) {
      const i32 at = held_.row.position_of(key) - first_position();
      if (rank >= search.wanted || at >= i32(blockDim.x * N)) return;
      if (at < 0) return void(atomicAdd(&storage_.earlier, 1));
      atomicOr(won() + u32(at) / N, 1 << u32(at) % N * 2);
      if (a_.ranks.count && rank == search.wanted - 1) results_.put(result, first_position() + at);
    });
    if (a_.ranks.count) return;
    __syncthreads();
    compact(search.flags.ahead | won()[threadIdx.x]);
  }

  // Counts the earlier parts' items that are ahead of the candidates.
  WARPKIT_FN void share_counts() const {
    const u32 ahead = block_reduce<DYNAMIC>(u32(__popc(held_.search.flags.ahead)), Sum{}, storage_.scan);
    if (threadIdx.x == 0) publish(counts() + part_, S(ahead + 1));
    add_earlier_counts(counts(), part_, parts_, &storage_.earlier);
  }

  WARPKIT_FN void compact(u32 flags) const {
    const Prefix<u32> places = block_exclusive_sum<DYNAMIC>(u32(__popc(flags)), storage_.scan);
    u16* const stage = reinterpret_cast<u16*>(won() + blockDim.x);
#pragma unroll 1
    for (u16* to = stage + places.before + __popc(flags); flags;) {
      const u32 bit = bit_width(flags) - 1;
      *--to = threadIdx.x * 2 * N + bit, flags ^= 1 << bit;
    }
    __syncthreads();
    const auto position_of = [&](u32 at) { return first_position() + stage[at] / 2; };
    if (places.total <= blockDim.x) {
      if (threadIdx.x < places.total) results_.put(storage_.earlier + threadIdx.x, position_of(threadIdx.x));
      return;
    }
    results_.put_batches(storage_.earlier, places.total, position_of);
  }

  // The last block to have read what the parts exchanged clears it.
  WARPKIT_FN void clean_up() const {
    if (parts_ == 1 || !__syncthreads_or(exit_ == parts_ - 1)) return;
    held_.clean_up();
#pragma unroll 1
    for (u32 slot = threadIdx.x; slot < candidates_; slot += blockDim.x) slots_[slot] = 0;
    if (threadIdx.x < parts_) counts()[threadIdx.x] = 0;
  }
};

// If a job has several parts, the launch is cooperative.
template <class T, u32 N>
WARPKIT_FN void bucket_select(const BucketSelectArguments& arguments) {
  __shared__ typename BucketSelect<T, N>::Storage storage;
  const TopKArguments& a = arguments.top_k;
  const Ranks& ranks = arguments.ranks;

  // Plan, before the kernel ahead has ended if the lengths are known.
  if (a.shape.kind != SHAPE_ROWS) pdl_wait();
  const u32 job = arguments.parts > 1 ? blockIdx.x / arguments.parts : blockIdx.x;
  const u32 segment = ranks.count > 1 ? job / ranks.count : job;
  const u32 part = blockIdx.x - job * arguments.parts, which = ranks.count > 1 ? job - segment * ranks.count : 0;
  const Span span = a.shape.segment(segment);
  const u32 length = span.length, parts = ((max(length, 1u) - 1) >> (bit_width(blockDim.x * N) - 1)) + 1;
  if (part >= parts) return;
  const u32 k = ranks.depth(which, length, a.k);
  const TopKResults<T> results = {a, segment, span.begin};
  BucketSelect<T, N> select(arguments, results, length, job, part, parts, storage);
  pdl_wait();
  pdl_launch_dependents();

  if (ranks.count) {
    if (k > length) return part + threadIdx.x == 0 ? results.pad(ranks.first + which) : void();
  } else if (length <= a.k) {
    results.pad_from(length, part, parts);
    if (length == 0 || !select.sorts()) return results.put_all(length, part, parts);
  }
  select.select(k, ranks.first + which);
}

}  // namespace warpkit::detail
