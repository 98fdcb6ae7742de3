// Top-k of many short segments, each by a group of lanes (lane_group_select.cuh).
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/lane_group_select.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SHORT_ROWS_THREADS = 128;
// A row is mostly waiting, so it pays to keep to 64 registers and have this many blocks on a multiprocessor.
constexpr u32 SHORT_ROWS_BLOCKS = 8;
// A lane's items of a chunk.
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_ITEMS = 32;
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_FEW_ITEMS = 8;    // For rows so short that this covers them.
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_WIDE_ITEMS = 16;  // For 64-bit keys.

// With so many lanes for a segment, sorting their slots costs more than counting among an item each.
constexpr u32 LEAST_COUNTING_LANES = 8;

WARPKIT_MIRROR struct ShortRowsArguments {
  TopKArguments top_k;
  u32 lanes;    // For each segment.
  u32 longest;  // Longer segments are left to another kernel.
};

// Loads this lane's N items of a chunk of `count`.
template <u32 N, class T, class Select>
WARPKIT_FN auto load_chunk(const T* items, u32 count, const TopKArguments& a, const Select& select) {
  constexpr u32 WIDTH = LANE_VECTOR_ITEMS, VECTORS = N / WIDTH;
  const u32 step = select.position(WIDTH) - select.position(0);
  const u32 left = count - min(count, select.position(0)), whole = left >> (bit_width(step) - 1);
  const u32 own = min(whole * WIDTH + min(left - whole * step, WIDTH), N);
  const T* mine = items + select.position(0);

  Array<T, WIDTH> absent;
#pragma unroll
  for (T& item : absent.items) item = bit_cast<T>(Bits<T>(HAS_NATIVE_MAX<T> ? a.padding : 0));

  // Loads are tested one by one only if they have to be.
  using Vector = Words<T, WIDTH>;
  Array<Vector, VECTORS> loaded;
  if (__all_sync(ALL_LANES, own % WIDTH == 0 && is_word_aligned<WIDTH>(items))) {
#pragma unroll
    for (u32 vector = 0; vector < VECTORS; vector++, mine += step) {
      loaded[vector] = bit_cast<Vector>(absent);
      if (vector * WIDTH < own) loaded[vector] = *reinterpret_cast<const Vector*>(mine);
    }
  } else {
#pragma unroll
    for (u32 vector = 0; vector < VECTORS; vector++, mine = opaque(mine + step)) {
      Array<T, WIDTH> run = absent;
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) {
        if (vector * WIDTH + i < own) run[i] = mine[i];
      }
      loaded[vector] = bit_cast<Vector>(run);
    }
  }
  const u32 present = (1ull << own) - 1;
  if constexpr (HAS_NATIVE_MAX<T>) {
    return FloatChunk<T, N>{bit_cast<typename FloatChunk<T, N>::Vectors>(loaded), present, GivenOrder<T>{a.order}()};
  } else {
    KeyChunk<Key<T>, N> chunk = {keys_of(bit_cast<Array<T, N>>(loaded), a.order), present};
    if (__any_sync(ALL_LANES, own < N)) {
#pragma unroll
      for (u32 i = 0; i < N; i++) chunk.keys[i] = i < own ? chunk.keys[i] : 0;
    }
    return chunk;
  }
}

// Writes the results of a segment that has at most an item for each of its lanes. An item's rank is how many beat it.
template <class T>
WARPKIT_FN void rank_tiny_segment(const TopKResults<T>& results, u32 length, u32 lane) {
  const Key<T> key = lane < length ? results.a.order.key(results.items()[lane]) : 0;
  u32 rank = 0;
#pragma unroll 1
  for (u32 other = 0, end = warp_reduce(length, Max{}); other < end; other++) {
    const Key<T> theirs = shuffle(key, lane_index() - lane + other);
    rank += other < lane ? theirs >= key : theirs > key;
  }
  if (lane < length && rank < results.a.k) results.put(rank, key, lane);
}

template <class T, u32 SLOTS, u32 N = sizeof(T) == 8 ? SHORT_ROWS_WIDE_ITEMS : SHORT_ROWS_ITEMS>
WARPKIT_FN void short_rows(const ShortRowsArguments& arguments) {
  using Select = LaneGroupSelect<Key<T>, SLOTS>;
  __shared__ typename Select::Storage storage[SHORT_ROWS_THREADS / WARP_SIZE];
  const TopKArguments& a = arguments.top_k;
  const u32 lanes = arguments.lanes;
  const u64 segment = (u64(blockIdx.x) * SHORT_ROWS_THREADS + threadIdx.x) >> (bit_width(lanes) - 1);
  Select select(min(a.k, lanes * SLOTS), lanes, arguments.longest, storage[warp_index()]);
  pdl_wait();
  pdl_launch_dependents();

  // Select, a chunk at a time. Groups that have run out of items go along with the others.
  const Span span = segment < a.shape.count ? a.shape.segment(segment) : Span{};
  const bool is_mine = segment < a.shape.count && span.length <= arguments.longest;
  const u32 length = is_mine ? span.length : 0;
  const TopKResults<T> results = {a, segment, span.begin};
  if (a.values && lanes >= LEAST_COUNTING_LANES && __all_sync(ALL_LANES, length <= lanes)) {
    rank_tiny_segment(results, length, select.lane());
#pragma unroll 1
    for (u32 rank = length + select.lane(); is_mine && rank < a.k; rank += lanes) results.pad(rank);
    return;
  }
  // All of a segment, in index order, needs no selection.
  const bool takes_all = !a.values && __all_sync(ALL_LANES, length <= a.k);
#pragma unroll 1
  for (u32 first = 0; !takes_all && __any_sync(ALL_LANES, first < length); first += lanes * N) {
    const auto chunk = load_chunk<N>(results.items() + first, length - min(first, length), a, select);
    select.add(chunk, first, [&](u32 position) { return a.order.key(results.items()[position]); });
  }

  const u32* const positions = takes_all ? nullptr : select.positions(a.values);
  if (!is_mine) return;
#pragma unroll 1
  for (u32 rank = select.lane(); rank < a.k; rank += lanes)
    rank < length ? results.put(rank, takes_all ? rank : positions[rank]) : results.pad(rank);
}

}  // namespace warpkit::detail
