// Maps keys to numbers below a limit by linear interpolation over their range, so in their order.
#pragma once
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

template <class K>
class Interpolation {
 public:
  WARPKIT_FN Interpolation(const SortArguments& a, Key<K> least, Key<K> greatest, u32 limit)
      : order_(a.order), least_(least) {
    shift_ = 8 * sizeof(Key<K>) - bit_width(Key<K>((greatest - least) | 1));
    factor_ = __float2uint_rz(__fdividef(limit * 0x1.fffp31f, f32(top(greatest) | 1u << 31)));

    // Floats that span many exponents are usually spread more evenly by their values than by their bits.
    if (sizeof(K) >= 4 && a.by_value && (greatest - least) >> (sizeof(K) == 8 ? 53 : 24)) {
      origin_ = value(least);
      const f32 scale = __fdividef(limit * 0x1.fffp-1f, f32(value(greatest) - origin_));
      if (fabsf(scale) > 0x1p-60f && fabsf(scale) < 0x1p100f) scale_ = scale;
    }
  }

  WARPKIT_FN bool is_by_value() const { return sizeof(K) >= 4 && scale_ != 0; }
  WARPKIT_FN u32 of_key(Key<K> key) const { return __umulhi(top(key), factor_); }
  WARPKIT_FN u32 of_value(Key<K> key) const { return __float2uint_rz(f32(value(key) - origin_) * scale_); }

 private:
  using Float = Conditional<sizeof(K) == 8, f64, f32>;

  const KeyOrder& order_;
  Key<K> least_;
  u32 shift_, factor_;
  Float origin_ = 0;
  f32 scale_ = 0;

  WARPKIT_FN Float value(Key<K> key) const { return order_.item<Float>(key); }
  WARPKIT_FN u32 top(Key<K> key) const { return (key - least_) << shift_ >> (8 * sizeof(Key<K>) - 32); }
};

}  // namespace warpkit::detail
