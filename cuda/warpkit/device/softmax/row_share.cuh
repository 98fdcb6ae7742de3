// One thread's share of a row of a softmax, which it keeps in registers from the row's one read to its one write.
//
// Each exponential is taken once, relative to the thread's own maximum. When the row's online softmax is known, a
// single factor makes probabilities of them all.
#pragma once
#include <warpkit/device/common/row_group.cuh>
#include <warpkit/device/softmax/online_softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SOFTMAX_PLAIN = 0;
WARPKIT_MIRROR constexpr u32 SOFTMAX_LOG = 1;

// Steps are taken or skipped so many at a time. There is no branch among them, so their latencies overlap.
WARPKIT_MIRROR constexpr u32 SOFTMAX_BATCH = 5;

// Up to STEPS runs of N items, a whole group's runs apart. N divides the row's length.
template <class T, u32 N, u32 STEPS>
class RowShare {
 public:
  // Starts the loads.
  WARPKIT_FN RowShare(const MonoidArguments& a, const RowGroup& group)
      : a_(a),
        first_(group.span.begin + group.rank * N),
        stride_(group.size * N),
        left_(group.span.length - group.rank * N) {
    const T* const items = static_cast<const T*>(a.items) + first_;
    const auto load = [&](auto words) {
      each_step([&](u32 i) {
        loaded_[i] = padding();
        if (has(i)) loaded_[i] = words(items + i * stride_);
      });
    };
    if (is_word_aligned<N>(items)) {
      load([](const T* from) { return *reinterpret_cast<const Words<T, N>*>(from); });
    } else {
      load([](const T* from) { return load_unaligned(from); });
    }
  }

  WARPKIT_FN OnlineSoftmax sum() {
    f32 max = -OnlineSoftmax::LARGEST, sum = 0;
    each_step([&](u32 i) {
      const auto run = bit_cast<Array<T, N>>(loaded_[i]);
#pragma unroll
      for (u32 j = 0; j < N; j++) kept_[i][j] = f32(run[j]);
      max = fmaxf(max, thread_reduce(kept_[i], fmaxf));
    });
    max_ = fminf(max, OnlineSoftmax::LARGEST);
    // One branch is cheaper than a choice for each item.
    if (a_.op == SOFTMAX_LOG) {
      each_step([&](u32 i) {
#pragma unroll
        for (f32& item : kept_[i].items) item -= max_, sum += quick_exp(item);
      });
    } else {
      each_step([&](u32 i) {
#pragma unroll
        for (f32& item : kept_[i].items) item = quick_exp(item - max_);
        sum += thread_reduce(kept_[i], Sum{});
      });
    }
    return {max_, sum};
  }

  // Results have the type of the items, or are f32.
  WARPKIT_FN void write(OnlineSoftmax row) const {
    f32 factor = 1, offset = 0;
    if (a_.op == SOFTMAX_LOG) {
      offset = max_ - row.max - logf(row.divisor());
    } else {
      factor = __fdividef(quick_exp(max_ - row.max), row.divisor());
    }
    if (is_same<T, f32> || a_.result_bytes == sizeof(T)) return write_as<T>(factor, offset);
    write_as<f32>(factor, offset);
  }

 private:
  const MonoidArguments& a_;
  const u64 first_;
  const u32 stride_;
  const i32 left_;  // The row's items from `first_` on.
  Words<T, N> loaded_[STEPS];
  Array<f32, N> kept_[STEPS];  // In the end, how far each item lies below `max_`, or the exponential of that.
  f32 max_;

  WARPKIT_FN bool has(u32 step) const { return i32(step * stride_) < left_; }

  // A run of -inf, which adds nothing.
  WARPKIT_FN static Words<T, N> padding() {
    Array<Bits<T>, N> run;
#pragma unroll
    for (u32 j = 0; j < N; j++) run[j] = is_same<T, f32> ? 0xff800000 : is_same<T, f16> ? 0xfc00 : 0xff80;
    return bit_cast<Words<T, N>>(run);
  }

  WARPKIT_FN static Words<T, N> load_unaligned(const T* from) {
    Array<T, N> run;
#pragma unroll
    for (u32 j = 0; j < N; j++) run[j] = from[j];
    return bit_cast<Words<T, N>>(run);
  }

  template <class F>
  WARPKIT_FN void each_step(F visit) const {
#pragma unroll
    for (u32 i = 0; i < STEPS; i++) {
      if (i > 0 && i % SOFTMAX_BATCH == 0 && !has(i)) break;
      visit(i);
    }
  }

  template <class Result>
  WARPKIT_FN void write_as(f32 factor, f32 offset) const {
    Result* const results = static_cast<Result*>(a_.results) + first_;
    const auto write = [&](auto store) {
      each_step([&](u32 i) {
        Array<Result, N> run;
#pragma unroll
        for (u32 j = 0; j < N; j++) run[j] = Result(fmaf(kept_[i][j], factor, offset));
        if (has(i)) store(results + i * stride_, run);
      });
    };
    if (is_word_aligned<N>(results)) {
      write([](Result* to, const Array<Result, N>& run) { store_aligned(to, run); });
    } else {
      write([](Result* to, const Array<Result, N>& run) { store_items(to, run); });
    }
  }
};

}  // namespace warpkit::detail
