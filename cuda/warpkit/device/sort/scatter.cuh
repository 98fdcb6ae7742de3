// Moves a tile's items to their digits' places.
#pragma once
#include <warpkit/device/sort/plan.cuh>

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

template <class K>
class Scatterer {
 public:
  WARPKIT_FN Scatterer(const SortArguments& a, const TileJob& job) : a_(a), job_(job), tile_(job.size) {}

  WARPKIT_FN void move() {
    if (job_.is_copy) return copy();
    ScatterStorage<K>& s = storage();
    const Array<K, ITEMS> bits = tile_.load(a_.keys.at<K>(job_.from) + job_.begin);
    const u64 target =
        load_index(a_.lists.tile_targets, a_.lists.wide_targets, u64(job_.number) * DIGITS + threadIdx.x % DIGITS);

    // Order the tile by digit in shared memory.
    each_digit(bits, [&](u32 i, u32 digit) { ranks_[i] = digit; });
    const u32 start = radix_rank(ranks_, tile_, job_.is_stable, s.rank, s.scan);
    tile_.each([&](u32 i) { s.keys[ranks_[i]] = bits[i]; });
    if (threadIdx.x < DIGITS) {
      s.key_targets[threadIdx.x] = u64(a_.keys.at<K>(job_.to)) + (target - start) * sizeof(K);
      s.value_targets[threadIdx.x] = u64(a_.values.at<u8>(job_.to)) + (target - start) * a_.value_bytes;
    }
    __syncthreads();

    // Write each digit's run. The digits stay above the ranks, for the values.
    Array<K, ITEMS> ordered = {};
    tile_.each([&](u32 i) { ordered[i] = s.keys[tile_.position(i)]; });
    each_digit(ordered, [&](u32 i, u32 digit) {
      store_if(tile_.has(i), reinterpret_cast<K*>(s.key_targets[digit]) + tile_.first + i * WARP_SIZE, ordered[i]);
      ranks_[i] += digit << 16;
    });
    a_.with_value_type([&](auto word, auto words) { move_values<decltype(word), words>(); });
  }

 private:
  static constexpr u32 ITEMS = ITEMS_OF<K>;

  const SortArguments& a_;
  const TileJob& job_;
  const SortTile<K> tile_;
  Array<u32, ITEMS> ranks_ = {};

  WARPKIT_FN static ScatterStorage<K>& storage() { return *dynamic_shared<ScatterStorage<K>>(); }

  template <class F>
  WARPKIT_FN void each_digit(const Array<K, ITEMS>& bits, F f) const {
    const Key<K> low = job_.low;
    const u32 shift = job_.shift;
    a_.template each_key<K>(tile_, bits, [&](u32 i, Key<K> key) { f(i, u32((key - low) >> shift)); });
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

  template <class V, u32 WORDS>
  WARPKIT_FN void move_values() const {
    V* staged = reinterpret_cast<V*>(storage().values);
#pragma unroll
    for (u32 word = 0; word < WORDS; word++) {
      const Array<V, ITEMS> values = load_values<V, WORDS>(word);
      __syncthreads();
      tile_.each([&](u32 i) { staged[u16(ranks_[i])] = values[i]; });
      __syncthreads();
      tile_.each([&](u32 i) {
        V* target = reinterpret_cast<V*>(storage().value_targets[ranks_[i] >> 16]) + (tile_.first * WORDS + word);
        store_if(tile_.has(i), target + i * WARP_SIZE * WORDS, staged[tile_.position(i)]);
      });
    }
  }

  WARPKIT_FN void copy() const {
    tile_.store(a_.keys.at<K>(OUTPUT) + job_.begin, tile_.load(a_.keys.at<K>(job_.from) + job_.begin));
    a_.with_value_type([&](auto type, auto words) {
      using V = decltype(type);
      for (u32 word = 0; word < words; word++) {
        tile_.store(a_.values.at<V>(OUTPUT) + job_.begin * words + word, load_values<V, words>(word), words);
      }
    });
  }
};

}  // namespace warpkit::detail
