// A row that its blocks hold in registers, N consecutive items to a thread, and the search for its k-th item.
//
// The first pass counts the items in linear bins (linear_bins.cuh): floats by value, but f16 and integers by key. If
// too many are in the bin of the k-th, radix passes follow: on the keys, from the least to the greatest in question,
// and once those are equal, on their positions.
//
// A block is a power of two of whole warps, and each thread has two bins. Dynamic shared memory starts with
//
//   | histogram, and a bin for the items left out | each bin's first slot, and an end | this block's cursor in each |
#pragma once
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/common/exchange.cuh>
#include <warpkit/device/top_k/linear_bins.cuh>

namespace warpkit::detail {

// That layout has so many u32 for each thread, and four more.
WARPKIT_MIRROR constexpr u32 HELD_WORDS = 6;

// With 256 threads or more: the linear one, eight for a key of 64 bits, two for a position, and one to hand out slots.
WARPKIT_MIRROR constexpr u32 HELD_PASSES = 12;

// How far the search has come.
struct HeldSearch {
  u32 inside, wanted;  // How many of the row's items are in question, and how many of those are among the best k.
  ItemFlags flags;     // Which of this thread's items are in question, or ahead of those. Item i has bit 2i.
  u32 passes;
  bool is_crowded;   // Whether the linear bins were too full.
  bool is_constant;  // Whether all the row's keys turned out equal, which ends the search at once.
};

template <class T, u32 N>
class HeldItems {
  using K = Key<T>;
  using S = PackedKey<T>;
  using Counts = Array<u32, 2>;

 public:
  struct Storage {
    LinearMap map;
    RadixSelectStorage radix;
    MinMaxStorage<K> min_max[2];
    u32 cursor;  // This block's next slot in the last pass's bin of the k-th.
  };

  // This block's place among the row's, which are at most half as many as its threads. Their words are zeros.
  struct Blocks {
    u32 part, parts;
    u64* sums;  // For each pass: a word for each thread,
    S* bounds;  // and two slots for each part.
  };

  const RankedRow<T> row;
  HeldSearch search = {};

  WARPKIT_FN HeldItems(const RankedRow<T>& row, Blocks blocks, u32 few, Storage& storage)
      : row(row), blocks_(blocks), first_((blocks.part * blockDim.x + threadIdx.x) * N), few_(few), storage_(storage) {}

  // As the block starts.
  WARPKIT_FN static void clear_histogram() { store_aligned(histogram() + 2 * threadIdx.x, Counts{}); }

  // Leaves at most `few` items in question, and gives them slots from 0 on. If it `sorts`, the slots are for the items
  // ahead too: in the order of their linear bins, or all in one bin if those are crowded.
  WARPKIT_FN void find(u32 k, bool sorts) {
    // The sample's loads go first, since every warp waits for them.
    const bool samples = uniform_warp_index() == 0;
    Array<T, LANE_SAMPLES> sample;
    if (samples) sample = take_sample(row.items, row.length);
    items_ = load();
    if (samples) {
      const LinearMap map = LinearMap::from_sample(numbers_of(sample), row.length, k, is_reversed());
      if (threadIdx.x == 0) storage_.map = map;
    }
    __syncthreads();

    const Array<f32, N> numbers = numbers_of(items_);
#pragma unroll
    for (u32 i = 0; i < N; i++) bins_[i] = linear_bins().bits_of(numbers[i]);
    search.wanted = k, search.flags.inside = ALL_ITEMS & __funnelshift_lc(~0u, 0, 2 * own());
    narrow(sorts);
    if (!search.is_crowded) return;

    // Loading the items again spares their registers during the call.
    search = narrow_further(row, blocks_, few_, storage_, search, sorts);
    items_ = load();
    use_one_bin();
  }

  // Calls `put(slot, packed key)` on this thread's items that are in question.
  template <class Put>
  WARPKIT_FN void list_inside(Put put) const {
#pragma unroll 1
    for (u32 flags = search.flags.inside; flags; flags &= flags - 1)
      put(take_slot(&storage_.cursor), row.packed_key_at(first_ + (__ffs(flags) - 1) / 2));
    __syncwarp();
  }

  // The same after a search that sorts, so on those that are ahead too.
  template <class Put>
  WARPKIT_FN void list_by_bin(Put put) const {
    const u32 flags = search.flags.ahead | search.flags.inside;
    const Array<K, N> keys = keys_of(items_, row.order());
    Array<u32, N> slots;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (flags >> 2 * i & 1) slots[i] = take_slot(word_of_bin(cursors(), bins_[i]));
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (flags >> 2 * i & 1) put(slots[i], row.packed_key(keys[i], first_ + i));
    }
  }

  // The first slot of a key's bin, and the one after its last.
  WARPKIT_FN Array<u32, 2> slots_of(S key) const {
    const u32 bin = search.is_crowded ? 0 : linear_bins().of(numbers_of<1>({row.item_with(key_of(key))})[0]);
    return {starts()[bin], starts()[bin + 1]};
  }

  // One of several blocks calls it, once all have ended `find`.
  WARPKIT_FN void clean_up() const {
#pragma unroll 1
    for (u32 pass = 0; pass < search.passes; pass++) {
      *sum(pass) = 0;
      if (pass > 0 && threadIdx.x < 2 * blocks_.parts) bounds(pass)[threadIdx.x] = 0;
    }
  }

  // The dynamic shared memory after this class's.
  WARPKIT_FN static u32* rest() { return cursors() + bins(); }

 private:
  static constexpr u32 ALL_ITEMS = 0x55555555 >> (32 - 2 * N);

  const Blocks blocks_;
  const u32 first_, few_;
  Storage& storage_;
  Array<T, N> items_;
  Array<u32, N> bins_;  // The bits of each item's bin in this pass.

  WARPKIT_FN static u32 bins() { return 2 * blockDim.x; }
  WARPKIT_FN static u32* histogram() { return dynamic_shared<u32>(); }
  WARPKIT_FN static u32* starts() { return histogram() + bins() + 2; }
  WARPKIT_FN static u32* cursors() { return starts() + bins() + 2; }
  WARPKIT_FN u64* sum(u32 pass) const { return blocks_.sums + pass * blockDim.x + threadIdx.x; }
  WARPKIT_FN S* bounds(u32 pass) const { return blocks_.bounds + pass * 2 * blocks_.parts; }

  // With a limit, the assembler does not merge the warp's atomics, which would take longer than the few that there are.
  WARPKIT_FN static u32 take_slot(u32* cursor) { return atomicInc(cursor, 1 << 30); }

  WARPKIT_FN u32 own() const { return min(row.length - min(first_, row.length), N); }

  WARPKIT_FN Array<T, N> load() const {
    const T* const mine = row.items + first_;
    if (own() == N && is_word_aligned<N>(mine)) return load_aligned<N>(mine);
    Array<T, N> items = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < own()) items[i] = mine[i];
    }
    return items;
  }

  // What the linear bins go by.
  template <u32 M>
  WARPKIT_FN Array<f32, M> numbers_of(const Array<T, M>& items) const {
    Array<f32, M> numbers;
#pragma unroll
    for (u32 i = 0; i < M; i++) {
      numbers[i] = HAS_LINEAR_BINS<T> ? f32(items[i]) : f32(row.key(items[i]));
      if constexpr (sizeof(T) == 8) numbers[i] = is_by_value() ? f32(bit_cast<f64>(items[i])) : numbers[i];
    }
    return numbers;
  }

  WARPKIT_FN bool is_by_value() const { return HAS_LINEAR_BINS<T> || (sizeof(T) == 8 && row.order().float_sign); }
  WARPKIT_FN bool is_reversed() const { return is_by_value() && u32(row.order().flip); }
  WARPKIT_FN LinearBins<T> linear_bins() const { return {storage_.map, is_reversed(), bins()}; }

  WARPKIT_FN void use_one_bin() {
#pragma unroll
    for (u32& bin : bins_.items) bin = FIRST_BIN_BITS;
  }

  // One pass: counts the items in question by their bins, and leaves those of the k-th's bin in question.
  WARPKIT_FN void narrow(bool keeps_starts) {
    ItemFlags& flags = search.flags;
    if (flags.inside != ALL_ITEMS) {
#pragma unroll
      for (u32 i = 0; i < N; i++) bins_[i] = flags.inside >> 2 * i & 1 ? bins_[i] : FIRST_BIN_BITS + bins();
    }
    if (flags.inside) {
#pragma unroll
      for (u32 bin : bins_.items) atomicAdd(word_of_bin(histogram(), bin), 1);
    }
    Counts counts = take_counts<2>(histogram()), earlier = {};
    if (blocks_.parts > 1) earlier = sum_over_blocks(counts);

    Counts before = counts;
    scan_bins(before, search.wanted, storage_.radix, [&](u32 i) { storage_.cursor = earlier[i]; });
    bool is_crowded = false;
    if (keeps_starts) {
      store_aligned(starts() + 2 * threadIdx.x, before);
      store_aligned(cursors() + 2 * threadIdx.x, Counts{before[0] + earlier[0], before[1] + earlier[1]});
      if (threadIdx.x == 0) starts()[bins()] = row.length;
      is_crowded = before[0] < search.wanted && max(counts[0], before[1] < search.wanted ? counts[1] : 0) > few_;
    }
    keeps_starts ? void(is_crowded = __syncthreads_or(is_crowded)) : __syncthreads();

    const KthBin kth = storage_.radix.kth;
    const u32 pairs = compare_bins(kth.bin);
    flags = {flags.ahead | (pairs >> 1 & ALL_ITEMS), pairs & ALL_ITEMS};
    search.inside = kth.inside, search.wanted -= kth.before, search.is_crowded |= is_crowded || kth.inside > few_;
  }

  // Two bits for each item: 2 if its bin is before this one, 1 if it is this one, and else 0. Floats do that in two
  // instructions, which also issue twice as fast as those for integers.
  WARPKIT_FN u32 compare_bins(u32 bin) const {
    constexpr f32 SCALE = 0.5f / BIN_STEP, INTEGERS = 0x1p23f;  // Added to that, a whole number is in the low bits.
    const f32 middle = fmaf(__uint_as_float(FIRST_BIN_BITS + bin), SCALE, 0.5f);
    Array<f32, 2> sums = {INTEGERS, INTEGERS};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const f32 half = __saturatef(fmaf(__uint_as_float(bins_[i]), -SCALE, middle));
      sums[i / 8] = fmaf(half, 2 << i % 8 * 2, sums[i / 8]);
    }
    return __byte_perm(__float_as_uint(sums[0]), __float_as_uint(sums[1]), 0x5410);
  }

  // Both counts share a word. Returns what the blocks that came earlier had added.
  WARPKIT_FN Counts sum_over_blocks(Counts& counts) {
    constexpr u32 BITS = ALL_REDUCE_BITS / 2;
    const auto unpack = [](u64 word) { return Counts{u32(word % (1 << BITS)), u32(word >> BITS)}; };
    u64 start = 0;
    const Prefix<u64> sums = all_reduce(u64(counts[1]) << BITS | counts[0], sum(search.passes++), start, blocks_.parts);
    __syncwarp();
    counts = unpack(sums.total);
    return unpack(sums.before);
  }

  // The radix passes. For a sort, one more has a single bin, which hands out slots to all that are not behind. It is
  // out of line, so that it leaves the first pass's registers alone.
  __device__ __noinline__ static HeldSearch narrow_further(RankedRow<T> row, Blocks blocks, u32 few, Storage& storage,
                                                           HeldSearch start, bool sorts) {
    HeldItems held(row, blocks, few, storage);
    HeldSearch& search = held.search = start;
    Array<K, N> keys = keys_of(held.load(), row.order());
    KeyRange<K> range = {0, ~K(0)};
#pragma unroll 1
    while (search.inside > few) {
      if (range.low < range.high) range = held.range_in_question(keys);
      if (range.low == range.high) {
        // The pass counts, so that its bounds are cleared.
        if (search.inside == row.length) return search.passes++, search.is_constant = true, search;
        range = {1, row.length};
#pragma unroll
        for (u32 i = 0; i < N; i++) keys[i] = row.length - held.first_ - i;
      }
      const EqualBins<K> equal_bins(range, bins());
#pragma unroll
      for (u32 i = 0; i < N; i++) held.bins_[i] = FIRST_BIN_BITS + equal_bins.of(keys[i]);
      held.narrow(false);
      range = equal_bins.range_of(storage.radix.kth.bin);
    }
    if (sorts) {
      const u32 inside = search.inside;
      search.flags = {0, search.flags.ahead | search.flags.inside};
      held.use_one_bin();
      held.narrow(true);
      search.inside = inside;
    }
    return search;
  }

  // This includes barriers.
  WARPKIT_FN KeyRange<K> range_in_question(const Array<K, N>& keys) const {
    auto [least, greatest] = MinMax<K>::identity();
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (search.flags.inside >> 2 * i & 1) least = min(least, keys[i]), greatest = max(greatest, keys[i]);
    }
    block_min_max(least, greatest, storage_.min_max[0]);
    if (blocks_.parts > 1) {
      S* const slots = bounds(search.passes);
      K& bound = threadIdx.x % 2 ? greatest : least;
      if (threadIdx.x < 2) publish(slots + 2 * blocks_.part + threadIdx.x, pack_key(bound, 1));
      if (threadIdx.x < 2 * blocks_.parts) bound = key_of(await<1>(slots, threadIdx.x, blockDim.x)[0]);
      __syncwarp();
      block_min_max(least, greatest, storage_.min_max[1]);
    }
    return {least, greatest};
  }
};

}  // namespace warpkit::detail
