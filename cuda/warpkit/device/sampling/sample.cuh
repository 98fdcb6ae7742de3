// Draws a token from each row of logits by inverse transform sampling (draw.cuh), with no sort of the row.
//
//   1. A cluster reads the row, and finds its best logit and any top-k threshold (sampling/cluster_select.cuh).
//   2. If the top k fit a block, it sorts them and draws among them.
//   3. Otherwise it makes a histogram of the whole row's weights by logit gap, which is a coarse CDF. It gathers and
//      sorts only the bin that the drawn point falls in.
#pragma once
#include <warpkit/detail/deferred_load.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/sampling/cluster_select.cuh>
#include <warpkit/device/sampling/draw.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SampleArguments {
  Shape shape;
  const void* logits;
  Slot* slots;
  const u32* slot_of_row;  // Or null: row i has slot i.
  u32* tokens;
  u64 slot_count;

  // A row is idle if this is no slot.
  WARPKIT_FN u32 slot_index(u32 row) const { return slot_of_row ? slot_of_row[row] : row; }
};

WARPKIT_MIRROR constexpr u32 WEIGHT_BINS = 256;  // A block has at least as many threads.

constexpr u32 UNLIKELY_BIN = WEIGHT_BINS - 1;  // For the tokens that min-p drops.

// An interval of the CDF.
struct CdfInterval {
  u64 begin, weight;

  WARPKIT_FN bool holds(u64 point) const { return point - begin < weight; }
};

struct SampleStorage {
  ClusterSelectStorage<u32> selector;
  BlockStorage<u64, DYNAMIC> scan, reduce;
  u64 weights[WEIGHT_BINS];
  u32 carries[WEIGHT_BINS];
  Slot slot;  // With the position that this row took.
  u64 found_begin;
  u32 found_bin, bin_keys[2], exchange;
};

template <class Row>
class Sampler {
 public:
  WARPKIT_FN Sampler(ClusterSelect<Row>& selector, f32 best, u32* token, SampleStorage& storage)
      : selector_(selector), slot_(storage.slot), best_(best), token_(token), storage_(storage) {}

  // Draws from the best k <= capacity() tokens of `range`, whose groups are listed.
  WARPKIT_FN void draw_from_best(KeyRange<u64> range, u32 k) {
    const u32 count = selector_.gather_best(range, k);
    if (selector_.cluster.rank != 0) return;
    selector_.sort(range, count, min(k, count));
    const Candidates mine = lay_out(min(k, count), 0);
    const u64 likely = block_reduce<DYNAMIC>(mine.likely, Sum{}, storage_.reduce);
    const Draw draw(mine.total, likely, slot_.top_p, slot_.seed, slot_.position);
    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      if (accept(mine, draw.point(attempt), draw.nucleus)) return;
    }
  }

  // Draws from all the tokens in `kept`.
  WARPKIT_FN void draw_from_row(KeyRange<u64> kept) {
    const Cluster cluster = selector_.cluster;
    const f32 max_gap = slot_.max_gap;
    const auto by_gap = [&](u64, f32 gap) { return gap_bin(gap, max_gap); };
    const auto [bin, total] = kept.low == 1 ? weigh_row() : weigh_range(kept, by_gap);
    selector_.forget();
    if (threadIdx.x == UNLIKELY_BIN) storage_.found_begin = bin.begin;
    __syncthreads();
    const Draw draw(total, storage_.found_begin, slot_.top_p, slot_.seed, *cluster.peer(&slot_.position, 0));

    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      const u64 point = draw.point(attempt);
      u64 begin;
      const u32 found = find(bin, point, begin);
      if (begin >= draw.nucleus) continue;

      // Gather the bin that holds the point, or as small a part of it as it takes.
      KeyRange<u64> range = range_of_bin(found, kept);
      selector_.list_groups(range.low);
      u32 count;
      while (!(count = selector_.template gather<Lies::IN_MIDDLE>(range))) narrow(range, point, begin);

      // Only a point past the nucleus can be refused, so only then do the other blocks wait to hear.
      bool accepted = false;
      if (cluster.rank == 0) {
        selector_.sort(range, count, count);
        accepted = accept(lay_out(count, begin), point, draw.nucleus);
      }
      selector_.forget();
      if (point < draw.nucleus || cluster.reduce(0u, u32(accepted), 1, Sum{}, &storage_.exchange)) return;
    }
  }

 private:
  using Item = typename Row::Item;

  ClusterSelect<Row>& selector_;
  const Slot& slot_;
  const f32 best_;
  u32* const token_;
  SampleStorage& storage_;

  // A thread's part of the sorted candidates.
  struct Candidates {
    Array<u32, GROUPS_PER_THREAD> weights;
    u64 begin, likely, total;
  };

  struct Weighed {
    CdfInterval bin;  // This thread's.
    u64 total;
  };

  WARPKIT_FN f32 gap_of_key(u32 key) const { return logit_gap(best_, f32(selector_.row.item_with(key)), slot_.scale); }

  // Never falls as the gap grows. The bits of a subnormal float are a whole number.
  WARPKIT_FN static u32 gap_bin(f32 gap, f32 max_gap) {
    const u32 bin = __float_as_uint(__fmul_rn(gap, __uint_as_float(UNLIKELY_BIN - 1)));
    return gap <= max_gap ? bin : UNLIKELY_BIN;
  }

  // Lays the first `count` candidates end to end on the CDF, from `begin`.
  WARPKIT_FN Candidates lay_out(u32 count, u64 begin) {
    Candidates mine = {};
    u64 sum = 0;
#pragma unroll
    for (u32 i = 0, at = threadIdx.x * GROUPS_PER_THREAD; i < GROUPS_PER_THREAD; i++, at++) {
      if (at >= count) break;
      const f32 gap = gap_of_key(key_of(selector_.candidates()[at]));
      sum += mine.weights[i] = weight_at(gap);
      if (gap <= slot_.max_gap) mine.likely = sum;
    }
    const Prefix<u64> prefix = block_exclusive_sum<DYNAMIC>(sum, storage_.scan);
    mine.begin = begin + prefix.before;
    mine.total = prefix.total;
    return mine;
  }

  // Writes the candidate at `point` as the token, unless top-p drops it.
  WARPKIT_FN bool accept(const Candidates& mine, u64 point, u64 nucleus) {
    bool accepted = false;
    u64 begin = mine.begin;
#pragma unroll
    for (u32 i = 0; i < GROUPS_PER_THREAD; i++) {
      if (CdfInterval{begin, mine.weights[i]}.holds(point) && begin < nucleus) {
        *token_ = selector_.row.position_of(selector_.candidates()[threadIdx.x * GROUPS_PER_THREAD + i]);
        accepted = true;
      }
      begin += mine.weights[i];
    }
    return __syncthreads_or(accepted);
  }

  // `deal(add)` calls add(gaps, bins) on arrays of tokens, whose weights go in those bins. Thread i gets bin i.
  template <class Deal>
  WARPKIT_FN Weighed weigh(Deal deal) {
    // Lanes have columns of their own, so that a row of equal logits is no slower. Shared memory has no quick 64-bit
    // atomic, so sums are 32 bits and count their carries.
    constexpr u32 WORDS = GROUPS_PER_THREAD * sizeof(u64) / sizeof(u32);
    const u32 columns = WORDS * blockDim.x / WEIGHT_BINS;
    u32* sums = reinterpret_cast<u32*>(selector_.candidates());
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) sums[i * blockDim.x + threadIdx.x] = 0;
    if (threadIdx.x < WEIGHT_BINS) storage_.carries[threadIdx.x] = 0;
    __syncthreads();

    u8* column = reinterpret_cast<u8*>(sums + (lane_index() & (columns - 1)));
    const u32 pitch = columns * sizeof(u32);
    deal([&](const auto& gaps, const auto& bins) {
      constexpr u32 N = sizeof(gaps) / sizeof(f32);
      Array<u32, N> weights, before;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        weights[i] = weight_at(gaps[i]);
        before[i] = atomicAdd(reinterpret_cast<u32*>(column + bins[i] * pitch), weights[i]);
      }

      // No weight is over 2^31, so a sum carried if it lost its top bit.
      Array<i32, N> lost;
#pragma unroll
      for (u32 i = 0; i < N; i++) lost[i] = before[i] & ~(before[i] + weights[i]);
      if (thread_reduce(lost, Or{}) >= 0) return;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (lost[i] < 0) atomicAdd(storage_.carries + bins[i], 1);
      }
    });
    __syncthreads();

    // Sum the columns, starting each thread on a bank of its own, and then the blocks.
    u64 weight = 0;
    if (threadIdx.x < WEIGHT_BINS) {
      weight = u64(storage_.carries[threadIdx.x]) << 32;
      for (u32 i = 0; i < columns; i++) weight += sums[threadIdx.x * columns + ((threadIdx.x + i) & (columns - 1))];
      storage_.weights[threadIdx.x] = weight;
    }
    selector_.cluster.sync();
    weight = 0;
    if (threadIdx.x < WEIGHT_BINS) {
      for (u32 block = 0; block < selector_.cluster.size; block++)
        weight += *selector_.cluster.peer(storage_.weights + threadIdx.x, block);
    }
    const Prefix<u64> prefix = block_exclusive_sum<DYNAMIC>(weight, storage_.scan);
    return {{prefix.before, weight}, prefix.total};
  }

  // Weighs every token, by gap.
  WARPKIT_FN Weighed weigh_row() {
    const f32 scale = slot_.scale, max_gap = slot_.max_gap;
    return weigh([&](auto add) {
      selector_.template stream<true>([&](u32, u32, const auto& logits) {
        Array<f32, Row::WIDTH> gaps;
        Array<u32, Row::WIDTH> bins;
#pragma unroll
        for (u32 i = 0; i < Row::WIDTH; i++)
          gaps[i] = logit_gap(best_, logits.number(i), scale), bins[i] = gap_bin(gaps[i], max_gap);
        add(gaps, bins);
      });
      selector_.each_scalar([&](u64 packed_key) {
        const f32 gap = gap_of_key(key_of(packed_key));
        if (packed_key) add(Array<f32, 1>{gap}, Array<u32, 1>{gap_bin(gap, max_gap)});
      });
    });
  }

  // Weighs the tokens of a range that the listed groups cover, by bin_of(packed key, gap).
  template <class BinOf>
  WARPKIT_FN Weighed weigh_range(KeyRange<u64> range, BinOf bin_of) {
    return weigh([&](auto add) {
      selector_.template each_in<Lies::IN_MIDDLE>(range, [&](u64 packed_key) {
        if (!range.holds(packed_key)) return;
        const f32 gap = gap_of_key(key_of(packed_key));
        add(Array<f32, 1>{gap}, Array<u32, 1>{bin_of(packed_key, gap)});
      });
    });
  }

  // The thread whose bin holds `point`, and where that bin begins.
  WARPKIT_FN u32 find(CdfInterval bin, u64 point, u64& begin) {
    __syncthreads();
    if (bin.holds(point)) storage_.found_bin = threadIdx.x, storage_.found_begin = bin.begin;
    __syncthreads();
    begin = storage_.found_begin;
    return storage_.found_bin;
  }

  // The keys of `kept` that have weight and fall in a bin of gaps. A warp searches for each end.
  WARPKIT_FN KeyRange<u64> range_of_bin(u32 bin, KeyRange<u64> kept) {
    if (warp_index() < 2) {
      // Find the least key in a bin before `limit`. That of -inf is in none, and the one past the best counts as in
      // all.
      const u32 limit = bin + 1 - warp_index();
      u32 below = selector_.row.key(Item(minus_infinity())), reached = key_of(kept.high) + 1;
      while (reached - below > 1) {
        const u32 step = div_ceil(reached - below - 1, WARP_SIZE + 1), key = below + step * (lane_index() + 1);
        const f32 gap = gap_of_key(key);
        const bool is_before = key >= reached || (gap < 1 && gap_bin(gap, slot_.max_gap) < limit);
        const u32 short_of = WARP_SIZE - __popc(__ballot_sync(ALL_LANES, is_before));
        below += step * short_of;
        if (short_of < WARP_SIZE) reached = min(reached, below + step);
      }
      if (lane_index() == 0) storage_.bin_keys[warp_index()] = reached;
    }
    __syncthreads();
    return {max(kept.low, pack_key(storage_.bin_keys[0], 1)), pack_key(storage_.bin_keys[1] - 1, BEST_TIEBREAK)};
  }

  // Shrinks a range that starts at `begin` of the CDF to a part that still holds `point`.
  WARPKIT_FN void narrow(KeyRange<u64>& range, u64 point, u64& begin) {
    // Ties all weigh the same, so it is enough to count them.
    range = selector_.trim(range);
    if (key_of(range.low) == key_of(range.high)) {
      const u64 weight = weight_at(gap_of_key(key_of(range.low)));
      const u32 wanted = (point - begin) / weight + 1;
      u32 left = wanted;
      const auto each = [&](auto f) { selector_.template each_in<Lies::IN_MIDDLE>(range, f); };
      cluster_radix_select_pass(each, range, left, selector_.cluster, storage_.selector.select);
      begin += (wanted - left) * weight;
      return __syncthreads();
    }

    const Binning<u64> binning(range, WEIGHT_BINS);
    CdfInterval bin = weigh_range(range, [&](u64 packed_key, f32) { return binning.bin_of(packed_key); }).bin;
    bin.begin += begin;
    range = binning.range_of(find(bin, point, begin));
  }
};

// Draws the token of one row. `view(logits, length, slot's index)` makes the Row, and a slot that
// `is_idle(index)` gives none.
template <class Row, class View, class IsIdle>
WARPKIT_FN void sample_row(const SampleArguments& a, u32 row, View view, IsIdle is_idle, SampleStorage& storage) {
  const Cluster cluster = Cluster::launched();
  const u32 index = a.slot_index(row);
  const Span span = a.shape.segment(row);
  if (cluster.rank == 0 && threadIdx.x == 0) a.tokens[row] = NO_TOKEN;
  if (index >= a.slot_count || is_idle(index)) return;

  // Rows may share a slot, so one thread takes the position for the whole cluster.
  const auto take_position = [&] {
    if (cluster.rank == 0 && threadIdx.x == blockDim.x - 1)
      storage.slot.position = atomicAdd(&a.slots[index].position, 1);
  };
  if (span.length == 0) return take_position();

  // Read the row, while the slot arrives.
  const DeferredLoad<Slot> pending(a.slots + index);
  const auto logits = static_cast<const typename Row::Stored*>(a.logits) + span.begin;
  ClusterSelect<Row> selector(view(logits, u32(span.length), index), cluster, storage.selector);
  selector.read();
  const Slot slot = pending.get();
  if (threadIdx.x == 0) storage.slot = slot;

  // List the groups of the best k. A mask may leave fewer, and the ties at -inf need not be parted if the rest fit.
  const u32 k = slot.top_k < span.length ? slot.top_k : 0;
  const bool fits = k > 0 && k <= selector.capacity();
  KeyRange<u64> range = selector.find_threshold(max(k, 1u));
  if (fits) range.low = max(range.low, pack_key(selector.row.key(typename Row::Item(minus_infinity())) + 1, 0));
  if (k > 0) selector.list_groups(range.low);
  take_position();  // The last warp seldom has anything to gather.

  // Draw, unless there is a NaN or nothing but -inf.
  const f32 best = f32(selector.row.item_with(key_of(range.high)));
  if (!(best > minus_infinity())) return cluster.sync();
  Sampler<Row> sampler(selector, best, a.tokens + row, storage);
  if (fits) return sampler.draw_from_best(range, k);
  selector.renew_registers();
  if (k > selector.capacity()) selector.gather_best(range, k);
  sampler.draw_from_row({k > 0 ? range.low : 1, range.high});
}

template <class T>
WARPKIT_FN void sample(const SampleArguments& a) {
  __shared__ SampleStorage storage;
  pdl_wait();
  pdl_launch_dependents();
  const auto view = [](const T* logits, u32 length, u32) { return LogitRow<T>(logits, length); };
  sample_row<LogitRow<T>>(a, Cluster::launched().index(), view, [](u32) { return false; }, storage);
}

}  // namespace warpkit::detail
