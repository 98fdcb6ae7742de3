// A lane's share of one token's experts, with a float for each.
//
// Each group of experts has the same number of lanes, a power of two, so that no lane has experts of two groups. The
// group's lanes take turns at aligned vectors, and each keeps N experts in registers. If N is DYNAMIC, any sizes and
// addresses will do: the lanes take turns at single experts, and the floats are in dynamic shared memory.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/core/vector.cuh>
#include <warpkit/device/moe/merit.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 MAX_EXPERTS = 2048;
WARPKIT_MIRROR constexpr u32 VECTOR_EXPERTS = 4;

WARPKIT_MIRROR struct ExpertLayout {
  u32 experts;
  u32 groups;
  u32 group_size;
  u32 log_lanes;  // Of a group.
  u32 is_full;    // Whether every lane has N experts.
};

template <u32 N>
class LaneExperts {
 public:
  Array<f32, N> values;

  WARPKIT_FN explicit LaneExperts(const ExpertLayout& layout) : layout_(layout) {
    const u32 group = lane_index() >> layout.log_lanes;
    const u32 start = (lane_index() - (group << layout.log_lanes)) * VECTOR_EXPERTS;
    reach_ = group < layout.groups && start < layout.group_size ? layout.group_size - start : 0;
    first_ = reach_ ? group * layout.group_size + start : 0;
  }

  // Register i has expert `first() + offset(i)`. For padding too, that is below N * WARP_SIZE.
  WARPKIT_FN u32 first() const { return first_; }
  WARPKIT_FN u32 offset(u32 i) const { return ((i - i % VECTOR_EXPERTS) << layout_.log_lanes) + i % VECTOR_EXPERTS; }

  // Whether register i has an expert, and is not padding.
  WARPKIT_FN bool exists(u32 i) const { return offset(i - i % VECTOR_EXPERTS) < reach_; }

  // A lane's items of a row that has one for each expert.
  template <class T>
  struct Items {
    Array<Words<T, VECTOR_EXPERTS>, N / VECTOR_EXPERTS> vectors;

    WARPKIT_FN T operator[](u32 i) const { return bit_cast<Array<T, N>>(vectors)[i]; }
  };

  // Starts to read them, from the address of the first. They are zeros if the row is not `wanted`.
  template <class T>
  WARPKIT_FN Items<T> read(const T* first, bool wanted = true) const {
    Items<T> items = {};
#pragma unroll
    for (u32 i = 0; i < N; i += VECTOR_EXPERTS) {
      const auto* const vector = reinterpret_cast<const Words<T, VECTOR_EXPERTS>*>(first + (exists(i) ? offset(i) : 0));
      if (wanted) items.vectors[i / VECTOR_EXPERTS] = *vector;
    }
    return items;
  }

  // Writes the values to a row that has one for each expert.
  WARPKIT_FN void write(f32* row) const {
    const auto vectors = bit_cast<Array<Array<f32, VECTOR_EXPERTS>, N / VECTOR_EXPERTS>>(values);
#pragma unroll
    for (u32 i = 0; i < N; i += VECTOR_EXPERTS) {
      if (exists(i)) store_aligned(row + first_ + offset(i), vectors[i / VECTOR_EXPERTS]);
    }
  }

  // Replaces each value with `f(value, i)`.
  template <class F>
  WARPKIT_FN void map(F f) {
#pragma unroll
    for (u32 i = 0; i < N; i++) values[i] = f(values[i], i);
  }

  // Sets the padding to minus infinity.
  WARPKIT_FN void pad() {
    if (!layout_.is_full) map([&](f32 value, u32 i) { return exists(i) ? value : least_merit(); });
  }

  // Joins each `f(value)`, the padding's too, in a tree. The first argument is the identity.
  template <class T, class F, class Join>
  WARPKIT_FN T reduce(T, F f, Join join) const {
    return reduce_part<0, N>(f, join);
  }

 private:
  const ExpertLayout& layout_;
  u32 first_, reach_;

  template <u32 FIRST, u32 COUNT, class F, class Join>
  WARPKIT_FN auto reduce_part(F f, Join join) const {
    if constexpr (COUNT == 1) {
      return f(values[FIRST]);
    } else {
      return join(reduce_part<FIRST, COUNT / 2>(f, join), reduce_part<FIRST + COUNT / 2, COUNT / 2>(f, join));
    }
  }
};

template <>
class LaneExperts<DYNAMIC> {
 public:
  // The whole warp's. They take whole vectors.
  f32* const values;

  WARPKIT_FN explicit LaneExperts(const ExpertLayout& layout)
      : values(dynamic_shared<f32>() + warp_index() * div_ceil(layout.experts, VECTOR_EXPERTS) * VECTOR_EXPERTS),
        lanes_(1 << layout.log_lanes) {
    const u32 group = lane_index() >> layout.log_lanes;
    first_ = group * layout.group_size + (lane_index() & (lanes_ - 1));
    end_ = group < layout.groups ? (group + 1) * layout.group_size : 0;
  }

  // Here the experts' own numbers serve as i.
  WARPKIT_FN u32 first() const { return 0; }

  template <class T>
  struct Items {
    const T* row;

    WARPKIT_FN T operator[](u32 expert) const { return row ? row[expert] : T{}; }
  };

  template <class T>
  WARPKIT_FN Items<T> read(const T* row, bool wanted = true) const {
    return {wanted ? row : nullptr};
  }

  // `f` may be called more than once for an expert, so that a whole batch of its loads is in flight at once.
  template <class F>
  WARPKIT_FN void map(F f) {
    constexpr u32 BATCH = 16;
#pragma unroll 1
    for (u32 first = first_; first < end_; first += BATCH * lanes_) {
      Array<f32, BATCH> batch;
#pragma unroll
      for (u32 i = 0, at = first; i < BATCH; i++, at += lanes_) {
        const u32 expert = at < end_ ? at : first;
        batch[i] = f(values[expert], expert);
      }
#pragma unroll
      for (u32 i = 0, at = first; i < BATCH; i++, at += lanes_) {
        if (at < end_) values[at] = batch[i];
      }
    }
  }

  WARPKIT_FN void pad() {}

  template <class T, class F, class Join>
  WARPKIT_FN T reduce(T total, F f, Join join) const {
#pragma unroll 8
    for (u32 expert = first_; expert < end_; expert += lanes_) total = join(total, f(values[expert]));
    return total;
  }

 private:
  const u32 lanes_;
  u32 first_, end_;
};

}  // namespace warpkit::detail
