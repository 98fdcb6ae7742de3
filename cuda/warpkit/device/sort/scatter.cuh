// Moves a tile's items to their digits' places.
#pragma once
#include <warpkit/device/sort/job_queue.cuh>

namespace warpkit::detail {

template <class K>
struct ScatterStorage {
  union {
    struct {
      RadixRankStorage<SORT_THREADS> rank;
      K keys[TILE_OF<K>];
    };
    u64 values[TILE_OF<K>];
  };
  // For each digit, the address that the ordered tile would start at to put that digit's run in its place.
  u64 key_targets[DIGITS], value_targets[DIGITS];
  BlockStorage<u32, SORT_THREADS> scan;
};

constexpr u32 ANY_VALUES = ~0u;

// A load queues behind the scattered stores before it. So whatever is needed next is asked for just before each round
// of stores, as soon as the registers for it are free.
//
// VALUE_BYTES is 0, 4 or ANY_VALUES. With a loop of their own, the usual cases need no more registers than there are.
template <class K, u32 VALUE_BYTES>
class Scatterer {
 public:
  // Moves tiles until the level has none left.
  WARPKIT_FN static void move_all(const SortArguments& a, JobCount* count, JobQueue<TileJob>& queue) {
    queue.open(a.lists.tiles, count->count);
    Loaded loaded = load(a, queue.job(0));
    for (u32 turn = 0; queue.is_real(turn); turn++) {
      Scatterer(a, queue.job(turn)).move(loaded, count, queue, turn);
      __syncthreads();
    }
  }

 private:
  static constexpr u32 ITEMS = ITEMS_OF<K>;

  struct Loaded {
    Array<K, ITEMS> keys;
    u64 target;  // Thread d < DIGITS has that of digit d.
  };

  const SortArguments& a_;
  const TileJob& job_;
  const SortTile<K> tile_;
  Array<u32, ITEMS> ranks_ = {};

  WARPKIT_FN Scatterer(const SortArguments& a, const TileJob& job) : a_(a), job_(job), tile_(job.size) {}

  WARPKIT_FN static ScatterStorage<K>& storage() { return *dynamic_shared<ScatterStorage<K>>(); }

  WARPKIT_FN static Loaded load(const SortArguments& a, const TileJob& job) {
    if (job.size == 0) return {};
    const u64 target =
        load_index(a.lists.tile_targets, a.lists.wide_targets, u64(job.number) * DIGITS + threadIdx.x % DIGITS);
    return {SortTile<K>(job.size).load(a.keys.at<K>(job.from) + job.begin), target};
  }

  // Replaces `loaded` with that of the next turn.
  WARPKIT_FN void move(Loaded& loaded, JobCount* count, JobQueue<TileJob>& queue, u32 turn) {
    const auto pending = queue.request(a_.lists.tiles, count);
    const auto load_next = [&] { loaded = load(a_, queue.job(turn + 1)); };
    if (job_.size == 0 || job_.is_copy) {
      if (job_.size) copy(loaded.keys);
      queue.receive(pending, turn + 1);
      __syncthreads();
      return load_next();
    }

    // Order the tile by digit in shared memory.
    ScatterStorage<K>& s = storage();
    each_digit([&](u32 i) { return loaded.keys[i]; }, [&](u32 i, K, u32 digit) { ranks_[i] = digit; });
    const u32 start = radix_rank(ranks_, tile_, job_.is_stable, s.rank, s.scan);
    tile_.each([&](u32 i) { s.keys[ranks_[i]] = loaded.keys[i]; });
    if (threadIdx.x < DIGITS) {
      s.key_targets[threadIdx.x] = u64(a_.keys.at<K>(job_.to)) + (loaded.target - start) * sizeof(K);
      s.value_targets[threadIdx.x] = u64(a_.values.at<u8>(job_.to)) + (loaded.target - start) * a_.value_bytes;
    }
    queue.receive(pending, turn + 1);
    __syncthreads();

    if constexpr (VALUE_BYTES == 0) {
      load_next();
      write_keys();
    } else if constexpr (VALUE_BYTES == 4) {
      const Array<u32, ITEMS> values = load_values<u32, 1>(0);
      write_keys();
      stage_values(values);
      load_next();
      write_values<u32, 1>(0);
    } else {
      write_keys();
      a_.with_value_type([&](auto type, auto words) {
        for (u32 word = 0; word < words; word++) {
          stage_values(load_values<decltype(type), words>(word));
          write_values<decltype(type), words>(word);
        }
      });
      load_next();
    }
  }

  // Calls f(i, bits_of(i), digit) for each of this thread's items.
  template <class BitsOf, class F>
  WARPKIT_FN void each_digit(BitsOf bits_of, F f) const {
    const Key<K> low = job_.low;
    const u32 shift = job_.shift;
    a_.template each_key<K>(tile_, bits_of, [&](u32 i, K bits, Key<K> key) { f(i, bits, u32((key - low) >> shift)); });
  }

  // Writes each digit's run. The digits stay above the ranks, for the values.
  WARPKIT_FN void write_keys() {
    const ScatterStorage<K>& s = storage();
    each_digit([&](u32 i) { return s.keys[tile_.position(i)]; },
               [&](u32 i, K bits, u32 digit) {
                 store_if(tile_.has(i), reinterpret_cast<K*>(s.key_targets[digit]) + tile_.first + i * WARP_SIZE, bits);
                 ranks_[i] += digit << 16;
               });
  }

  // One word of each of the tile's values.
  template <class V, u32 WORDS>
  WARPKIT_FN Array<V, ITEMS> load_values(u32 word) const {
    if (const V* from = a_.values.at<V>(job_.from)) return tile_.load(from + job_.begin * WORDS + word, WORDS);
    Array<V, ITEMS> indices = {};
    if constexpr (sizeof(V) >= 4 && WORDS == 1)
      tile_.each([&](u32 i) { indices[i] = job_.offset + tile_.position(i); });
    return indices;
  }

  template <class V>
  WARPKIT_FN void stage_values(const Array<V, ITEMS>& values) const {
    __syncthreads();
    tile_.each([&](u32 i) { reinterpret_cast<V*>(storage().values)[u16(ranks_[i])] = values[i]; });
    __syncthreads();
  }

  template <class V, u32 WORDS>
  WARPKIT_FN void write_values(u32 word) const {
    const V* staged = reinterpret_cast<V*>(storage().values);
    tile_.each([&](u32 i) {
      V* target = reinterpret_cast<V*>(storage().value_targets[ranks_[i] >> 16]) + (tile_.first * WORDS + word);
      store_if(tile_.has(i), target + i * WARP_SIZE * WORDS, staged[tile_.position(i)]);
    });
  }

  WARPKIT_FN void copy(const Array<K, ITEMS>& keys) const {
    tile_.store(a_.keys.at<K>(OUTPUT) + job_.begin, keys);
    if constexpr (VALUE_BYTES == 4) tile_.store(a_.values.at<u32>(OUTPUT) + job_.begin, load_values<u32, 1>(0));
    if constexpr (VALUE_BYTES != ANY_VALUES) return;
    a_.with_value_type([&](auto type, auto words) {
      using V = decltype(type);
      for (u32 word = 0; word < words; word++) {
        tile_.store(a_.values.at<V>(OUTPUT) + job_.begin * words + word, load_values<V, words>(word), words);
      }
    });
  }
};

template <class K>
WARPKIT_FN void scatter_tiles(const SortArguments& a, JobCount* count, JobQueue<TileJob>& queue) {
  if constexpr (sizeof(K) >= 4) {
    if (a.value_bytes == 0) return Scatterer<K, 0>::move_all(a, count, queue);
    if (a.value_bytes == 4) return Scatterer<K, 4>::move_all(a, count, queue);
  }
  Scatterer<K, ANY_VALUES>::move_all(a, count, queue);
}

}  // namespace warpkit::detail
