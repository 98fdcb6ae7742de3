// Threshold select: top-k of long segments in little more than one read, by a threshold from group maxima.
//
// The k-th largest group maximum is a lower bound of the k-th largest item, since k different items reach it. Dr. Top-k
// (Gaihre and others, 2021) calls those maxima delegates.
//   1. A segment's blocks find the maximum of each group of its items (row_groups.cuh).
//   2. The block that started last collects them (common/exchange.cuh), and finds that bound by radix select. If most
//      groups tie, the row's first items give a tighter one.
//   3. It reads again only the groups that reach the bound. Their items that do are its candidates. If those overflow,
//      radix select tightens the bound.
//   4. It sorts the best k candidates, by key or by index, and writes them.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/exchange.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/candidates.cuh>
#include <warpkit/device/top_k/part_list.cuh>
#include <warpkit/device/top_k/row_groups.cuh>
#include <warpkit/device/top_k/tops.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct ThresholdSelectArguments {
  TopKArguments top_k;
  SegmentPart* list;  // An entry for each block. If null, a segment has `parts` blocks, and uses those that it needs.
  u32* tickets;       // One for each block. These two are zeros between launches.
  void* slots;        // `block_slots` packed keys for each block.
  u32 block_slots;
  u32 parts;
  u32 part_length;  // The most items for one of several blocks.
  u32 capacity;     // For candidates.
  u32 has_windows;  // Whether each part is a window: the items of a block alone, with k results of its own.
};

template <class T>
class ThresholdSelect {
  using K = Key<T>;
  using S = PackedKey<T>;

 public:
  struct Storage {
    RadixSelectStorage radix;
    MinMaxStorage<K> min_max;
    alignas(16) K tops[TOPS];
    K bound;
    u32 listed, relisted, appended, refilled, head_end;
  };

  // `slots` is null if the row has only this block. Otherwise it has room for `most_groups`.
  WARPKIT_FN ThresholdSelect(const RankedRow<T>& row, u32 k, S* slots, u32 most_groups, Candidates<S>& candidates,
                             Storage& storage)
      : row_(row), groups_(row, k, most_groups), k_(k), slots_(slots), candidates_(candidates), storage_(storage) {
    candidates.clear_histogram();
    if (threadIdx.x == 0) storage.bound = storage.listed = storage.relisted = storage.appended = 0;
  }

  // Step 1. The parts take turns at the tiles.
  WARPKIT_FN void find_maxima(u32 part, u32 parts) {
    groups_.find_maxima(warp_index() * parts + part, blockDim.x / WARP_SIZE * parts, [&](u32 group, S maximum) {
      slots_ ? publish(slots_ + group, maximum) : void(candidates_.keys()[group] = maximum);
    });
  }

  // Steps 2 and 3, which leave k candidates or more. This ends in a barrier.
  WARPKIT_FN void find_candidates() {
    const S scalar = row_.scalar_key(threadIdx.x);
    if (!slots_) __syncthreads();
    if (__builtin_expect(!list_quickly(), 0)) list_exactly();
#pragma unroll 1
    for (u32 group = threadIdx.x; slots_ && group < groups_.count(); group += blockDim.x) slots_[group] = 0;
    gather(scalar);
    if (candidates_.count <= candidates_.capacity()) return;

    const auto each = [&](auto f) {
      each_listed_vector([&](PackedVector<T> loaded, u32 vector) {
        const auto keys = row_.packed_keys(loaded, vector);
#pragma unroll
        for (u32 i = 0; i < VECTOR_ITEMS<T>; i++) f(keys[i]);
      });
      f(scalar);
    };
    const S low = candidates_.range.low;
    candidates_.fit_range(
        [&](auto f) {
          each([&](S key) {
            if (low <= key) f(key);
          });
        },
        storage_.min_max);
    candidates_.range.low = low;
    candidates_.refill(each, k_, &storage_.refilled);
  }

 private:
  const RankedRow<T>& row_;
  const RowGroups<T> groups_;
  const u32 k_;
  S* const slots_;
  Candidates<S>& candidates_;
  Storage& storage_;
  u32 listed_ = 0;

  // The list of groups is in the sort's workspace.
  WARPKIT_FN static u32* listed() { return reinterpret_cast<u32*>(Candidates<S>::workspace()); }

  // Calls `f(maximum, group)` on this thread's share of the maxima.
  template <class F>
  WARPKIT_FN void each_maximum(F f) const {
    if (slots_) return for_each_published(slots_, groups_.count(), f);
#pragma unroll 2
    for (u32 group = threadIdx.x; group < groups_.count(); group += blockDim.x) f(candidates_.keys()[group], group);
  }

  // For a small k and maxima that fit in registers, the bound is the k-th of the tops (tops.cuh).
  // Returns false if that does not apply, or if ties leave too many groups.
  WARPKIT_FN bool list_quickly() {
    const u32 count = groups_.count(), lanes = lanes_of_top();
    if (k_ > MOST_K_FOR_TOPS || count > HELD_MAXIMA * blockDim.x) return false;

    // Neighbouring groups go to different tops, since a row's best are often neighbours.
    const u32 top_number = own_top(), lane = threadIdx.x & (lanes - 1), first = lane * TOPS + top_number;
    Array<S, HELD_MAXIMA> maxima;
    if (slots_) {
      maxima = await<HELD_MAXIMA>(slots_, first, count);
      __syncwarp();
    } else {
#pragma unroll
      for (u32 i = 0, group = first; i < HELD_MAXIMA; i++, group += blockDim.x)
        maxima[i] = group < count ? candidates_.keys()[group] : S(0);
    }
    K top = 0;
#pragma unroll
    for (u32 i = 0; i < HELD_MAXIMA; i++) top = max(top, key_of(maxima[i]));
    top = warp_reduce(top, Max{}, lanes);
    if (lane == 0) storage_.tops[top_number] = top;
    __syncthreads();

    raise_to_kth_top(storage_.bound, storage_.tops, top, k_);

    const S low = candidates_.range.low = pack_key(storage_.bound, 1);
    u32 hits = 0;
#pragma unroll
    for (u32 i = 0; i < HELD_MAXIMA; i++) hits += low <= maxima[i];
    u32 at = hits ? atomicAdd(&storage_.listed, hits) : 0;
#pragma unroll
    for (u32 i = 0; i < HELD_MAXIMA; i++) {
      if (low <= maxima[i]) listed()[at++] = first + i * blockDim.x;
    }
    __syncthreads();
    listed_ = storage_.listed;
    return listed_ <= 2 * k_ + (storage_.bound ? min(count / 2, WARP_SIZE) : WARP_SIZE);
  }

  WARPKIT_FN void list_exactly() {
    candidates_.range.low = 1;
    u32 head_end = 0;
    if (groups_.count() >= k_) {
      const auto each = [&](auto f) { each_maximum([&](S maximum, u32) { f(maximum); }); };
      candidates_.fit_range(each, storage_.min_max);

      // Ties are likely if the tops' bound left too many groups, and sure if all the maxima are equal.
      const K tie = max(storage_.bound, key_of(candidates_.range.low));
      if ((tie == key_of(candidates_.range.high) || (storage_.bound && do_few_beat(tie))) && find_in_head(tie)) {
        head_end = storage_.head_end;
        candidates_.range.low = row_.packed_key(tie, row_.vector_start(head_end) - 1);
      } else {
        candidates_.narrow(each, k_, k_ / 8 + 4);
      }
    }
    // A maximum has the tiebreak of its tile's last item, so a group in the head may hold a candidate without reaching.
    const S low = candidates_.range.low;
    each_maximum([&](S maximum, u32 group) {
      if (low <= maximum || (key_of(maximum) == key_of(low) && groups_.start(group) < head_end))
        listed()[atomicAdd(&storage_.relisted, 1)] = group;
    });
    __syncthreads();
    listed_ = storage_.relisted;
  }

  // Whether fewer than k threads have a maximum above `key`. If not, it is a loose bound. This is a barrier.
  WARPKIT_FN bool do_few_beat(K key) const {
    bool is_beaten = false;
    each_maximum([&](S maximum, u32) { is_beaten |= key_of(maximum) > key; });
    return __syncthreads_count(is_beaten) < k_;
  }

  // Whether k items reach `key` in the row's first vectors, one for each thread. If so, those before `head_end` do, and
  // no later tie can be among the best. This includes barriers.
  WARPKIT_FN bool find_in_head(K key) const {
    u32 hits = 0;
    if (threadIdx.x < row_.vectors) {
      const auto keys = row_.packed_keys(row_.load(threadIdx.x), threadIdx.x);
#pragma unroll
      for (u32 i = 0; i < VECTOR_ITEMS<T>; i++) hits += key_of(keys[i]) >= key;
    }
    const Prefix<u32> places = block_exclusive_sum<DYNAMIC>(hits, storage_.radix.scan);
    if (k_ - 1 - places.before < hits) storage_.head_end = threadIdx.x + 1;
    __syncthreads();
    return places.total >= k_;
  }

  // Calls `f(loaded, vector)` on this thread's share of the listed groups' vectors that may hold a candidate. Few do,
  // so f is called from a loop of their own, with a second load that hits the L1 cache.
  template <class F>
  WARPKIT_FN void each_listed_vector(F f) const {
    const u32 bits = groups_.batch_bits();
#pragma unroll 1
    for (u32 batch = threadIdx.x; batch < listed_ << bits; batch += blockDim.x) {
      const u32 first = groups_.start(listed()[batch >> bits]) + groups_.offset(batch & ((1 << bits) - 1));
      if (first >= row_.vectors) continue;
      const auto loaded = groups_.load(first);
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < GROUP_BATCH; i++)
        add_if_at_least(hits, 1 << i, row_.best_key(loaded[i]), key_of(candidates_.range.low));
#pragma unroll 1
      for (; hits; hits &= hits - 1) {
        const u32 vector = first + (__ffs(hits) - 1) * WARP_SIZE;
        if (vector < row_.vectors) f(row_.load(vector), vector);
      }
    }
  }

  WARPKIT_FN void gather(S scalar) {
    const S low = candidates_.range.low;
    each_listed_vector([&](PackedVector<T> loaded, u32 vector) {
      candidates_.append(row_.packed_keys(loaded, vector), low, &storage_.appended);
    });
    if (low <= scalar) candidates_.append(Array<S, 1>{scalar}, low, &storage_.appended);
    __syncthreads();
    candidates_.count = storage_.appended;
  }
};

template <class T>
WARPKIT_FN void threshold_select(const ThresholdSelectArguments& arguments) {
  using S = PackedKey<T>;
  __shared__ typename ThresholdSelect<T>::Storage storage;
  const TopKArguments& a = arguments.top_k;

  // Plan, before the kernel ahead has ended if the lengths are known.
  if (a.shape.kind != SHAPE_ROWS) pdl_wait();
  SegmentPart job = {blockIdx.x / arguments.parts, blockIdx.x % arguments.parts, arguments.parts};
  if (arguments.list) job = take_listed_part(arguments.list);
  Span span = a.shape.segment(job.segment);
  u32 window = 0;
  if (arguments.has_windows) {
    window = min(job.part * arguments.part_length, u32(span.length));
    span = {span.begin + window, min(u32(span.length) - window, arguments.part_length)};
    job = {blockIdx.x, 0, 1};
  } else if (!arguments.list && span.length < a.shape.longest) {
    job.parts = max(div_ceil(u32(span.length), arguments.part_length), 1u);
  }
  if (job.part >= job.parts) return;
  const TopKResults<T> results = {a, job.segment, span.begin, window};
  const RankedRow<T> row(results.items(), span.length, {a.order});
  const u32 k = min(a.k, row.length), first_block = blockIdx.x - job.part;
  const bool is_alone = job.parts == 1;
  S* const slots = is_alone ? nullptr : static_cast<S*>(arguments.slots) + u64(first_block) * arguments.block_slots;
  Candidates<S> candidates(arguments.capacity, storage.radix);
  ThresholdSelect<T> select(row, k, slots, is_alone ? arguments.capacity : job.parts * arguments.block_slots,
                            candidates, storage);
  pdl_wait();
  pdl_launch_dependents();

  // The block with the last ticket can wait for the others, because they have started.
  u32 ticket = 0;
  if (!is_alone && threadIdx.x == blockDim.x - 1) ticket = atomicInc(arguments.tickets + first_block, job.parts - 1);
  select.find_maxima(job.part, job.parts);
  if (!is_alone && !__syncthreads_or(ticket == job.parts - 1)) return;

  results.pad_from(k);
  if (k == 0) return;
  select.find_candidates();
#pragma unroll 1
  for (bool is_last = a.values; true; is_last = true) {
    // For index order, the best k are sorted again with their positions as keys.
    u32* const best = reinterpret_cast<u32*>(candidates.keys() + candidates.capacity());
    candidates.sort(k, storage.min_max, [&](u32 rank, S key) {
      is_last ? results.put(rank, key_of(key), row.position_of(key)) : void(best[rank] = u32(key));
    });
    if (is_last) break;
    __syncthreads();
    candidates.clear_histogram();
    for (u32 rank = threadIdx.x; rank < k; rank += blockDim.x)
      candidates.keys()[rank] = pack_key(Key<T>(best[rank]), best[rank]);
    candidates.count = k;
    __syncthreads();
  }
}

}  // namespace warpkit::detail
