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

constexpr u32 UNLIKELY_BIN = WEIGHT_BINS - 1;  // For the tokens that min-p drops.

constexpr u32 NO_BIN = ~0u;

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
  Slot slot;  // With the position that this row took.
  u64 found_begin;
  u32 found_bin, bin_keys[2], exchange;
};

template <class T>
class Sampler {
 public:
  WARPKIT_FN Sampler(Sieve<T>& sieve, f32 best, u32* tokens, SampleStorage<T>& storage)
      : sieve_(sieve), slot_(storage.slot), best_(best), tokens_(tokens), storage_(storage) {}

  // Draws from the best k <= capacity() tokens, which are in `window`.
  WARPKIT_FN void draw_from_best(Window<u64> window, u32 k) {
    const u32 count = sieve_.gather_best(window, k);
    if (sieve_.cluster.rank != 0) return;
    sieve_.sort(window, count, k);
    const Survivors mine = lay_out(k, 0);
    const u64 likely = block_reduce<DYNAMIC>(mine.likely, Sum{}, storage_.reduce);
    const Draw draw(mine.total, likely, slot_.top_p, slot_.seed, slot_.position);
    for (u32 attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
      if (accept(mine, draw.point(attempt), draw.nucleus)) return;
    }
  }

  // Draws from all the tokens in `kept`.
  WARPKIT_FN void draw_from_row(Window<u64> kept) {
    const Cluster cluster = sieve_.cluster;
    const u64 position = *cluster.peer(&storage_.slot.position, 0);
    const f32 max_depth = slot_.max_depth;
    const auto [bin, total] = kept.low == 1
                                  ? weigh([&](T, f32 depth, u32) { return depth_bin(depth, max_depth); })
                                  : weigh_window(kept, [&](u64, f32 depth) { return depth_bin(depth, max_depth); });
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
      u32 count;
      while (!(count = sieve_.gather(window))) narrow(window, point, begin);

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
  Sieve<T>& sieve_;
  const Slot& slot_;
  const f32 best_;
  u32* const tokens_;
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

  WARPKIT_FN f32 depth_of_key(u32 key) const {
    return depth_below(best_, f32(sieve_.row.order.template item<T>(key)), slot_.scale);
  }

  // Never falls as the depth grows.
  WARPKIT_FN static u32 depth_bin(f32 depth, f32 max_depth) {
    const u32 bin = __float_as_uint(fmaf(depth, UNLIKELY_BIN - 1, ROUNDER)) - __float_as_uint(ROUNDER);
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
        tokens_[sieve_.cluster.index()] = sieve_.row.position_of(sieve_.survivors()[threadIdx.x * CELLS + i]);
        accepted = true;
      }
      begin += mine.weights[i];
    }
    return __syncthreads_or(accepted);
  }

  // Adds each token's weight to bin_of(logit, depth, position), unless that is NO_BIN. Thread i gets bin i.
  template <bool SPARSE = false, class BinOf>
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
    const f32 scale = slot_.scale;
    const auto add = [&](const auto& logits, u32 first) {
      constexpr u32 N = sizeof(logits) / sizeof(T);
      Array<u32, N> bins;
      u32 carried = 0;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        const f32 depth = depth_below(best_, f32(logits[i]), scale);
        const u32 weight = weight_at(depth);
        bins[i] = bin_of(logits[i], depth, first + i);
        if (!SPARSE || bins[i] != NO_BIN) carried |= (atomicAdd(column + bins[i] * columns, weight) > ~weight) << i;
      }
      if (!carried) return;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (carried >> i & 1) atomicAdd(storage_.carries + bins[i], 1);
      }
    };
    const auto& row = sieve_.row;
    sieve_.template stream<true>([&](u32, u32 index, Vector<T> logits) { add(logits, row.vector_start(index)); });
    if (sieve_.cluster.rank == 0 && threadIdx.x < row.edges) {
      const u32 position = row.edge_position(threadIdx.x);
      add(Array<T, 1>{row.item(position)}, position);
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

  // The same for the tokens in `window`, and bin_of(standing, depth).
  template <class BinOf>
  WARPKIT_FN Weighed weigh_window(Window<u64> window, BinOf bin_of) {
    return weigh<true>([&](T logit, f32 depth, u32 position) {
      const u64 standing = sieve_.row.standing(sieve_.row.order.key(logit), position);
      return window.holds(standing) ? bin_of(standing, depth) : NO_BIN;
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
      u32 below = sieve_.row.order.key(T(-__int_as_float(0x7f800000))), reached = key_of(kept.high) + 1;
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
    // Drop the keys that no token has. Ties then differ only in place, and one histogram parts them.
    u32 least = ~0u, greatest = 0;
    sieve_.each_listed([&](u64 standing) {
      if (window.holds(standing)) least = min(least, key_of(standing)), greatest = max(greatest, key_of(standing));
    });
    const Cluster cluster = sieve_.cluster;
    block_extent(least, greatest, storage_.sieve.extent);
    window.low = max(window.low, make_standing(cluster.fold(least, least, cluster.size, Min{}, &storage_.exchange), 1));
    window.high =
        min(window.high,
            make_standing(cluster.fold(greatest, greatest, cluster.size, Max{}, &storage_.exchange), FIRST_PLACE));

    const Binning<u64> binning(window, WEIGHT_BINS);
    Stretch bin = weigh_window(window, [&](u64 standing, f32) { return binning.bin_of(standing); }).bin;
    bin.begin += begin;
    window = binning.window_of(find(bin, point, begin));
  }
};

// Out of line, so that its need for registers costs the top-k path nothing.
template <class T>
__device__ __noinline__ void sample_from_row(Sieve<T> sieve, Window<u64> window, u32 k, f32 best, u32* tokens,
                                             SampleStorage<T>& storage) {
  if (k > 0) {
    sieve.list_cells(window.low);
    sieve.tighten(window, k, 0);
    sieve.forget();
  } else {
    window.low = 1;
  }
  Sampler<T>(sieve, best, tokens, storage).draw_from_row(window);
}

template <class T>
WARPKIT_FN void sample(const SampleArguments& a) {
  __shared__ SampleStorage<T> storage;
  const Cluster cluster = Cluster::launched();
  await_previous_kernel();
  admit_next_kernel();
  const u32 row = cluster.index(), index = a.slot_of_row ? a.slot_of_row[row] : row;
  const bool leads = cluster.rank == 0 && threadIdx.x == 0;
  const Span span = a.shape.segment(row);
  if (leads) a.tokens[row] = NO_TOKEN;
  if (index >= a.slot_count) return;

  // Rows may share a slot, so one thread takes the position for the whole cluster.
  Slot& slot = a.slots[index];
  const u32 top_k = slot.top_k;
  if (threadIdx.x == 0)
    storage.slot = {slot.seed, leads ? atomicAdd(&slot.position, 1) : 0, slot.scale, slot.top_p, slot.max_depth};
  if (span.length == 0) return;

  Sieve<T> sieve({static_cast<const T*>(a.logits) + span.begin, u32(span.length), a.order}, cluster, storage.sieve);
  const u32 k = top_k < span.length ? top_k : 0;
  Window<u64> window = sieve.survey(max(k, 1u));
  const f32 best = f32(a.order.item<T>(key_of(window.high)));
  if (!(best > -__int_as_float(0x7f800000))) return cluster.sync();  // A NaN, or nothing but -inf.

  if (k > 0 && k <= sieve.capacity()) {
    Sampler<T>(sieve, best, a.tokens, storage).draw_from_best(window, k);
  } else {
    sample_from_row(sieve, window, k, best, a.tokens, storage);
  }
}

WARPKIT_FN void set_slot(const SetSlotArguments& a) { *a.destination = a.slot; }

}  // namespace warpkit::detail
