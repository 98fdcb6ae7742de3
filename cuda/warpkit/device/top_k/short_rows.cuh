// Top-k of many short segments, each by a group of lanes (lane_group_select.cuh), and ranks of tiny ones
// (tiny_segment.cuh).
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/lane_group_select.cuh>
#include <warpkit/device/top_k/tiny_segment.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SHORT_ROWS_THREADS = 128;
// A row is mostly waiting, so it pays to keep to 64 registers and have this many blocks on a multiprocessor.
constexpr u32 SHORT_ROWS_BLOCKS = 8;
// A lane's items of a chunk.
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_ITEMS = 32;
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_FEW_ITEMS = 8;    // For rows so short that this covers them.
WARPKIT_MIRROR constexpr u32 SHORT_ROWS_WIDE_ITEMS = 16;  // For 64-bit keys.

WARPKIT_MIRROR struct ShortRowsArguments {
  TopKArguments top_k;
  Ranks ranks;  // Any only in a kernel for few items, if every segment is tiny and has enough lanes.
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

// For a warp whose segments are all tiny. Those that are not `is_mine` have no items here, and get no results.
template <u32 N, class T>
WARPKIT_FN void select_by_counting(const ShortRowsArguments& arguments, const TopKResults<T>& results, u32 length,
                                   bool is_mine) {
  const Ranks& ranks = arguments.ranks;
  const u32 lanes = arguments.lanes, lane = lane_index() & (lanes - 1);
  TinySegment<T, N> segment(results, length, lanes);
  if (ranks.count == 0) {
    segment.put_best();
#pragma unroll 1
    for (u32 rank = length + lane; is_mine && rank < results.a.k; rank += lanes) results.pad(rank);
  }
#pragma unroll 1
  for (u32 which = 0; is_mine && which < ranks.count; which++) {
    const u32 rank = ranks.depth(which, length, 0) - 1;
    if (rank < length) segment.put_rank(ranks.first + which, rank);
    if (rank == length && lane == 0) results.pad(ranks.first + which);
  }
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
  // All of a segment, in index order, needs no selection.
  const bool takes_all = !a.values && __all_sync(ALL_LANES, length <= a.k);
  if (!takes_all && __all_sync(ALL_LANES, length <= lanes))
    return select_by_counting<1>(arguments, results, length, is_mine);
  if (N == SHORT_ROWS_FEW_ITEMS && !takes_all &&
      __all_sync(ALL_LANES, length <= min(TINY_LANE_ITEMS * lanes, TINY_LENGTH)))
    return select_by_counting<TINY_LANE_ITEMS>(arguments, results, length, is_mine);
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
