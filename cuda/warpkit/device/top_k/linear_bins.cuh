// Bins of equal width over the values of a row of floats, from the best down, as in a bucket select.
//
// The top bits of a float are mostly its exponent, so a radix select's first pass leaves thousands of items in the bin
// of the k-th. These bins leave a few dozen, and a bin takes two multiply-adds to find. Their range comes from a
// sample. It has no say in the result, since items outside it fall in the outer bins.
#pragma once
#include <warpkit/detail/search.cuh>
#include <warpkit/detail/warp_greatest.cuh>
#include <warpkit/device/top_k/radix_select.cuh>
#include <warpkit/device/top_k/ranked_row.cuh>
#include <warpkit/device/top_k/row_part.cuh>

namespace warpkit::detail {

// The types that are binned by value. Kernels for the others go by width, and do not know what the bits mean.
template <class T>
constexpr bool HAS_LINEAR_BINS = is_same<T, f32> || is_same<T, bf16>;

// A bin is worked out as the float that is so many steps above 2, whose low bits are then its number.
constexpr f32 FIRST_BIN = 2, BIN_STEP = 0x1p-22f;
constexpr u32 FIRST_BIN_BITS = 0x40000000;

// The word for the bin with these bits. Their top one drops out of the offset.
WARPKIT_FN u32* word_of_bin(u32* words, u32 bits) {
  return reinterpret_cast<u32*>(reinterpret_cast<u8*>(words) + bits * 4);
}

constexpr u32 LANE_SAMPLES = 4;

// A sample is 128 evenly spaced items of a row that is not empty. This lane's item i is here.
WARPKIT_FN u32 sample_position(u32 i, u32 length) {
  constexpr u32 STEP = ~0u / (LANE_SAMPLES * WARP_SIZE - 1);
  return __umulhi((lane_index() * LANE_SAMPLES + i) * STEP, length);
}

template <class T>
WARPKIT_FN Array<T, LANE_SAMPLES> take_sample(const T* items, u32 length) {
  Array<T, LANE_SAMPLES> sample;
#pragma unroll
  for (u32 i = 0; i < LANE_SAMPLES; i++) sample[i] = items[sample_position(i, length)];
  return sample;
}

// Takes a range of values to 1..0.
struct alignas(8) LinearMap {
  f32 scale, offset;

  // Covers the values around the k-th, going by the finite ones of a sample. The whole warp calls it.
  //
  // Items far behind the k-th should share the last bin, since atomics on one address are merged and so cost less. The
  // sample is cut into runs, as long as allows the worst of their best items to be behind the k-th, almost surely.
  template <class T>
  WARPKIT_FN static LinearMap from_sample(const Array<T, LANE_SAMPLES>& sample, u32 length, u32 k, bool is_reversed) {
    constexpr f32 LARGE = 1e37f, SMALL = 1e-37f;
    const f32 sign = is_reversed ? -1 : 1;
    f32 best = -LARGE, worst = LARGE;
#pragma unroll
    for (T item : sample.items) {
      const f32 value = sign * f32(item);
      if (fabsf(value) < LARGE) best = fmaxf(best, value), worst = fminf(worst, value);
    }
    const f32 of_two = fmaxf(best, shuffle_xor(best, 1)), of_four = fmaxf(of_two, shuffle_xor(of_two, 2));
    const f32 of_run = k <= length / 64 ? of_four : k <= length / 16 ? of_two : best;
    if (k <= length / 4 && of_run > -LARGE) worst = of_run;

    best = warp_greatest(best), worst = -warp_greatest(-worst);
    const f32 spread = fmaxf(best - worst, fmaxf(fabsf(best) * 0x1p-16f, SMALL)), scale = __fdividef(0.4f, spread);
    return {-scale, (is_reversed ? spread / 2 - worst : best + spread) * scale};
  }
};

// The bins of an octet's items, in 12 bits each. Word i has:  | bin of item i + 4: 16 | bin of item i: 16 |
struct alignas(16) OctetBins {
  static constexpr u32 ABSENT = 0xfff;
  Array<u32, OCTET / 2> words;

  WARPKIT_FN ItemFlags classify(u32 bin) const {
    const u32 not_ahead = reaching(bin);
    return {not_ahead ^ WHOLE_OCTET, not_ahead ^ reaching(bin + 1)};
  }

 private:
  // A flag for each bin that is `limit` or more. Word i is compared by a subtraction that borrows from its bits 12 + i.
  WARPKIT_FN u32 reaching(u32 limit) const {
    u32 guards = 0;
#pragma unroll
    for (u32 i = 0; i < OCTET / 2; i++) guards |= (words[i] + ((0x1000 << i) - limit) * 0x10001) & 0x10001000 << i;
    return u8(guards >> 12 | guards >> 24);
  }
};

template <class T>
class LinearBins {
  using K = Key<T>;

 public:
  WARPKIT_FN LinearBins(LinearMap map, bool is_reversed, u32 bins = BINS_PER_THREAD * blockDim.x) : map_(map) {
    const f32 last = (bins - 1) * BIN_STEP;
    to_bin_ = is_reversed ? LinearMap{-last, FIRST_BIN + last} : LinearMap{last, FIRST_BIN};
  }

  // Those of the item's bin. Saturation takes NaN to 0, which is where the greatest values belong.
  WARPKIT_FN u32 bits_of(f32 item) const {
    return __float_as_uint(fmaf(__saturatef(fmaf(item, map_.scale, map_.offset)), to_bin_.scale, to_bin_.offset));
  }

  WARPKIT_FN u32 of(f32 item) const { return bits_of(item) - FIRST_BIN_BITS; }

  // Calls `f(its bin's bits)` on each item that is present, and returns their bins.
  template <class F>
  WARPKIT_FN OctetBins of(const Array<T, OCTET>& items, u32 present, F f) const {
    // Narrow floats stay packed in their words until they are used.
    const auto vectors = bit_cast<Array<PackedVector<T>, OCTET / VECTOR_ITEMS<T>>>(items);
    Array<u32, OCTET> bits;
#pragma unroll
    for (u32 i = 0; i < OCTET; i++) {
      bits[i] =
          present >> i & 1 ? bits_of(vectors[i / VECTOR_ITEMS<T>].number(i % VECTOR_ITEMS<T>)) : OctetBins::ABSENT;
      if (present >> i & 1) f(bits[i]);
    }
    OctetBins bins;
#pragma unroll
    for (u32 i = 0; i < OCTET / 2; i++) bins.words[i] = __byte_perm(bits[i], bits[i + OCTET / 2], 0x5410);
    return bins;
  }

  // The keys of a bin that is not empty. The whole warp calls it.
  WARPKIT_FN KeyRange<K> range_of(u32 bin, const KeyOrder& order) const {
    const K ends[] = {order.key(T(-__uint_as_float(0x7f800000))), order.key(T(__uint_as_float(0x7fffffff)))};
    const u64 low = min(ends[0], ends[1]), end = max(ends[0], ends[1]) + 1ull;
    const auto first_before = [&](u32 limit) {
      return warp_partition_point(low, end, [&](K key) { return of(f32(order.item<T>(key))) >= limit; });
    };
    return {K(first_before(bin + 1)), K(first_before(bin) - 1)};
  }

 private:
  LinearMap map_, to_bin_;
};

}  // namespace warpkit::detail
