// Draws a token from each row of logits, a cluster to a row.
//
// After a top-k that fits the sieve, the survivors are all that can be drawn. Otherwise a histogram of the whole
// row's weights says which window of standings the drawn point falls in, and only that window is gathered and sorted.
#pragma once
#include <warpkit/device/draw.cuh>
#include <warpkit/device/shape.cuh>
#include <warpkit/device/sieve.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SampleArguments {
  Shape shape;
  KeyOrder order;
  const void* logits;
  Slot* slots;
  const u32* slot_of_row;  // Or null: row i has slot i.
  u32* tokens;
  u64 slot_count;
};

WARPKIT_MIRROR struct SetSlotArguments {
  Slot* destination;
  Slot slot;
};

constexpr u32 NO_TOKEN = ~0u;
constexpr u32 WEIGHT_BINS = 256;
constexpr u32 BINS_PER_OCTAVE = 8;
constexpr u32 UNLIKELY_BIN = WEIGHT_BINS - 1;  // For the tokens that min-p drops.

// Part of the line on which the tokens lie.
struct Stretch {
  u64 begin, weight;

  WARPKIT_FN bool holds(u64 point) const { return point - begin < weight; }
};

template <class T>
struct SampleStorage {
  SieveStorage<T> sieve;
  BlockStorage<u64, DYNAMIC> scan, reduce;
  u64 weights[WEIGHT_BINS];
  u32 carries[WEIGHT_BINS];
  u64 position, found_begin;
  u32 found_bin, bin_keys[2], exchange;
};

template <class T>
class Sampler {
 public:
  WARPKIT_FN Sampler(Sieve<T>& sieve, const Slot& slot, f32 best, u32* token, SampleStorage<T>& storage)
      : sieve_(sieve), slot_(slot), scoring_{best, slot.scale, slot.min_score}, token_(token), storage_(storage) {}

  // Draws from the best k <= capacity() tokens, which are in `window`.
  WARPKIT_FN void draw_from_best(Window<u64> window, u32 k) {
    sieve_.gather_best(window, k);
    if (sieve_.cluster.rank != 0) return;
    const Survivors mine = lay_out(sieve_.sort(window, k), 0);
    const u64 likely = block_reduce<DYNAMIC>(mine.likely, Sum{}, storage_.reduce);
    const Draw draw(mine.total, likely, slot_.top_p, slot_.seed, storage_.position);
    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      if (accept(mine, draw.point(attempt), draw.nucleus)) return;
    }
  }

  // Draws from all the tokens in `kept`.
  WARPKIT_FN void draw_from_row(Window<u64> kept) {
    const Cluster cluster = sieve_.cluster;
    const u64 position = *cluster.peer(&storage_.position, 0);
    const bool everything = kept.low == 1;
    const auto [bin, total] = weigh([&](T logit, f32 score, u32 at) {
      const bool is_kept = everything || kept.low <= sieve_.row.standing(sieve_.row.order.key(logit), at);
      return is_kept ? score_bin(score) : WEIGHT_BINS;
    });
    if (threadIdx.x == UNLIKELY_BIN) storage_.found_begin = bin.begin;
    __syncthreads();
    const Draw draw(total, storage_.found_begin, slot_.top_p, slot_.seed, position);

    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      const u64 point = draw.point(attempt);
      u64 begin;
      const u32 found = find(bin, point, begin);
      if (begin >= draw.nucleus) continue;

      // Gather the bin that holds the point, or as small a part of it as it takes.
      Window<u64> window = window_of_bin(found, kept);
      sieve_.list_cells(window.low);
      while (!sieve_.gather(window)) narrow(window, point, begin);

      // Only a point past the nucleus can be refused, so only then do the other blocks wait to hear.
      bool accepted = false;
      if (cluster.rank == 0)
        accepted = accept(lay_out(sieve_.sort(window, sieve_.capacity()), begin), point, draw.nucleus);
      sieve_.forget();
      if (point < draw.nucleus || cluster.fold(0u, u32(accepted), 1, Sum{}, &storage_.exchange)) return;
    }
  }

 private:
  Sieve<T>& sieve_;
  const Slot& slot_;
  const Scoring scoring_;
  u32* const token_;
  SampleStorage<T>& storage_;

  // A thread's stretch of the sorted survivors.
  struct Survivors {
    Array<u32, CELLS> weights;
    u64 begin, likely, total;
  };

  struct Weighed {
    Stretch bin;  // This thread's.
    u64 total;
  };

  WARPKIT_FN f32 score_of_key(u32 key) const { return scoring_.score(f32(sieve_.row.order.template item<T>(key))); }

  // Never falls as the score does.
  WARPKIT_FN u32 score_bin(f32 score) const {
    return score >= scoring_.min_score ? __float2uint_rz(score * -f32(BINS_PER_OCTAVE)) : UNLIKELY_BIN;
  }

  // Lays the first `count` survivors end to end from `begin`.
  WARPKIT_FN Survivors lay_out(u32 count, u64 begin) {
    Survivors mine = {};
    u64 sum = 0;
#pragma unroll
    for (u32 i = 0, at = threadIdx.x * CELLS; i < CELLS; i++, at++) {
      if (at >= count) break;
      const f32 score = score_of_key(key_of(sieve_.survivors()[at]));
      sum += mine.weights[i] = Scoring::weight(score);
      if (score >= scoring_.min_score) mine.likely = sum;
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

  // Adds each token's weight to bin_of(logit, score, position), if that is a bin. Thread i gets bin i.
  template <class BinOf>
  WARPKIT_FN Weighed weigh(BinOf bin_of) {
    // Lanes have columns of their own, so that a row of equal logits is no slower. Shared memory has no quick 64-bit
    // atomic, so sums are 32 bits and count their carries.
    constexpr u32 WORDS = CELLS * sizeof(u64) / sizeof(u32);
    const u32 columns = WORDS * blockDim.x / WEIGHT_BINS;
    u32* sums = reinterpret_cast<u32*>(sieve_.survivors());
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) sums[i * blockDim.x + threadIdx.x] = 0;
    if (threadIdx.x < WEIGHT_BINS) storage_.carries[threadIdx.x] = 0;
    __syncthreads();

    u32* column = sums + (lane_index() & (columns - 1));
    const auto add = [&](T logit, u32 position) {
      const f32 score = scoring_.score(f32(logit));
      const u32 weight = Scoring::weight(score), bin = bin_of(logit, score, position);
      if (weight && bin < WEIGHT_BINS && atomicAdd(column + bin * columns, weight) > ~weight) {
        atomicAdd(storage_.carries + bin, 1);
      }
    };
    const auto& row = sieve_.row;
    sieve_.stream([&](u32, u32 index, Vector<T> logits) {
#pragma unroll
      for (u32 i = 0; i < VECTOR_ITEMS<T>; i++) add(logits[i], row.vector_start(index) + i);
    });
    if (sieve_.cluster.rank == 0 && threadIdx.x < row.edges) {
      add(row.item(row.edge_position(threadIdx.x)), row.edge_position(threadIdx.x));
    }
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

  // The thread whose bin holds `point`, and where that bin begins.
  WARPKIT_FN u32 find(Stretch bin, u64 point, u64& begin) {
    __syncthreads();
    if (bin.holds(point)) storage_.found_bin = threadIdx.x, storage_.found_begin = bin.begin;
    __syncthreads();
    begin = storage_.found_begin;
    return storage_.found_bin;
  }

  // The standings of `kept` that have weight and fall in a bin of scores. A warp searches for each end.
  WARPKIT_FN Window<u64> window_of_bin(u32 bin, Window<u64> kept) {
    if (warp_index() < 2) {
      // Find the least key in a bin before `limit`. That of -inf is in none, and the one past the best counts as in
      // all.
      const u32 limit = bin + 1 - warp_index();
      u32 below = sieve_.row.order.key(T(-__int_as_float(0x7f800000))), reached = key_of(kept.high) + 1;
      while (reached - below > 1) {
        const u32 step = div_ceil(reached - below - 1, WARP_SIZE + 1), key = below + step * (lane_index() + 1);
        const f32 score = score_of_key(key);
        const bool is_before = key >= reached || (Scoring::has_weight(score) && score_bin(score) < limit);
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
    // Drop the keys that no token has. Ties then differ only in place, and one histogram parts them.
    u32 least = ~0u, greatest = 0;
    sieve_.each_listed([&](u64 standing) {
      if (window.holds(standing)) least = min(least, key_of(standing)), greatest = max(greatest, key_of(standing));
    });
    const Cluster cluster = sieve_.cluster;
    least = block_reduce<DYNAMIC>(least, Min{}, storage_.sieve.least);
    greatest = block_reduce<DYNAMIC>(greatest, Max{}, storage_.sieve.greatest);
    window.low = max(window.low, make_standing(cluster.fold(least, least, cluster.size, Min{}, &storage_.exchange), 1));
    window.high =
        min(window.high,
            make_standing(cluster.fold(greatest, greatest, cluster.size, Max{}, &storage_.exchange), FIRST_PLACE));

    const Binning<u64> binning(window, WEIGHT_BINS);
    Stretch bin = weigh([&](T logit, f32, u32 at) {
                    const u64 standing = sieve_.row.standing(sieve_.row.order.key(logit), at);
                    return window.holds(standing) ? binning.bin_of(standing) : WEIGHT_BINS;
                  }).bin;
    bin.begin += begin;
    window = binning.window_of(find(bin, point, begin));
  }
};

template <class T>
WARPKIT_FN void sample(const SampleArguments& a) {
  __shared__ SampleStorage<T> storage;
  const Cluster cluster = Cluster::launched();
  const u32 row = cluster.index(), index = a.slot_of_row ? a.slot_of_row[row] : row;
  const bool leads = cluster.rank == 0 && threadIdx.x == 0;
  const Span span = a.shape.segment(row);
  if (leads) a.tokens[row] = NO_TOKEN;
  if (index >= a.slot_count) return;

  // Rows may share a slot, so one thread takes the position for the whole cluster.
  Slot& stored = a.slots[index];
  const Slot slot = {stored.seed, 0, stored.scale, stored.top_p, stored.min_score, stored.top_k};
  if (leads) storage.position = atomicAdd(&stored.position, 1);
  if (span.length == 0) return;

  Sieve<T> sieve({static_cast<const T*>(a.logits) + span.begin, u32(span.length), a.order}, cluster, storage.sieve);
  const u32 k = slot.top_k < span.length ? slot.top_k : 0;
  Window<u64> window = sieve.survey(max(k, 1u));
  const f32 best = f32(a.order.item<T>(key_of(window.high)));
  if (!(best > -__int_as_float(0x7f800000))) return;  // A NaN, or nothing but -inf.

  Sampler<T> sampler(sieve, slot, best, a.tokens + row, storage);
  if (k > 0 && k <= sieve.capacity()) return sampler.draw_from_best(window, k);
  if (k > 0) {
    sieve.list_cells(window.low);
    sieve.tighten(window, k, 0);
    sieve.forget();
  } else {
    window.low = 1;
  }
  sampler.draw_from_row(window);
}

WARPKIT_FN void set_slot(const SetSlotArguments& a) { *a.destination = a.slot; }

}  // namespace warpkit::detail
