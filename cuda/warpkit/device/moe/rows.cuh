// Gathers whole rows by index, and sums gathered rows by their weights: a mixture of experts' permute and combine.
//
// A row of the results is cut into pieces, and a piece has a group of threads. Short rows share a block.
#pragma once
#include <warpkit/core/half.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/detail/width.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/moe/split_index.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ROWS_THREADS = 128;
WARPKIT_MIRROR constexpr u32 GATHER_BATCH = 4;   // Words for each thread.
WARPKIT_MIRROR constexpr u32 COMBINE_BATCH = 8;  // Rows for each thread.

// Lengths are in words: the widest accesses that every row is aligned for.
WARPKIT_MIRROR struct RowsArguments {
  Shape shape;  // Of the indices.
  const void* items;
  const void* indices;
  const f32* weights;
  void* results;
  u64 reach;  // The first index that is out of range.
  u64 stride;
  u64 row_words;
  u64 repeats;  // Index i names row i / repeats.
  u32 word_bytes;
  u32 wide;  // Whether the indices are.
  u32 pieces;
  u32 log_threads;  // Of a piece.
};

struct RowPiece {
  u64 row, first_word;

  WARPKIT_FN RowPiece(const RowsArguments& a, u32 batch)
      : row(u64(blockIdx.x / a.pieces) * (ROWS_THREADS >> a.log_threads) + (threadIdx.x >> a.log_threads)),
        first_word(u64(blockIdx.x % a.pieces) * ROWS_THREADS * batch + (threadIdx.x & ((1 << a.log_threads) - 1))) {}
};

WARPKIT_FN void gather_rows(const RowsArguments& a) {
  const RowPiece piece(a, GATHER_BATCH);
  if (piece.row >= a.shape.longest) return;
  pdl_wait();
  pdl_launch_dependents();
  const u64 index = SplitIndex::load(a.indices, a.wide, piece.row).value();
  if (a.shape.kind == SHAPE_FIRST && piece.row >= a.shape.bound(0)) return;

  const auto copy = [&](auto type) {
    using W = decltype(type);
    const W* const from = static_cast<const W*>(a.items) + index / a.repeats * a.stride;
    W* const to = static_cast<W*>(a.results) + piece.row * a.row_words;
    Array<W, GATHER_BATCH> words = {};
#pragma unroll
    for (u32 i = 0; i < GATHER_BATCH; i++) {
      const u64 at = piece.first_word + (i << a.log_threads);
      if (at < a.row_words && index < a.reach) words[i] = from[at];
    }
#pragma unroll
    for (u32 i = 0; i < GATHER_BATCH; i++) {
      const u64 at = piece.first_word + (i << a.log_threads);
      if (at < a.row_words) to[at] = words[i];
    }
  };
  a.word_bytes == 16 ? copy(uint4{}) : with_width(a.word_bytes, copy);
}

// A thread sums one word of N items, with a batch of rows' loads in flight. Each of a batch of neighbouring lanes looks
// up one of those rows for all.
template <class T, u32 N>
WARPKIT_FN void combine_word(const RowsArguments& a, RowPiece piece) {
  constexpr u32 BATCH = COMBINE_BATCH;
  const bool has_row = piece.row < a.shape.count, has_word = has_row && piece.first_word < a.row_words;
  const auto* const column = opaque(static_cast<const Words<T, N>*>(a.items) + (has_word ? piece.first_word : 0));
  const auto from_lane = [](auto value, u32 i) { return __shfl_sync(ALL_LANES, value, i, BATCH); };
  Array<f32, N> sums = {};
#pragma unroll 1
  for (u64 done = 0; done < a.shape.longest; done += BATCH) {
    const u64 own = done + lane_index() % BATCH, at = piece.row * a.shape.stride + own;
    const bool exists = has_row && own < a.shape.longest;
    const u64 index = SplitIndex::load(a.indices, a.wide, at, exists).value();
    const f32 given = exists ? a.weights[at] : 0;
    // A missing row is zeros times -0, which changes no sum.
    const bool is_found = exists && index < a.reach;
    const i64 start = is_found ? i64(index * a.stride) : -1;
    const f32 weight = is_found ? given : -0.f;

    Array<Words<T, N>, BATCH> words = {};
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      if (const i64 theirs = from_lane(start, i); theirs >= 0) words[i] = column[theirs];
    }
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      const f32 theirs = from_lane(weight, i);
      const auto items = bit_cast<Array<T, N>>(words[i]);
#pragma unroll
      for (u32 j = 0; j < N; j++) sums[j] = fmaf(theirs, f32(items[j]), sums[j]);
    }
  }
  Array<T, N> results;
#pragma unroll
  for (u32 j = 0; j < N; j++) results[j] = T(sums[j]);
  if (has_word) store_aligned(static_cast<T*>(a.results) + (piece.row * a.row_words + piece.first_word) * N, results);
}

// A word is a vector or one item, and a piece has at least COMBINE_BATCH threads.
template <class T>
WARPKIT_FN void combine_rows(const RowsArguments& a) {
  const RowPiece piece(a, 1);
  if (__all_sync(ALL_LANES, piece.row >= a.shape.count || piece.first_word >= a.row_words)) return;
  pdl_wait();
  pdl_launch_dependents();
  a.word_bytes == 16 ? combine_word<T, VECTOR_ITEMS<T>>(a, piece) : combine_word<T, 1>(a, piece);
}

}  // namespace warpkit::detail
