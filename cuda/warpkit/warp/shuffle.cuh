// Shuffles of any trivially copyable type. The lanes in `members` take part.
#pragma once
#include <warpkit/core/thread.cuh>

namespace warpkit {
namespace detail {

template <class T, class Shuffle>
WARPKIT_FN T shuffle_words(T value, Shuffle shuffle) {
  constexpr u32 WORDS = (sizeof(T) + 3) / 4;
  u32 words[WORDS] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (u32 i = 0; i < WORDS; i++) words[i] = shuffle(words[i]);
  memcpy(&value, words, sizeof(T));
  return value;
}

}  // namespace detail

// The value of lane `from`.
template <class T>
WARPKIT_FN T shuffle(T value, u32 from, u32 members = ALL_LANES) {
  return detail::shuffle_words(value, [=](u32 word) { return __shfl_sync(members, word, from); });
}

// The value of the lane `distance` before this one, or this lane's own if there is none.
template <class T>
WARPKIT_FN T shuffle_up(T value, u32 distance, u32 members = ALL_LANES) {
  return detail::shuffle_words(value, [=](u32 word) { return __shfl_up_sync(members, word, distance); });
}

// The value of the lane `distance` after this one, or this lane's own if there is none.
template <class T>
WARPKIT_FN T shuffle_down(T value, u32 distance, u32 members = ALL_LANES) {
  return detail::shuffle_words(value, [=](u32 word) { return __shfl_down_sync(members, word, distance); });
}

// The value of the lane whose index differs from this one's in the bits of `mask`.
template <class T>
WARPKIT_FN T shuffle_xor(T value, u32 mask, u32 members = ALL_LANES) {
  return detail::shuffle_words(value, [=](u32 word) { return __shfl_xor_sync(members, word, mask); });
}

namespace detail {

// The shuffle tells the compiler that the lanes agree, so a branch on this does not part them.
WARPKIT_FN u32 uniform_warp_index() { return shuffle(warp_index(), 0); }

}  // namespace detail
}  // namespace warpkit
