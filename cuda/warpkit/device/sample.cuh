// Draws a token from each row of logits, a cluster to a row.
//
// After a top-k that fits the sieve, the survivors are all that can be drawn. Otherwise a histogram of the whole
// row's weights says which window of standings the drawn point falls in, and only that window is gathered and sorted.
#pragma once
#include <warpkit/device/draw.cuh>
#include <warpkit/device/shape.cuh>
#include <warpkit/device/sieve.cuh>
#include <warpkit/warp/pending.cuh>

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

WARPKIT_MIRROR struct SetSlotArguments {
  Slot* destination;
  Slot slot;
};

constexpr u32 NO_TOKEN = ~0u;
WARPKIT_MIRROR constexpr u32 WEIGHT_BINS = 256;  // A block has at least as many threads.

constexpr u32 UNLIKELY_BIN = WEIGHT_BINS - 1;  // For the tokens that min-p drops.

// Part of the line on which the tokens lie.
struct Stretch {
  u64 begin, weight;

  WARPKIT_FN bool holds(u64 point) const { return point - begin < weight; }
};

struct SampleStorage {
  SieveStorage<u32> sieve;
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
  WARPKIT_FN Sampler(Sieve<Row>& sieve, f32 best, u32* token, SampleStorage& storage)
      : sieve_(sieve), slot_(storage.slot), best_(best), token_(token), storage_(storage) {}

  // Draws from the best k <= capacity() tokens of `window`, whose cells are listed.
  WARPKIT_FN void draw_from_best(Window<u64> window, u32 k) {
    const u32 count = sieve_.gather_best(window, k);
    if (sieve_.cluster.rank != 0) return;
    sieve_.sort(window, count, min(k, count));
    const Survivors mine = lay_out(min(k, count), 0);
    const u64 likely = block_reduce<DYNAMIC>(mine.likely, Sum{}, storage_.reduce);
    const Draw draw(mine.total, likely, slot_.top_p, slot_.seed, slot_.position);
    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      if (accept(mine, draw.point(attempt), draw.nucleus)) return;
    }
  }

  // Draws from all the tokens in `kept`.
  WARPKIT_FN void draw_from_row(Window<u64> kept) {
    const Cluster cluster = sieve_.cluster;
    const f32 max_depth = slot_.max_depth;
    const auto by_depth = [&](u64, f32 depth) { return depth_bin(depth, max_depth); };
    const auto [bin, total] = kept.low == 1 ? weigh_row() : weigh_window(kept, by_depth);
    sieve_.forget();
    if (threadIdx.x == UNLIKELY_BIN) storage_.found_begin = bin.begin;
    __syncthreads();
    const Draw draw(total, storage_.found_begin, slot_.top_p, slot_.seed, *cluster.peer(&slot_.position, 0));

    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      const u64 point = draw.point(attempt);
      u64 begin;
      const u32 found = find(bin, point, begin);
      if (begin >= draw.nucleus) continue;

      // Gather the bin that holds the point, or as small a part of it as it takes.
      Window<u64> window = window_of_bin(found, kept);
      sieve_.list_cells(window.low);
      u32 count;
      while (!(count = sieve_.template gather<Lies::IN_MIDDLE>(window))) narrow(window, point, begin);

      // Only a point past the nucleus can be refused, so only then do the other blocks wait to hear.
      bool accepted = false;
      if (cluster.rank == 0) {
        sieve_.sort(window, count, count);
        accepted = accept(lay_out(count, begin), point, draw.nucleus);
      }
      sieve_.forget();
      if (point < draw.nucleus || cluster.fold(0u, u32(accepted), 1, Sum{}, &storage_.exchange)) return;
    }
  }

 private:
  using Item = typename Row::Item;

  Sieve<Row>& sieve_;
  const Slot& slot_;
  const f32 best_;
  u32* const token_;
  SampleStorage& storage_;

  // A thread's stretch of the sorted survivors.
  struct Survivors {
    Array<u32, CELLS> weights;
    u64 begin, likely, total;
  };

  struct Weighed {
    Stretch bin;  // This thread's.
    u64 total;
  };

  WARPKIT_FN f32 depth_of_key(u32 key) const { return depth_below(best_, f32(sieve_.row.item_with(key)), slot_.scale); }

  // Never falls as the depth grows. The bits of a subnormal float are a whole number.
  WARPKIT_FN static u32 depth_bin(f32 depth, f32 max_depth) {
    const u32 bin = __float_as_uint(__fmul_rn(depth, __uint_as_float(UNLIKELY_BIN - 1)));
    return depth <= max_depth ? bin : UNLIKELY_BIN;
  }

  // Lays the first `count` survivors end to end from `begin`.
  WARPKIT_FN Survivors lay_out(u32 count, u64 begin) {
    Survivors mine = {};
    u64 sum = 0;
#pragma unroll
    for (u32 i = 0, at = threadIdx.x * CELLS; i < CELLS; i++, at++) {
      if (at >= count) break;
      const f32 depth = depth_of_key(key_of(sieve_.survivors()[at]));
      sum += mine.weights[i] = weight_at(depth);
      if (depth <= slot_.max_depth) mine.likely = sum;
    }
    const Prefix<u64> prefix = block_exclusive_sum<DYNAMIC>(sum, storage_.scan);
    mine.begin = begin + prefix.before;
    mine.total = prefix.total;
    return mine;
  }

  // Writes the survivor at `point` as the token, unless top-p drops it.
  WARPKIT_FN bool accept(const Survivors& mine, u64 point, u64 nucleus) {
    bool accepted = false;
    u64 begin = mine.begin;
#pragma unroll
    for (u32 i = 0; i < CELLS; i++) {
      if (Stretch{begin, mine.weights[i]}.holds(point) && begin < nucleus) {
        *token_ = sieve_.row.position_of(sieve_.survivors()[threadIdx.x * CELLS + i]);
        accepted = true;
      }
      begin += mine.weights[i];
    }
    return __syncthreads_or(accepted);
  }

  // `deal(add)` calls add(depths, bins) on arrays of tokens, whose weights go in those bins. Thread i gets bin i.
  template <class Deal>
  WARPKIT_FN Weighed weigh(Deal deal) {
    // Lanes have columns of their own, so that a row of equal logits is no slower. Shared memory has no quick 64-bit
    // atomic, so sums are 32 bits and count their carries.
    constexpr u32 WORDS = CELLS * sizeof(u64) / sizeof(u32);
    const u32 columns = WORDS * blockDim.x / WEIGHT_BINS;
    u32* sums = reinterpret_cast<u32*>(sieve_.survivors());
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) sums[i * blockDim.x + threadIdx.x] = 0;
    if (threadIdx.x < WEIGHT_BINS) storage_.carries[threadIdx.x] = 0;
    __syncthreads();

    u8* column = reinterpret_cast<u8*>(sums + (lane_index() & (columns - 1)));
    const u32 pitch = columns * sizeof(u32);
    deal([&](const auto& depths, const auto& bins) {
      constexpr u32 N = sizeof(depths) / sizeof(f32);
      Array<u32, N> weights, before;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        weights[i] = weight_at(depths[i]);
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
    sieve_.cluster.sync();
    weight = 0;
    if (threadIdx.x < WEIGHT_BINS) {
      for (u32 block = 0; block < sieve_.cluster.size; block++)
        weight += *sieve_.cluster.peer(storage_.weights + threadIdx.x, block);
    }
    const Prefix<u64> prefix = block_exclusive_sum<DYNAMIC>(weight, storage_.scan);
    return {{prefix.before, weight}, prefix.total};
  }

  // Weighs every token, by depth.
  WARPKIT_FN Weighed weigh_row() {
    const f32 scale = slot_.scale, max_depth = slot_.max_depth;
    return weigh([&](auto add) {
      sieve_.template stream<true>([&](u32, u32, const auto& logits) {
        Array<f32, Row::WIDTH> depths;
        Array<u32, Row::WIDTH> bins;
#pragma unroll
        for (u32 i = 0; i < Row::WIDTH; i++)
          depths[i] = depth_below(best_, logits.number(i), scale), bins[i] = depth_bin(depths[i], max_depth);
        add(depths, bins);
      });
      sieve_.each_edge([&](u64 standing) {
        const f32 depth = depth_of_key(key_of(standing));
        if (standing) add(Array<f32, 1>{depth}, Array<u32, 1>{depth_bin(depth, max_depth)});
      });
    });
  }

  // Weighs the tokens of a window that the listed cells cover, by bin_of(standing, depth).
  template <class BinOf>
  WARPKIT_FN Weighed weigh_window(Window<u64> window, BinOf bin_of) {
    return weigh([&](auto add) {
      sieve_.template each_in<Lies::IN_MIDDLE>(window, [&](u64 standing) {
        if (!window.holds(standing)) return;
        const f32 depth = depth_of_key(key_of(standing));
        add(Array<f32, 1>{depth}, Array<u32, 1>{bin_of(standing, depth)});
      });
    });
  }

  // The thread whose bin holds `point`, and where that bin begins.
  WARPKIT_FN u32 find(Stretch bin, u64 point, u64& begin) {
    __syncthreads();
    if (bin.holds(point)) storage_.found_bin = threadIdx.x, storage_.found_begin = bin.begin;
    __syncthreads();
    begin = storage_.found_begin;
    return storage_.found_bin;
  }

  // The standings of `kept` that have weight and fall in a bin of depths. A warp searches for each end.
  WARPKIT_FN Window<u64> window_of_bin(u32 bin, Window<u64> kept) {
    if (warp_index() < 2) {
      // Find the least key in a bin before `limit`. That of -inf is in none, and the one past the best counts as in
      // all.
      const u32 limit = bin + 1 - warp_index();
      u32 below = sieve_.row.key(Item(minus_infinity())), reached = key_of(kept.high) + 1;
      while (reached - below > 1) {
        const u32 step = div_ceil(reached - below - 1, WARP_SIZE + 1), key = below + step * (lane_index() + 1);
        const f32 depth = depth_of_key(key);
        const bool is_before = key >= reached || (depth < 1 && depth_bin(depth, slot_.max_depth) < limit);
        const u32 short_of = WARP_SIZE - __popc(__ballot_sync(ALL_LANES, is_before));
        below += step * short_of;
        if (short_of < WARP_SIZE) reached = min(reached, below + step);
      }
      if (lane_index() == 0) storage_.bin_keys[warp_index()] = reached;
    }
    __syncthreads();
    return {max(kept.low, make_standing(storage_.bin_keys[0], 1)),
            make_standing(storage_.bin_keys[1] - 1, FIRST_PLACE)};
  }

  // Shrinks a window that starts at `begin` to a part that still holds `point`.
  WARPKIT_FN void narrow(Window<u64>& window, u64 point, u64& begin) {
    // Ties all weigh the same, so it is enough to count them.
    window = sieve_.trim(window);
    if (key_of(window.low) == key_of(window.high)) {
      const u64 weight = weight_at(depth_of_key(key_of(window.low)));
      const u32 wanted = (point - begin) / weight + 1;
      u32 left = wanted;
      const auto each = [&](auto f) { sieve_.template each_in<Lies::IN_MIDDLE>(window, f); };
      narrow_to_kth(each, window, left, sieve_.cluster, storage_.sieve.select);
      begin += (wanted - left) * weight;
      return __syncthreads();
    }

    const Binning<u64> binning(window, WEIGHT_BINS);
    Stretch bin = weigh_window(window, [&](u64 standing, f32) { return binning.bin_of(standing); }).bin;
    bin.begin += begin;
    window = binning.window_of(find(bin, point, begin));
  }
};

// Draws the token of one row. `view(logits, length, slot's index)` makes the Row.
template <class Row, class View>
WARPKIT_FN void sample_row(const SampleArguments& a, u32 row, View view, SampleStorage& storage) {
  const Cluster cluster = Cluster::launched();
  const u32 index = a.slot_index(row);
  const Span span = a.shape.segment(row);
  if (cluster.rank == 0 && threadIdx.x == 0) a.tokens[row] = NO_TOKEN;
  if (index >= a.slot_count) return;

  // Rows may share a slot, so one thread takes the position for the whole cluster.
  const auto take_position = [&] {
    if (cluster.rank == 0 && threadIdx.x == blockDim.x - 1)
      storage.slot.position = atomicAdd(&a.slots[index].position, 1);
  };
  if (span.length == 0) return take_position();

  // Read the row, while the slot arrives.
  const Pending<Slot> pending(a.slots + index);
  const auto logits = static_cast<const typename Row::Stored*>(a.logits) + span.begin;
  Sieve<Row> sieve(view(logits, u32(span.length), index), cluster, storage.sieve);
  sieve.read();
  const Slot slot = pending.get();
  if (threadIdx.x == 0) storage.slot = slot;

  // List the cells of the best k. A mask may leave fewer, and the ties at -inf need not be parted if the rest fit.
  const u32 k = slot.top_k < span.length ? slot.top_k : 0;
  const bool fits = k > 0 && k <= sieve.capacity();
  Window<u64> window = sieve.survey(max(k, 1u));
  if (fits) window.low = max(window.low, make_standing(sieve.row.key(typename Row::Item(minus_infinity())) + 1, 0));
  if (k > 0) sieve.list_cells(window.low);
  take_position();  // The last warp seldom has anything to gather.

  // Draw, unless there is a NaN or nothing but -inf.
  const f32 best = f32(sieve.row.item_with(key_of(window.high)));
  if (!(best > minus_infinity())) return cluster.sync();
  Sampler<Row> sampler(sieve, best, a.tokens + row, storage);
  if (fits) return sampler.draw_from_best(window, k);
  sieve.renew_registers();
  if (k > sieve.capacity()) sieve.gather_best(window, k);
  sampler.draw_from_row({k > 0 ? window.low : 1, window.high});
}

template <class T>
WARPKIT_FN void sample(const SampleArguments& a) {
  __shared__ SampleStorage storage;
  await_previous_kernel();
  admit_next_kernel();
  const auto view = [](const T* logits, u32 length, u32) { return LogitRow<T>(logits, length); };
  sample_row<LogitRow<T>>(a, Cluster::launched().index(), view, storage);
}

WARPKIT_FN void set_slot(const SetSlotArguments& a) { *a.destination = a.slot; }

}  // namespace warpkit::detail
