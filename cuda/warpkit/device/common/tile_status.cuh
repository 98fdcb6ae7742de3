// A value that one block hands to others through global memory, with no fence: the "tile status" of a decoupled
// look-back. Each four bytes of the value travel in one atomic word, beside the epoch that says they are current.
//
//   | epoch: 32 | four bytes of the value: 32 |
#pragma once
#include <warpkit/core/atomic.cuh>

namespace warpkit::detail {

template <class T>
struct TileStatus {
  static constexpr u32 WORDS = (sizeof(T) + 3) / 4;
  u64* words;

  // Status number `index` of an array that starts at `first`.
  WARPKIT_FN TileStatus(u64* first, u32 index) : words(first + u64(index) * WORDS) {}

  WARPKIT_FN void publish(T value, u32 epoch) const {
    u32 pieces[WORDS] = {};
    memcpy(pieces, &value, sizeof(T));
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) Atomic<u64>(words + i).store(u64(epoch) << 32 | pieces[i]);
  }

  // Spins until a value of this epoch is there. The block that publishes it must be running already.
  WARPKIT_FN T wait(u32 epoch) const {
    u32 pieces[WORDS];
    for (bool ready = false; !ready;) {
      ready = true;
#pragma unroll
      for (u32 i = 0; i < WORDS; i++) {
        const u64 seen = Atomic<u64>(words + i).load();
        ready &= seen >> 32 == epoch;
        pieces[i] = u32(seen);
      }
    }
    Uninitialized<T> value;
    memcpy(value.bytes, pieces, sizeof(T));
    return value[0];
  }

  WARPKIT_FN void clear() const {
#pragma unroll
    for (u32 i = 0; i < WORDS; i++) Atomic<u64>(words + i).store(0);
  }
};

}  // namespace warpkit::detail
