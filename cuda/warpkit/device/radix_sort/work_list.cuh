// The MSD radix sort's work lists: the buckets of each level, cut into chunks, and the local sorts.
#pragma once
#include <warpkit/device/common/flat_segments.cuh>
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

// Sizes are counted in grains of SORT_GRAIN items before they are divided, because 32-bit division is far quicker.
WARPKIT_FN u32 grains_in(u64 items) { return div_ceil(items, SORT_GRAIN); }

// How finely this input is cut. Its length may be known only on the device.
struct Grain {
  u32 chunk;       // In grains.
  u32 local_sort;  // In items.

  template <class K>
  WARPKIT_FN static Grain of(const SortArguments& a) {
    // Offsets may fall, so what they span is no bound on their segments' items.
    const u32 total = grains_in(a.shape.kind == SHAPE_SEGMENTS ? a.shape.longest : FlatSegments(a.shape).length);
    const u32 items = total <= 2 * gridDim.x   ? SORT_GRAIN
                      : total <= 4 * gridDim.x ? 2 * SORT_GRAIN
                                               : LOCAL_SORT_SIZE<K>;
    return {max(div_ceil(total, a.chunks), 1u), items};
  }
};

// The lists of level `number`.
template <class K>
struct WorkList {
  const SortArguments& a;
  u32 number;
  const Grain& grain;

  WARPKIT_FN Level& level() const { return a.lists.counters->levels[number]; }
  WARPKIT_FN WorkList next() const { return {a, number + 1, grain}; }
  WARPKIT_FN Bucket* long_chunks() const { return a.lists.long_chunks + number % 2 * a.lists.max_chunks; }
  WARPKIT_FN Bucket* short_buckets() const { return a.lists.short_buckets + number % 2 * a.lists.max_buckets; }

  WARPKIT_FN u32 group_words() const { return div_ceil<u32>(a.lists.max_chunks, SORT_GROUP) * DIGITS; }
  WARPKIT_FN u32* group_counts() const { return a.lists.group_counts + number % 2 * group_words(); }

  // A bucket of one chunk is planned without waiting for other blocks, which is worth a somewhat longer chunk.
  WARPKIT_FN Bucket bucket(Span span, KeyRange<u64> keys, u32 buffer) const {
    const u32 grains = grains_in(span.length);
    const bool is_short = grains <= max(grain.chunk + grain.chunk / 3, grains_in(LOCAL_SORT_SIZE<K>) + 1);
    const u32 chunks = is_short ? 1 : min(div_ceil(grains, grain.chunk), gridDim.x);
    const u32 size = is_short ? span.length : div_ceil(grains, chunks) * SORT_GRAIN;
    const u32 rows = size <= a.scatter_size ? 0 : div_ceil(size, a.scatter_size);
    return {span.begin, span.length, keys.low, keys.high, 0, chunks, size, rows, 0, buffer};
  }

  // Only overlapping segments can overrun a list, and the sort stops on finding those.
  WARPKIT_FN void add(LocalSortJob job) const {
    const u32 at = atomicAdd(&a.lists.counters->local_sorts.count, 1);
    if (at < a.lists.max_local_sorts) a.lists.local_sorts[at] = job;
  }

  // Lists some items as what they need next: a copy, a local sort, or another split.
  WARPKIT_FN void add(Span span, KeyRange<u64> keys, u32 buffer) const {
    if (keys.low == keys.high) return add_in_order(span, buffer);
    if (span.length <= LOCAL_SORT_SIZE<K>) return add({span.begin, 0, 0, u32(span.length), u16(buffer), false});
    Bucket added = bucket(span, keys, buffer);
    const bool is_short = added.chunks == 1;
    added.first_chunk = atomicAdd(is_short ? &level().short_buckets : &level().long_chunks, added.chunks);
    if (added.chunk_rows) added.first_row = atomicAdd(&level().rows, added.chunks * added.chunk_rows);
    if (u64(added.first_chunk) + added.chunks > (is_short ? a.lists.max_buckets : a.lists.max_chunks)) return;
#pragma unroll 1
    for (u32 i = 0; i < added.chunks; i++) (is_short ? short_buckets() : long_chunks())[added.first_chunk + i] = added;
  }

  // Lists sorted items that only have to be copied to the output, in pieces no shorter than a local sort.
  WARPKIT_FN void add_in_order(Span span, u32 buffer) const {
    if (a.is_output<K>(buffer)) return;
    const u32 grains = grains_in(span.length),
              each = max(div_ceil(grains, 2 * gridDim.x), grains_in(LOCAL_SORT_SIZE<K>));
    const u32 pieces = div_ceil(grains, each), at = atomicAdd(&a.lists.counters->local_sorts.count, pieces);
    if (u64(at) + pieces > a.lists.max_local_sorts) return;
#pragma unroll 1
    for (u32 i = 0; i < pieces; i++) {
      const u64 offset = i * each * SORT_GRAIN;
      a.lists.local_sorts[at + i] = {span.begin + offset, offset, 0, u32(min(span.length - offset, each * SORT_GRAIN)),
                                     u16(buffer),         true};
    }
  }
};

}  // namespace warpkit::detail
