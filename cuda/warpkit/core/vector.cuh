// Sixteen bytes at a time.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit {

// Items in the widest access.
template <class T>
constexpr u32 VECTOR_ITEMS = 16 / sizeof(T);

template <class T>
using Vector = Array<T, VECTOR_ITEMS<T>>;

// `from` is aligned to 16 bytes, in global memory that this kernel does not write.
template <class T>
WARPKIT_FN Vector<T> load_vector(const T* from) {
  return bit_cast<Vector<T>>(__ldg(reinterpret_cast<const uint4*>(from)));
}

// How many items come before the first one that is aligned to 16 bytes.
template <class T>
WARPKIT_FN u32 items_until_aligned(const T* items) {
  return (0 - u32(reinterpret_cast<u64>(items))) % 16 / sizeof(T);
}

}  // namespace warpkit
