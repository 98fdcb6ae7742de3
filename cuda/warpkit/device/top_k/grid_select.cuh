// Top-k for any k, and the k-th value, in two reads. A segment has one block or many, each with a part of it.
//
//   1. The blocks narrow down where the k-th is, until only a few items are in question (kth_search.cuh).
//   2. Each reads its part again. It flags the items ahead of those in a bitmap, and lists those as candidates.
//   3. Every block gets all the candidates, ranks them, and flags its own that make the best k.
//   4. Each block compacts its bitmap, and so writes its results in index order.
// If the results are wanted best first, they go to the first block instead, which sorts them.
//
// Dynamic shared memory holds
//
//   in steps 1 and 2:  | histogram | candidates' positions | bins of the first octets, as many as fit | bitmap |
//   later:             | the layout of candidates.cuh                          |                    | bitmap |
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/bitmap.cuh>
#include <warpkit/device/top_k/candidates.cuh>
#include <warpkit/device/top_k/kth_search.cuh>
#include <warpkit/device/top_k/part_list.cuh>
#include <warpkit/device/top_k/ranks.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 GRID_SELECT_THREADS = 512;  // The most in a block.
// The most candidates for each thread, and the most results that it can sort.
WARPKIT_MIRROR constexpr u32 GRID_SELECT_CANDIDATES = 4;

// A thread's positions in a batch of results. They take the place of the candidates and of the sort's workspace, or of
// the workspace alone if they are to be sorted. An odd number avoids bank conflicts where every item is a result.
constexpr u32 STAGED_RESULTS = 2 * (BUCKET_SORT_ITEMS + GRID_SELECT_CANDIDATES) - 1;

// A job is a segment, or one rank of it, or one window of it. Jobs of several parts exchange data through a room each.
WARPKIT_MIRROR struct GridSelectArguments {
  TopKArguments top_k;
  Ranks ranks;
  SegmentPart* list;  // An entry for each block. If null, a job has `parts` blocks, and uses those that it needs.
  u32* exits;         // These are zeros between launches: a counter for each room,
  u64* sums;          // a histogram for each room and pass,
  void* slots;        // space in each room for the candidates and as many results,
  u64* flagged;       // and a slot for each block.
  u32 jobs_each;      // For each segment. Without ranks, each has MAX_RANKED_ROW items of it, and k results of its own.
  u32 parts;          // With a list, the fewest that a job of several has.
  u32 part_length;    // The most items in a part, if there is no list.
  u32 kept_octets;    // How many have room for their bins.
  u32 bitmap_octets;  // The bitmap has a word more.
  u32 bitmap_start;   // In words.
  u32 sorts;          // Whether the results are wanted best first.
};

template <class T>
class GridSelect {
  using K = Key<T>;
  using S = PackedKey<T>;
  using Octet = Array<T, OCTET>;

 public:
  // What is needed only late. It stays in shared memory, since every thread would otherwise spill a copy of its own.
  struct Job {
    u64 output, begin, window;  // As in TopKResults.
    u32 room;
    u32 which;  // Of the segment's jobs.
  };

  struct Storage {
    Job job;
    typename KthSearch<T>::Storage search;
    MinMaxStorage<K> min_max;
    BlockStorage<u32, DYNAMIC> scan;
    S kth;
    u32 listed, flagged, earlier, passes;
  };

  WARPKIT_FN GridSelect(const GridSelectArguments& a, const Job& job, const RowPart<T>& row, u32 part, u32 parts,
                        Storage& storage)
      : a_(a),
        part_(part),
        parts_(parts),
        storage_(storage),
        row_(row),
        candidates_(GRID_SELECT_CANDIDATES * blockDim.x, storage.search.radix) {
    candidates_.clear_histogram();
    if (threadIdx.x == 0) storage.job = job, storage.listed = storage.flagged = storage.earlier = 0;
    __syncthreads();
  }

  WARPKIT_FN TopKResults<T> results() const {
    return {a_.top_k, storage_.job.output, storage_.job.begin, storage_.job.window};
  }

  // Steps 1 to 3. This ends in a barrier.
  WARPKIT_FN void find(u32 k) {
    KthSearch<T> search(row_, a_.top_k.order, k, Candidates<S>::histogram(), sums(), parts_, storage_.search);
    u32 flagged = 0;
    search.narrow(candidates_.capacity(), kept_bins(), a_.kept_octets, [&](u32 octet, ItemFlags flags) {
      flag_and_list(octet, flags);
      flagged += __popc(flags.ahead);
    });
    if (parts_ > 1) atomicAdd(&storage_.flagged, flagged);
    __syncthreads();
    if (threadIdx.x == 0) storage_.passes = search.passes;
    candidates_.count = search.inside;
    share_candidates(search.earlier());
    __syncthreads();
    if (parts_ > 1 && threadIdx.x == blockDim.x - 1) exit_ = atomicInc(a_.exits + storage_.job.room, parts_ - 1);

    candidates_.sort(search.wanted, storage_.min_max, [&](u32 rank, S key) {
      const u32 bit = position_of(key) + row_.skipped - row_.first * OCTET;
      if (rank == search.wanted - 1) storage_.kth = key;
      if (position_of(key) + row_.skipped < row_.first * OCTET) {
        atomicAdd(&storage_.earlier, 1);
      } else if (bit < a_.bitmap_octets * OCTET) {
        atomicOr(bitmap() + bit / 32, 1 << bit % 32);
      }
    });
    __syncthreads();
  }

  WARPKIT_FN u32 kth_position() const { return position_of(storage_.kth); }

  // Step 4. The whole block calls `put(first rank, count, position_of)` on each batch of results.
  template <class Put>
  WARPKIT_FN void write(Put put) const {
    u32* const stage = positions();
    u32 rank = storage_.earlier;
#pragma unroll 1
    for (u32 first = row_.first; first < row_.end; first += a_.bitmap_octets) {
      const u32 end = min(first + a_.bitmap_octets, row_.end), start = first * OCTET - row_.skipped;
      if (first > row_.first) flag_again(first, end);
      rank += compact_bitmap(
          bitmap(), (end - first) * OCTET, stage, STAGED_RESULTS * blockDim.x, storage_.scan,
          [&](u32 done, u32 count) { put(rank + done, count, [&](u32 at) { return start + stage[at]; }); });
    }
  }

  // Takes a batch of results for `sort`.
  template <class PositionOf>
  WARPKIT_FN void hold(u32 first, u32 count, PositionOf position_of) const {
    pack(count, position_of, parts_ > 1 ? slots() + candidates_.capacity() + first : nullptr,
         candidates_.keys() + first);
  }

  // Calls `put(rank, key, position)` on each of the k results that are held.
  template <class Put>
  WARPKIT_FN void sort(u32 k, Put put) {
    if (part_ > 0) return;
    if (parts_ > 1) {
      S* const held = slots() + candidates_.capacity();
      for_each_published(held, k, [&](S key, u32 at) { candidates_.keys()[at] = key, held[at] = 0; });
    }
    candidates_.clear_histogram();
    __syncthreads();
    Candidates<S> results = candidates_;
    results.count = k;
    results.sort(k, storage_.min_max, [&](u32 rank, S key) { put(rank, key_of(key), position_of(key)); });
  }

  // The last block to have read what the parts exchanged clears it.
  WARPKIT_FN void clean_up() const {
    if (parts_ == 1 || !__syncthreads_or(exit_ == parts_ - 1)) return;
#pragma unroll 1
    for (u32 at = 2 * threadIdx.x; at < storage_.passes * BINS_PER_THREAD * blockDim.x; at += 2 * blockDim.x)
      store_aligned(sums() + at, Array<u64, 2>{});
#pragma unroll 1
    for (u32 at = threadIdx.x; at < candidates_.count; at += blockDim.x) slots()[at] = 0;
    if (threadIdx.x < parts_) flagged()[threadIdx.x] = 0;
  }

 private:
  const GridSelectArguments& a_;
  const u32 part_, parts_;
  Storage& storage_;
  const RowPart<T> row_;
  Candidates<S> candidates_;
  u32 exit_ = 0;

  WARPKIT_FN KeyOrder order() const { return GivenOrder<T>{a_.top_k.order}(); }
  // Tiebreaks fill their 32 bits from the top, so that the sort's bins can tell ties apart.
  WARPKIT_FN u32 shift() const { return 32 - bit_width(row_.length | 1); }
  WARPKIT_FN u32 position_of(S key) const { return ~u32(key) >> shift(); }
  WARPKIT_FN static u32* positions() { return reinterpret_cast<u32*>(Candidates<S>::workspace()); }
  WARPKIT_FN OctetBins* kept_bins() const { return reinterpret_cast<OctetBins*>(positions() + candidates_.capacity()); }
  WARPKIT_FN u32* bitmap() const { return dynamic_shared<u32>() + a_.bitmap_start; }
  WARPKIT_FN u64* sums() const {
    return a_.sums + storage_.job.room * KTH_SEARCH_PASSES * BINS_PER_THREAD * blockDim.x;
  }
  WARPKIT_FN S* slots() const { return static_cast<S*>(a_.slots) + storage_.job.room * 2 * candidates_.capacity(); }
  WARPKIT_FN u64* flagged() const { return a_.flagged + blockIdx.x - part_; }

  // Step 2. Flags that the bitmap has no room for are only counted.
  WARPKIT_FN void flag_and_list(u32 octet, ItemFlags flags) const {
    if (octet - row_.first < a_.bitmap_octets) reinterpret_cast<u8*>(bitmap())[octet - row_.first] = flags.ahead;
#pragma unroll 1
    for (; flags.inside; flags.inside &= flags.inside - 1)
      positions()[atomicInc(&storage_.listed, ~0u)] = octet * OCTET - row_.skipped + __ffs(flags.inside) - 1;
  }

  // Fills the bitmap for later octets of a long part, once the k-th is known.
  WARPKIT_FN void flag_again(u32 first, u32 end) const {
    const u32 last = kth_position() + row_.skipped;
    const OrderRange<K> kth = {{key_of(storage_.kth), key_of(storage_.kth)}, {last / OCTET, last / OCTET}};
    row_.each_octet(
        first, end, [] { __syncthreads(); },
        [&](const Octet& items, u32 octet, u32 present) {
          const ItemFlags flags = kth.classify(keys_of(items, order()), octet, present);
          reinterpret_cast<u8*>(bitmap())[octet - first] =
              flags.ahead | (flags.inside & WHOLE_OCTET >> (OCTET - 1 - last % OCTET));
        });
    __syncthreads();
  }

  // Makes packed keys of the items at some positions. It publishes them in `slots` or, if that is null, stores them
  // `here`.
  template <class PositionOf>
  WARPKIT_FN void pack(u32 count, PositionOf position_of, S* slots, S* here) const {
#pragma unroll 2
    for (u32 at = threadIdx.x; at < count; at += blockDim.x) {
      const u32 position = position_of(at);
      const S key = pack_key(order().key(row_.items[position]), ~(position << shift()));
      slots ? publish(slots + at, key) : void(here[at] = key);
    }
  }

  // Gives this block all the parts' candidates, and the number of items that earlier parts have flagged.
  WARPKIT_FN void share_candidates(u32 first_slot) const {
    if (parts_ > 1 && threadIdx.x == blockDim.x - 1) publish(flagged() + part_, storage_.flagged + 1);
    const auto listed = [](u32 at) { return positions()[at]; };
    pack(storage_.listed, listed, parts_ > 1 ? slots() + first_slot : nullptr, candidates_.keys());
    if (parts_ == 1) return;
    for_each_published(slots(), candidates_.count, [&](S key, u32 at) { candidates_.keys()[at] = key; });
    add_earlier_counts(flagged(), part_, parts_, &storage_.earlier);
  }
};

// If a job has several parts, the launch is cooperative, and a block has at least a thread for each part.
template <class T>
WARPKIT_FN void grid_select(const GridSelectArguments& arguments) {
  __shared__ typename GridSelect<T>::Storage storage;
  const TopKArguments& a = arguments.top_k;
  const Ranks& ranks = arguments.ranks;

  // Plan, before the kernel ahead has ended if the lengths are known.
  if (a.shape.kind != SHAPE_ROWS) pdl_wait();
  const SegmentPart listed = arguments.list ? take_listed_part(arguments.list) : SegmentPart{};
  const u32 part = arguments.list ? listed.part : blockIdx.x % arguments.parts;
  const u32 room = (blockIdx.x - part) / arguments.parts, job = arguments.list ? listed.segment : room;
  const u32 segment = job / arguments.jobs_each, which = job % arguments.jobs_each;
  const Span span = a.shape.segment(segment);
  const u64 window = ranks.count ? 0 : min(which * MAX_RANKED_ROW, span.length);
  const u32 length = min(span.length - window, MAX_RANKED_ROW);
  const u32 parts = arguments.list ? listed.parts : max(div_ceil(length, arguments.part_length), 1u);
  if (part >= parts) return;
  const u32 k = ranks.depth(which, length, a.k);
  const RowPart<T> row(static_cast<const T*>(a.items) + span.begin + window, length, part, parts);
  GridSelect<T> select(arguments, {ranks.count ? segment : job, span.begin + window, window, room, which}, row, part,
                       parts, storage);
  pdl_wait();
  pdl_launch_dependents();

  if (ranks.count) {
    if (k > length) return part + threadIdx.x == 0 ? select.results().pad(ranks.first + which) : void();
  } else if (length <= a.k) {
    select.results().pad_from(length, part, parts);
    if (length == 0 || !arguments.sorts) return select.results().put_all(length, part, parts);
  }
  select.find(k);
  if (ranks.count) {
    if (part + threadIdx.x == 0) select.results().put(ranks.first + storage.job.which, select.kth_position());
  } else {
    select.write([&](u32 first, u32 count, auto position_of) {
      arguments.sorts ? select.hold(first, count, position_of)
                      : select.results().put_batches(first, count, position_of);
    });
    if (arguments.sorts)
      select.sort(k, [&](u32 rank, Key<T> key, u32 position) { select.results().put(rank, key, position); });
  }
  select.clean_up();
}

}  // namespace warpkit::detail
