// One block's consecutive items of a row, which it reads in octets: runs of eight, at aligned addresses. A flag for
// each item of an octet makes a byte, so threads can write a bitmap with plain stores.
#pragma once
#include <warpkit/core/thread.cuh>
#include <warpkit/core/vector.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 OCTET = 8;
constexpr u32 WHOLE_OCTET = 0xff;

template <class T>
struct RowPart {
  using Octet = Array<T, OCTET>;

  const T* items;
  u32 length;
  u32 skipped;     // How far before the row its first octet starts.
  u32 first, end;  // The part's octets.

  WARPKIT_FN RowPart(const T* items, u32 length, u32 part, u32 parts)
      : items(items), length(length), skipped(reinterpret_cast<u64>(items) % sizeof(Word<sizeof(Octet)>) / sizeof(T)) {
    const u32 each = div_ceil(octets(), parts);
    first = min(part * each, octets()), end = min(first + each, octets());
  }

  // Of the whole row.
  WARPKIT_FN u32 octets() const { return div_ceil(skipped + length, OCTET); }

  // Calls `f(items, octet, present)` on this thread's share of the octets from `from` to `to`. `present` has a flag for
  // each item that is in the row. Before that, every thread calls `meanwhile()` with its first loads under way.
  template <class Meanwhile, class F>
  WARPKIT_FN void each_octet(u32 from, u32 to, Meanwhile meanwhile, F f) const {
    constexpr u32 BATCH = sizeof(T) < 4 ? 4 : 8 / sizeof(T);
    const u32 first_whole = max(from, u32(skipped > 0)), end_whole = min(to, (skipped + length) / OCTET);
    Array<Words<T, OCTET>, BATCH> loaded;
    const auto load = [&](u32 octet) {
      const auto* const words = reinterpret_cast<const Words<T, OCTET>*>(items - skipped) + octet;
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (octet + i * blockDim.x < end_whole) loaded[i] = words[i * blockDim.x];
      }
    };
    load(first_whole + threadIdx.x);
    meanwhile();

    // The last two threads take the row's first and last octets, if those are not whole.
    const u32 edge = threadIdx.x % 2 ? from : to - 1;
    const bool is_cut = threadIdx.x % 2 ? edge < first_whole : edge >= max(first_whole, end_whole);
    if (threadIdx.x >= blockDim.x - 2 && from < to && is_cut) use_cut_octet(edge, f);

#pragma unroll 1
    for (u32 octet = first_whole + threadIdx.x; octet < end_whole; load(octet += BATCH * blockDim.x)) {
#pragma unroll
      for (u32 i = 0; i < BATCH; i++) {
        if (octet + i * blockDim.x < end_whole) f(bit_cast<Octet>(loaded[i]), octet + i * blockDim.x, WHOLE_OCTET);
      }
    }
    __syncwarp();
  }

  template <class F>
  WARPKIT_FN void each_octet(F f) const {
    each_octet(first, end, [] {}, f);
  }

 private:
  template <class F>
  WARPKIT_FN void use_cut_octet(u32 octet, F f) const {
    Octet loaded;
    u32 present = 0;
#pragma unroll
    for (u32 i = 0, position = octet * OCTET - skipped; i < OCTET; i++, position++)
      loaded[i] = items[position < length ? position : 0], present |= u32(position < length) << i;
    f(loaded, octet, present);
  }
};

// Which of a run of items are ahead of some part of the order, and which are in it.
struct ItemFlags {
  u32 ahead, inside;
};

}  // namespace warpkit::detail
