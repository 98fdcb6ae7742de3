// The scatter phase of a level.
//
//   1. A block ranks a tile's keys by digit (detail/radix_rank.cuh), and reorders them in shared memory.
//   2. The items of each digit now form a run, which it writes to that digit's target with coalesced stores.
//   3. The values follow the same way, while the next tile's keys load (write_out.cuh).
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/device/radix_sort/digit_map.cuh>
#include <warpkit/device/radix_sort/job_queue.cuh>
#include <warpkit/device/radix_sort/write_out.cuh>

namespace warpkit::detail {

// Says where each position of a tile goes, once the tile is ordered by digit.
struct RunMap {
  enum Column : u32 { KEYS, VALUES };

  alignas(16) u32 heads[SORT_THREADS];        // A bit for each position, set where a run starts.
  u32 runs_before[SORT_THREADS / WARP_SIZE];  // How many runs start before each warp's items.
  u8* origins[2][DIGITS];                     // For each run: the address of position p is this, plus p items.

  // A barrier comes between any two of these three steps.
  WARPKIT_FN void clear() {
    heads[threadIdx.x] = 0;
    if (threadIdx.x == 0) runs_before[0] = 0;
  }

  WARPKIT_FN void add(DigitRun run, u32 warp_items, u8* key_origin, u8* value_origin) {
    atomicOr(heads + run.start / WARP_SIZE, 1u << run.start % WARP_SIZE);
    origins[KEYS][run.number] = key_origin, origins[VALUES][run.number] = value_origin;
    const u32 last = min((run.start + run.count) / warp_items, SORT_THREADS / WARP_SIZE - 1);
#pragma unroll 1
    for (u32 warp = run.start / warp_items + 1; warp <= last; warp++) runs_before[warp] = run.number + 1;
  }

  // Writes one of the WORDS words of each item.
  template <u32 WORDS, class Tile, class T>
  WARPKIT_FN void write(Tile tile, const T* ordered, Column column, u32 word) const {
    constexpr u32 BATCH = 4;
    const u32 begin = warp_index() * tile.warp_items(), end = min(tile.count, begin + tile.warp_items());
    const u32 through_me = 2 * lanes_before() + 1;
    u8* const* last_origin = origins[column] + runs_before[warp_index()] - 1;
#pragma unroll 2
    for (u32 at = begin; at < end; at += BATCH * WARP_SIZE) {
      const Array<u32, BATCH> words = load_aligned<BATCH>(heads + at / WARP_SIZE);
      const u32 first = at + lane_index();
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        T* const to = reinterpret_cast<T*>(last_origin[__popc(words[i] & through_me)]) + (first * WORDS + word);
        store_if(i32(i * WARP_SIZE) < i32(end - first), to + i * WARP_SIZE * WORDS, (ordered + first)[i * WARP_SIZE]);
        last_origin += __popc(words[i]);
      }
    }
  }
};

// It is followed by room for a tile of keys, or of the values' words.
struct ScatterStorage {
  RadixRankStorage<SORT_THREADS> rank;
  RunMap runs;
  u64 targets[DIGITS];  // For the next tile of the job.
};
WARPKIT_MIRROR constexpr u32 SORT_SCATTER_BYTES = 24832;
static_assert(sizeof(ScatterStorage) <= SORT_SCATTER_BYTES);

// One tile of a scatter job, from `offset` on, in the form that `write_out` takes.
template <class K>
struct ScatteredTile {
  const SortArguments& a;
  const ScatterJob& scatter;
  u32 offset;
  SortTile<K> tile;
  Array<u32, TILE_ITEMS<K>> ranks;

  WARPKIT_FN static ScatterStorage& storage() { return *dynamic_shared<ScatterStorage>(); }

  template <class T>
  WARPKIT_FN static T* staged() {
    return reinterpret_cast<T*>(dynamic_shared<u8>() + SORT_SCATTER_BYTES);
  }

  WARPKIT_FN void prefetch_values() const {
    if (threadIdx.x == 0 && values()) prefetch_to_l2(values(), tile.count * a.value_bytes);
  }

  // Once the ranks are known.
  WARPKIT_FN void stage(const Array<K, TILE_ITEMS<K>>& keys) const {
    tile.each([&](u32 i) { staged<K>()[ranks[i]] = keys[i]; });
  }

  // Sends a digit's run to the items from `target` on.
  WARPKIT_FN void place(DigitRun run, u64 target) const {
    const u64 shift = target - run.start;
    u8 *keys = a.keys.at<u8>(scatter.to), *values = a.values.at<u8>(scatter.to);
    if (run.count) storage().runs.add(run, tile.warp_items(), keys + shift * sizeof(K), values + shift * a.value_bytes);
  }

  WARPKIT_FN const u8* values() const { return a.values_at(scatter.from, scatter.begin + offset); }
  WARPKIT_FN u64 index(u32 position) const { return scatter.offset + offset + position; }
  WARPKIT_FN u32 slot(u32 i) const { return ranks[i]; }
  WARPKIT_FN void write_keys() const { storage().runs.template write<1>(tile, staged<K>(), RunMap::KEYS, 0); }

  template <class V, u32 WORDS>
  WARPKIT_FN void write_values(u32 word) const {
    storage().runs.template write<WORDS>(tile, staged<V>(), RunMap::VALUES, word);
  }
};

template <class K>
class Scatterer {
 public:
  WARPKIT_FN Scatterer(const SortArguments& a, JobQueue<ScatterJob>& queue, JobCount* count)
      : a_(a), queue_(queue), count_(count) {}

  // Does scatter jobs until the queue has none left.
  WARPKIT_FN void run() {
    load_tile();
    while (queue_.has_job(turn_)) scatter_tile();
  }

 private:
  static constexpr u32 ITEMS = TILE_ITEMS<K>;

  const SortArguments& a_;
  JobQueue<ScatterJob>& queue_;
  JobCount* const count_;
  u32 turn_ = 0, done_ = 0;  // Which job is at hand, and how many of its items are done.
  Array<K, ITEMS> keys_;

  WARPKIT_FN SortTile<K> tile_of(const ScatterJob& scatter) const {
    return SortTile<K>(min(scatter.size - done_, a_.tile));
  }

  WARPKIT_FN void load_tile() {
    const ScatterJob& scatter = queue_.job(turn_);
    keys_ = tile_of(scatter).load(a_.keys.at<K>(scatter.from) + scatter.begin + done_);
  }

  WARPKIT_FN void scatter_tile() {
    const ScatterJob& scatter = queue_.job(turn_);
    const SortTile<K> tile = tile_of(scatter);
    const u32 offset = done_;
    const bool is_last = offset + tile.count == scatter.size;
    const auto pending = is_last ? queue_.request(a_.lists.scatters, count_) : JobQueue<ScatterJob>::Pending{};
    ScatteredTile<K> scattered = {a_, scatter, offset, tile, zeros<u32, ITEMS>()};
    scattered.prefetch_values();

    // The target is read in halves, because widening it to 64 bits would wait for the load.
    u32 low = 0, high = 0;
    if (offset == 0 && threadIdx.x < DIGITS) {
      const u64 at = (u64(scatter.row) * DIGITS + threadIdx.x) << a_.lists.wide_targets;
      low = static_cast<u32*>(a_.lists.targets)[at];
      if (a_.lists.wide_targets) high = static_cast<u32*>(a_.lists.targets)[at + 1];
    }

    // Order the tile by digit in shared memory.
    ScatterStorage& s = scattered.storage();
    Array<u32, ITEMS>& ranks = scattered.ranks;
    const DigitMap<K> map = {Key<K>(scatter.low), scatter.shift, scatter.factor};
    map.each(a_, tile, keys_, [&](u32 i, Key<K>, u32 digit) { ranks[i] = digit; });
    RadixRank<SORT_THREADS, ITEMS> ranking(ranks, tile, s.rank);
    s.runs.clear();
    const DigitRun run = ranking.finish(must_be_stable(tile));
    scattered.stage(keys_);
    if (threadIdx.x < DIGITS) {
      const u64 target = offset ? s.targets[threadIdx.x] : u64(high) << 32 | low;
      s.targets[threadIdx.x] = target + run.count;
      scattered.place(run, target);
    }
    done_ += tile.count;
    if (is_last) queue_.receive(pending, ++turn_), done_ = 0;
    __syncthreads();
    write_out(a_, tile, scattered, [&] { load_tile(); });
  }

  // Whether this warp has items that could be told apart though their keys are equal.
  WARPKIT_FN bool must_be_stable(SortTile<K> tile) const {
    bool stable = a_.value_bytes || !a_.is_whole_key;
    if (!stable && a_.order.float_sign) tile.each([&](u32 i) { stable |= a_.order.is_zero_or_nan(keys_[i]); });
    return __any_sync(ALL_LANES, stable);
  }
};

}  // namespace warpkit::detail
