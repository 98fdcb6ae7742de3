// The best k items of each segment: by threshold select (threshold_select.cuh), or for short rows by a warp alone.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/shape.cuh>
#include <warpkit/device/top_k/threshold_select.cuh>
#include <warpkit/device/top_k/warp_select.cuh>

namespace warpkit::detail {

// The longest row that a warp takes alone.
WARPKIT_MIRROR constexpr u64 TOP_K_WARP_ROW = 512;

// A segment of two `part` lengths or more takes two launches. The first leaves the best k of each part in a slot, and
// the second picks from the segment's slots. Those are in order, so ties still go to the smaller index.
WARPKIT_MIRROR struct TopKArguments {
  Shape shape;
  KeyOrder order;
  const void* items;
  const void* indices_of_items;  // Or null: each segment counts from `first_index`.
  u64 first_index;
  void* values;
  void* indices;
  void* slot_values;
  u64* slot_indices;
  u64 part;     // 0 if no segment is split.
  u64 padding;  // The bits of the worst value.
  u32 k;
  u32 ahead;        // If not 0, rows are prefetched this far ahead.
  u32 wide;         // Whether the indices are u64.
  u32 fills_slots;  // Whether this is the first launch of two.
};

// One row to choose from, and where its best go.
template <class T>
struct TopKTask {
  const T* items;
  u32 length;
  const void* indices_of_items;  // Or null: they count from `first_index`.
  bool wide_input;
  u64 first_index;
  T* values;
  void* indices;
  bool wide;
  u64 output;

  WARPKIT_FN void put(u32 rank, T value, u64 index) const {
    values[output + rank] = value;
    store_index(indices, wide, output + rank, index);
  }

  WARPKIT_FN void put(u32 rank, const RankedRow<T>& row, PackedKey<T> packed_key) const {
    const u32 position = row.position_of(packed_key);
    put(rank, row.item_of(packed_key),
        indices_of_items ? load_index(indices_of_items, wide_input, position) : first_index + position);
  }
};

// The task of a segment's items from `skipped` on.
template <class T>
WARPKIT_FN TopKTask<T> segment_task(const TopKArguments& a, u64 segment, Span span, u64 skipped = 0) {
  const u64 begin = span.begin + skipped;
  return {static_cast<const T*>(a.items) + begin,
          u32(span.length - skipped),
          a.indices_of_items ? static_cast<const u32*>(a.indices_of_items) + (begin << a.wide) : nullptr,
          bool(a.wide),
          a.first_index + skipped,
          static_cast<T*>(a.values),
          a.indices,
          bool(a.wide),
          segment * a.k};
}

// Finds the task of cluster `index`, if it has one.
template <class T>
WARPKIT_FN bool find_task(const TopKArguments& a, u64 index, TopKTask<T>& task) {
  const bool ragged = a.shape.kind == SHAPE_SEGMENTS;
  u64 segment = index;
  if (a.fills_slots)
    segment = ragged ? a.shape.segment_at((index + 1) * a.part - 1) : index / (a.shape.longest / a.part);
  const Span span = a.shape.segment(segment);
  task = segment_task<T>(a, segment, span);
  if (a.part == 0 || span.length < 2 * a.part) return !a.fills_slots;

  const u64 parts = span.length / a.part;
  const u64 first_slot = ragged ? span.begin / a.part : segment * (a.shape.longest / a.part);
  T* slot_values = static_cast<T*>(a.slot_values);
  if (a.fills_slots) {
    const u64 part = index - first_slot, size = span.length / parts, begin = part * size;
    task = segment_task<T>(a, index, span, begin);
    task.values = slot_values, task.indices = a.slot_indices, task.wide = true;
    if (part + 1 < parts) task.length = size;
    return part < parts;
  }
  task.items = slot_values + first_slot * a.k;
  task.indices_of_items = a.slot_indices + first_slot * a.k;
  task.wide_input = true;
  task.length = parts * a.k;
  return true;
}

// Writes the items that reach `bound`, in the row's order. Each warp has a part of the row.
template <class T>
WARPKIT_FN void put_in_row_order(const TopKTask<T>& task, const ThresholdSelect<RankedRow<T>>& selector,
                                 PackedKey<T> bound, RadixSelectStorage& storage) {
  const auto& row = selector.row;
  const u32 warps = blockDim.x / WARP_SIZE,
            share = div_ceil(row.length, selector.cluster.size * blockDim.x) * WARP_SIZE;
  const u32 begin = (selector.cluster.rank * warps + warp_index()) * share, end = min(begin + share, row.length);

  u32 count = 0;
#pragma unroll 4
  for (u32 at = begin + lane_index(); at < end; at += WARP_SIZE) count += bound <= row.packed_key_at(at);
  const Prefix<u32> prefix = block_exclusive_sum<DYNAMIC>(count, storage.scan);
  u32 rank =
      selector.cluster.reduce(shuffle(prefix.before, 0), prefix.total, selector.cluster.rank, Sum{}, &storage.before);

#pragma unroll 2
  for (u32 at = begin + lane_index(); at - lane_index() < end; at += WARP_SIZE) {
    const PackedKey<T> packed_key = at < end ? row.packed_key_at(at) : 0;
    const u32 kept = __ballot_sync(ALL_LANES, bound <= packed_key);
    if (bound <= packed_key) task.put(rank + __popc(kept & lanes_before()), row, packed_key);
    rank += __popc(kept);
  }
}

// A cluster to a task. The best come out sorted if they fit a block, and otherwise in the row's order.
template <class T>
WARPKIT_FN void top_k(const TopKArguments& a) {
  __shared__ ThresholdSelectStorage<Key<T>> storage;
  const Cluster cluster = Cluster::launched();
  pdl_wait();
  pdl_launch_dependents();
  TopKTask<T> task;
  const bool busy = find_task(a, cluster.index(), task);
  const u32 k = busy ? min(a.k, task.length) : 0;

  if (k > 0) {
    ThresholdSelect<RankedRow<T>> selector({task.items, task.length, {a.order}}, cluster, storage);
    selector.read();
    auto range = selector.find_threshold(k);
    if (a.ahead && threadIdx.x == 0 && cluster.index() + a.ahead < a.shape.count)
      prefetch_to_l2(task.items + a.ahead * a.shape.stride, task.length);
    selector.list_groups(range.low);
    const u32 count = selector.gather_best(range, k);
    if (count == 0) {
      put_in_row_order(task, selector, range.low, storage.select);
    } else if (cluster.rank == 0) {
      selector.sort(range, count, k);
      for (u32 rank = threadIdx.x; rank < k; rank += blockDim.x)
        task.put(rank, selector.row, selector.candidates()[rank]);
    }
  }
  if (busy && cluster.rank == 0) {
    for (u32 rank = k + threadIdx.x; rank < a.k; rank += blockDim.x)
      task.put(rank, bit_cast<T>(Bits<T>(a.padding)), ~0ull);
  }
}

template <u32 ITEMS, class T>
WARPKIT_FN PackedKey<T> best_of_short_row(const RankedRow<T>& row, u32 k) {
  Array<PackedKey<T>, ITEMS> packed_keys;
#pragma unroll
  for (u32 i = 0, at = lane_index(); i < ITEMS; i++, at += WARP_SIZE) {
    const auto packed_key = row.packed_key_at(min(at, row.length - 1));
    packed_keys[i] = at < row.length ? packed_key : 0;
  }
  return warp_select(packed_keys, k);
}

// A warp to a row of SHAPE_ROWS, for k <= 32.
template <class T>
WARPKIT_FN void top_k_short(const TopKArguments& a) {
  pdl_wait();
  pdl_launch_dependents();
  const u64 index = u64(blockIdx.x) * (blockDim.x / WARP_SIZE) + warp_index();
  if (index >= a.shape.count) return;
  const auto task = segment_task<T>(a, index, {index * a.shape.stride, a.shape.longest});
  const RankedRow<T> row(task.items, task.length, {a.order});
  const auto best = row.length <= 64    ? best_of_short_row<2>(row, a.k)
                    : row.length <= 256 ? best_of_short_row<8>(row, a.k)
                                        : best_of_short_row<TOP_K_WARP_ROW / WARP_SIZE>(row, a.k);
  if (lane_index() < a.k) task.put(lane_index(), row, best);
}

}  // namespace warpkit::detail
