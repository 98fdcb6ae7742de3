// One line of a top-k along a middle axis, and the places of its results. Lines are numbered [outer][inner].
#pragma once
#include <warpkit/device/top_k/arguments.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct LinesArguments {
  TopKArguments top_k;  // Its shape has a row for each line. The items have no indices of their own, nor pages.
  u32 inner;
};

template <class T>
class Line {
 public:
  WARPKIT_FN Line(const LinesArguments& a, u64 number) : a_(a) {
    const u64 slab_start = number / a.inner * a.inner, column = number - slab_start;
    items_ = static_cast<const T*>(a.top_k.items) + slab_start * a.top_k.shape.longest + column;
    first_result_ = slab_start * a.top_k.k + column;
  }

  WARPKIT_FN const T* address(u32 position) const { return items_ + u64(position) * a_.inner; }
  WARPKIT_FN T operator[](u32 position) const { return *address(position); }

  WARPKIT_FN void put(u32 rank, u32 position, T item) const {
    const u64 at = first_result_ + u64(rank) * a_.inner;
    store_index(a_.top_k.indices, a_.top_k.wide, at, a_.top_k.first_index + position);
    if (a_.top_k.values) static_cast<T*>(a_.top_k.values)[at] = item;
  }

 private:
  const LinesArguments& a_;
  const T* items_;
  u64 first_result_;
};

}  // namespace warpkit::detail
