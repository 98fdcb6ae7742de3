// One lane's N items of a chunk of a short row, and the three things that lane_group_select.cuh asks of them:
//
//   maxima<GROUPS>()   the greatest key of each group, where item i is in group i % GROUPS
//   reaching(key)      a bit for each item that exists and has such a key or a greater one, and maybe for others
//   beating(key)       a bit for each item with a greater key, and for those others
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/device/top_k/ranked_row.cuh>

namespace warpkit::detail {

template <class K, u32 N>
struct KeyChunk {
  Array<K, N> keys;  // 0 where there is no item.
  u32 present;       // A bit for each item that exists.

  template <u32 GROUPS>
  WARPKIT_FN Array<K, GROUPS> maxima() const {
    Array<K, GROUPS> greatest = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) greatest[i % GROUPS] = max(greatest[i % GROUPS], keys[i]);
    return greatest;
  }

  WARPKIT_FN u32 reaching(K key) const {
    u32 bits = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) add_if_at_least(bits, 1u << i, keys[i], key);
    return present & bits;
  }

  WARPKIT_FN u32 beating(K key) const { return key == ~K(0) ? 0 : reaching(key + 1); }
};

// Floats with a maximum in hardware are compared as they are, which halves an item's instructions.
template <class T, u32 N>
struct FloatChunk {
  static constexpr u32 WIDTH = VECTOR_ITEMS<T>;
  using Vectors = Array<PackedVector<T>, N / WIDTH>;

  Vectors vectors;  // The worst value where there is no item.
  u32 present;
  KeyOrder order;

  template <u32 GROUPS>
  WARPKIT_FN Array<u32, GROUPS> maxima() const {
    return keys_of(u32(order.flip) ? extremes<GROUPS, true>() : extremes<GROUPS, false>(), order);
  }

  WARPKIT_FN u32 reaching(u32 key) const { return compare<false>(key); }
  WARPKIT_FN u32 beating(u32 key) const { return compare<true>(key); }

 private:
  // A NaN on either side gives a bit. The key 1 is a NaN's, and so stands in for 0, which is no item's.
  template <bool STRICTLY>
  WARPKIT_FN u32 compare(u32 key) const {
    const f32 bound = f32(order.item<T>(max(key, 1u)));
    return present & (u32(order.flip) ? not_behind<true, STRICTLY>(bound) : not_behind<false, STRICTLY>(bound));
  }

  template <bool SMALLER, bool STRICTLY>
  WARPKIT_FN u32 not_behind(f32 bound) const {
    u32 bits = 0;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const f32 item = vectors[i / WIDTH].number(i % WIDTH);
      const f32 first = SMALLER ? bound : item, second = SMALLER ? item : bound;
      if constexpr (STRICTLY) {
        if (!(first <= second)) bits += 1u << i;
      } else {
        asm("{ .reg .pred p; setp.geu.f32 p, %2, %3; @p add.u32 %0, %0, %1; }"
            : "+r"(bits)
            : "r"(1u << i), "f"(first), "f"(second));
      }
    }
    return bits;
  }

  template <u32 GROUPS, bool SMALLER>
  WARPKIT_FN Array<T, GROUPS> extremes() const {
    constexpr u32 WORDS = N * sizeof(T) / 4, STEP = GROUPS * sizeof(T) / 4;
    auto words = bit_cast<Array<Array<u32, STEP>, WORDS / STEP>>(vectors);
#pragma unroll
    for (u32 i = STEP; i < WORDS; i++)
      words[0][i % STEP] = packed_min_or_max<T, SMALLER>(words[0][i % STEP], words[i / STEP][i % STEP]);
    return bit_cast<Array<T, GROUPS>>(words[0]);
  }
};

}  // namespace warpkit::detail
