// A load of a small struct that a warp starts now and uses later, without waiting in between.
#pragma once
#include <warpkit/warp/shuffle.cuh>

namespace warpkit::detail {

// Each lane loads one word of the struct. If all lanes loaded the same words, the compiler would move them to the
// warp's uniform registers, and wait for them at once to do so.
template <class T>
class DeferredLoad {
 public:
  // A null pointer gives zeros.
  WARPKIT_FN explicit DeferredLoad(const T* from)
      : word_(from ? reinterpret_cast<const u32*>(from)[lane_index() % WORDS] : 0) {}

  // The whole warp calls it.
  WARPKIT_FN T get() const {
    Array<u32, WORDS> words;
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) words[i] = shuffle(word_, i);
    return bit_cast<T>(words);
  }

 private:
  static constexpr u32 WORDS = sizeof(T) / sizeof(u32);
  u32 word_;
};

}  // namespace warpkit::detail
