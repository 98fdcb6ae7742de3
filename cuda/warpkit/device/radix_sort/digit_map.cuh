// Gives each key of a bucket one of 256 digits.
#pragma once
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

// The splitters of a sample sort: the first key of each digit but 0, as a binary search tree in an array. A node's
// place in its level is the path to it, with the first turn in the lowest bit. So each step of a search only adds a
// constant, and lanes read from different banks.
template <class K>
struct Splitters {
  Key<K> nodes[DIGITS];

  WARPKIT_FN Key<K>& first_of(u32 digit) { return nodes[__brev(digit) >> (32 - DIGIT_BITS)]; }

  WARPKIT_FN u32 digit_of(Key<K> key) const {
    constexpr u32 BYTES = sizeof(Key<K>);
    u32 path = 0;
#pragma unroll
    for (u32 row = BYTES; row < DIGITS * BYTES; row *= 2) {
      add_if_at_least(path, row, key,
                      *reinterpret_cast<const Key<K>*>(reinterpret_cast<const u8*>(nodes) + row + path));
    }
    return __brev(path) / ((1 << (32 - DIGIT_BITS)) / BYTES);
  }

  // A block's copy.
  WARPKIT_FN static Splitters& shared() {
    __shared__ Splitters splitters;
    return splitters;
  }
};

// Narrower keys are sorted in two levels however they are spread.
template <class K>
constexpr bool HAS_SPLITTERS = sizeof(K) >= 4;

// Maps keys to digits in one of two ways: by equal parts of a range, or by the splitters.
template <class K>
struct DigitMap {
  // A digit is ((key - low) >> shift) * factor / EXACT, unless the factor is BY_SPLITTERS.
  static constexpr u32 EXACT = 1 << 16, BY_SPLITTERS = ~0u;

  Key<K> low;
  u32 shift, factor;

  WARPKIT_FN static DigitMap over(const SortArguments& a, KeyRange<Key<K>> keys, u32 digits = DIGITS) {
    const Key<K> range = keys.high - keys.low;
    const u32 shift = max(i32(bit_width(range) - 16), i32(a.lowest_bit)), steps = u32(range >> shift) + 1;
    return {keys.low, shift, steps <= DIGITS ? EXACT : digits * EXACT / steps};
  }

  WARPKIT_FN bool is_by_splitters() const { return HAS_SPLITTERS<K> && factor == BY_SPLITTERS; }

  // Whether no two keys share a digit.
  WARPKIT_FN bool is_exact() const { return factor == EXACT; }

  // Keys outside the range get some digit.
  WARPKIT_FN u32 part_of(Key<K> key) const { return u8(u32((key - low) >> shift) * factor / EXACT); }

  // For a digit above 0, if there is a key that has it or a later one.
  WARPKIT_FN Key<K> first_of(u32 digit) const {
    if (is_by_splitters()) return Splitters<K>::shared().first_of(digit);
    return low + (Key<K>(div_ceil(digit * EXACT, factor)) << shift);
  }

  // Where a bucket's items go. Local sorts are a little quicker in place, so items that will take an even number of
  // levels go to the alternate buffer first, and end in the output.
  WARPKIT_FN PingPong destination(const SortArguments& a, const Bucket& bucket) const {
    if (a.keys.at<K>(bucket.buffer) == a.keys.output) return ALTERNATE;
    const bool is_even = bucket.size > DIGITS * LOCAL_SORT_SIZE<K> && !is_exact();
    return bucket.buffer == INPUT && is_even ? ALTERNATE : OUTPUT;
  }

  // Calls f(i, key, digit) for each of this thread's items.
  template <class F>
  WARPKIT_FN void each(const SortArguments& a, SortTile<K> tile, const Array<K, TILE_ITEMS<K>>& bits, F f) const {
    if (is_by_splitters()) {
      tile.each([&](u32 i) { f(i, a.key(bits[i]), Splitters<K>::shared().digit_of(a.key(bits[i]))); });
    } else {
      a.each_key(tile, bits, [&](u32 i, Key<K> key) { f(i, key, part_of(key)); });
    }
  }
};

}  // namespace warpkit::detail
