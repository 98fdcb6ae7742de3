// Up to 1,024 weights laid end to end, which any warp of a block can search by itself.
//
// The block scans each run of 32 weights into shared memory, and each warp scans the runs' totals in its registers. So
// a search is two votes: for the run, and for the weight within it.
#pragma once
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

constexpr u32 MAX_CDF = WARP_SIZE * WARP_SIZE;

// A weight's place in a CDF.
struct Interval {
  u32 index;
  u64 begin, end;
};

class Cdf {
 public:
  u64 total;

  // Lays out `weight(i)` for each i below `count`. `ends` is shared memory, for that many rounded up to whole runs. A
  // barrier must follow before any warp makes the Cdf.
  template <class Weight>
  WARPKIT_FN static void lay_out(u64* ends, u32 count, Weight weight) {
#pragma unroll 1
    for (u32 run = uniform_warp_index() * WARP_SIZE; run < count; run += blockDim.x) {
      const u32 i = run + lane_index();
      ends[i] = warp_inclusive_scan(i < count ? u64(weight(i)) : 0, Sum{});
    }
  }

  WARPKIT_FN Cdf(const u64* ends, u32 count) : ends_(ends) {
    const u64 weight = lane_index() * WARP_SIZE < count ? ends[lane_index() * WARP_SIZE + WARP_SIZE - 1] : 0;
    run_end_ = warp_inclusive_scan(weight, Sum{}), run_begin_ = run_end_ - weight;
    total = shuffle(run_end_, WARP_SIZE - 1);
  }

  WARPKIT_FN u64 end_of(u32 i) const { return shuffle(run_begin_, i / WARP_SIZE) + ends_[i]; }

  // The weight that covers a point below the total.
  WARPKIT_FN Interval locate(u64 point) const {
    const u32 run = __popc(__ballot_sync(ALL_LANES, run_end_ <= point));
    const u64 begin = shuffle(run_begin_, run), end = begin + ends_[run * WARP_SIZE + lane_index()];
    const u32 passed = __popc(__ballot_sync(ALL_LANES, end <= point)), index = run * WARP_SIZE + passed;
    return {index, begin + (passed ? ends_[index - 1] : 0), begin + ends_[index]};
  }

 private:
  const u64* ends_;
  u64 run_begin_, run_end_;
};

}  // namespace warpkit::detail
