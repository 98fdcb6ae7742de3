// What every top-k kernel takes, and how it writes a result.
#pragma once
#include <warpkit/detail/key_order.cuh>
#include <warpkit/device/common/shape.cuh>

namespace warpkit::detail {

// Maps a position in a segment to `pages[row][position / page_size] * page_size + position % page_size`.
WARPKIT_MIRROR struct PageTable {
  const i32* pages;           // Null if there is no table.
  const i32* row_of_segment;  // Or null: segment i has row i.
  u32 rows;
  u32 columns;
  u32 page_size;
  u64 reciprocal;  // 2^63 / page_size + 1, by which a multiplication divides exactly.

  // Rows and columns are clamped to the table.
  WARPKIT_FN const i32* row(u64 segment) const {
    return pages + min(row_of_segment ? u64(max(row_of_segment[segment], 0)) : segment, rows - 1ull) * columns;
  }

  // A negative page, or one too far for the index's type, gives none.
  WARPKIT_FN u64 index(const i32* row, u32 position, u64 largest) const {
    const u32 column = __umul64hi(2 * position, reciprocal);
    const i32 page = row[min(column, columns - 1)];
    const u64 index = u64(u32(page)) * page_size + (position - column * page_size);
    return page < 0 || index > largest ? ~0ull : index;
  }
};

WARPKIT_MIRROR struct TopKArguments {
  Shape shape;
  KeyOrder order;  // The greatest key is the best.
  PageTable page_table;
  const void* items;
  const void* indices_of_items;  // Or null: each segment counts from `first_index`.
  void* values;                  // Null if only the indices are wanted. Then they come in index order.
  void* indices;
  u64 first_index;
  u64 largest_index;  // That the indices' type can hold.
  u64 padding;        // The bits of the worst value.
  u32 k;              // Results for each segment.
  u32 wide;           // Whether the indices have 64 bits.
};

// The results that a thread writes at once.
WARPKIT_MIRROR constexpr u32 RESULTS_BATCH = 4;

// Where one segment's results go.
template <class T>
struct TopKResults {
  const TopKArguments& a;
  u64 segment;
  u64 begin;       // Of the items.
  u64 window = 0;  // How far into their segment that is.

  WARPKIT_FN const T* items() const { return static_cast<const T*>(a.items) + begin; }
  WARPKIT_FN T* values() const { return static_cast<T*>(a.values) + segment * a.k; }

  // Writes the indices of ranks `first`, `first + blockDim.x` and so on, before `end`.
  template <u32 N>
  WARPKIT_FN void put_indices(u32 first, u32 end, const Array<u32, N>& positions) const {
    Array<u64, N> indices;
#pragma unroll
    for (u32 i = 0; i < N; i++) indices[i] = a.first_index + window + positions[i];
    if (a.indices_of_items) {
#pragma unroll
      for (u32 i = 0; i < N; i++) indices[i] = load_index(a.indices_of_items, a.wide, begin + positions[i]);
    } else if (a.page_table.pages) {
      const i32* const row = a.page_table.row(segment);
#pragma unroll
      for (u32 i = 0; i < N; i++) indices[i] = a.page_table.index(row, positions[i], a.largest_index);
    }
    const auto store = [&](auto* to) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (N == 1 || first + i * blockDim.x < end) to[i * blockDim.x] = indices[i];
      }
    };
    const u64 at = segment * a.k + first;
    a.wide ? store(static_cast<u64*>(a.indices) + at) : store(static_cast<u32*>(a.indices) + at);
  }

  WARPKIT_FN void put_index(u32 rank, u32 position) const { put_indices<1>(rank, rank + 1, {position}); }

  WARPKIT_FN void put(u32 rank, u32 position) const {
    if (a.values) values()[rank] = items()[position];
    put_index(rank, position);
  }

  // With the item's key, only zeros and NaNs have to be read again to restore their own bits.
  WARPKIT_FN void put(u32 rank, Key<T> key, u32 position) const {
    put_index(rank, position);
    if (a.values) values()[rank] = a.order.is_shared<T>(key) ? items()[position] : a.order.item<T>(key);
  }

  // The whole block writes `count` results from rank `first` on, at most RESULTS_BATCH for each thread.
  template <class PositionOf>
  WARPKIT_FN void put_batch(u32 first, u32 count, PositionOf position_of) const {
    if (threadIdx.x >= count) return;
    Array<u32, RESULTS_BATCH> positions;
#pragma unroll
    for (u32 i = 0; i < RESULTS_BATCH; i++) positions[i] = position_of(min(threadIdx.x + i * blockDim.x, count - 1));
    put_indices(first + threadIdx.x, first + count, positions);
    if (!a.values) return;
    Array<T, RESULTS_BATCH> loaded;
#pragma unroll
    for (u32 i = 0; i < RESULTS_BATCH; i++) loaded[i] = items()[positions[i]];
#pragma unroll
    for (u32 i = 0, at = threadIdx.x; i < RESULTS_BATCH; i++, at += blockDim.x) {
      if (at < count) values()[first + at] = loaded[i];
    }
  }

  // The same for any number of results.
  template <class PositionOf>
  WARPKIT_FN void put_batches(u32 first, u32 count, PositionOf position_of, u32 block = 0, u32 blocks = 1) const {
    const u32 batch = RESULTS_BATCH * blockDim.x;
#pragma unroll 1
    for (u32 done = block * batch; done < count; done += blocks * batch)
      put_batch(first + done, min(count - done, batch), [&](u32 at) { return position_of(done + at); });
  }

  // The segment's first `length` items, in index order, by one of several blocks.
  WARPKIT_FN void put_all(u32 length, u32 block, u32 blocks) const {
    put_batches(0, length, [](u32 at) { return at; }, block, blocks);
  }

  // Says that the segment is too short to have this rank.
  WARPKIT_FN void pad(u32 rank) const {
    store_index(a.indices, a.wide, segment * a.k + rank, ~0ull);
    if (a.values) values()[rank] = bit_cast<T>(Bits<T>(a.padding));
  }

  // The same of this rank and all later ones, by a block or by one of several.
  WARPKIT_FN void pad_from(u32 first, u32 block = 0, u32 blocks = 1) const {
#pragma unroll 1
    for (u32 rank = first + block * blockDim.x + threadIdx.x; rank < a.k; rank += blocks * blockDim.x) pad(rank);
  }
};

}  // namespace warpkit::detail
