// A range of keys, and a way to cut it into the bins of a histogram.
#pragma once
#include <warpkit/core/operators.cuh>
#include <warpkit/detail/packed_key.cuh>

namespace warpkit::detail {

// The keys from `low` to `high`, both included.
template <class S>
struct KeyRange {
  S low, high;

  WARPKIT_FN bool holds(S packed_key) const { return low <= packed_key && packed_key <= high; }
};

// Cuts a range of packed keys into at most `bins` bins, a power of two, from the best down. The last eighth of the bins
// is for the ties of the lowest key alone, since a mask or a quantised row puts most of its items there.
template <class S>
struct Binning {
  KeyRange<S> range;
  S first_tie;  // The best packed key among those ties.
  u32 tie_bins, shift, tie_shift;

  WARPKIT_FN Binning(KeyRange<S> range, u32 bins) : range(range) {
    const u32 bits = bit_width(bins - 1);
    const S span = range.high - range.low;
    first_tie = Min{}(range.low | S(BEST_TIEBREAK), range.high);
    const bool is_one_key = first_tie == range.high;
    tie_bins = is_one_key ? 0 : bins - bins / 8;
    shift = max(i32(bit_width(span - (span >> 2) - (span >> 3)) + 1 - bits), 0);
    tie_shift = max(i32(bit_width(u32(first_tie - range.low)) + (is_one_key ? 0 : 3) - bits), 0);
  }

  WARPKIT_FN u32 bin_of(S packed_key) const {
    const u32 tie_bin = tie_bins + ((u32(first_tie) - u32(packed_key)) >> tie_shift);
    return packed_key <= first_tie ? tie_bin : u32((range.high - packed_key) >> shift);
  }

  WARPKIT_FN KeyRange<S> range_of(u32 bin) const {
    const bool tied = bin >= tie_bins;
    const u32 bits = tied ? tie_shift : shift;
    const S high = (tied ? first_tie : range.high) - (S(tied ? bin - tie_bins : bin) << bits);
    const S low = tied ? range.low : first_tie + S(1), span = (S(1) << bits) - S(1);
    return {high - low < span ? low : high - span, high};
  }
};

}  // namespace warpkit::detail
