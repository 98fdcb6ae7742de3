// Keeps the kernels of a user's large type quick to compile.
//
// A kernel moves and combines totals in dozens of places. At each, the compiler takes the type apart into its fields
// and inlines the operator, which for 128 fields takes over ten seconds. So the totals of a large type travel as plain
// words, and one copy of the operator is called.
#pragma once
#include <warpkit/core/vector.cuh>
#include <warpkit/device/jit/called.cuh>

namespace warpkit::detail {

constexpr u32 MOST_INLINED_BYTES = 64;
WARPKIT_MIRROR constexpr u32 MOST_INLINED_FIELDS = 32;

// A type has at least as many fields as its alignment goes into its size.
template <class T>
constexpr bool is_large = sizeof(T) > MOST_INLINED_BYTES || sizeof(T) / alignof(T) > MOST_INLINED_FIELDS;

// A To that begins with as many of `from`'s bytes as a T has.
template <class To, class T, class From>
WARPKIT_FN To with_bytes_of(const From& from) {
  Uninitialized<To> to = {};
  memcpy(to.bytes, &from, sizeof(T));
  return to[0];
}

template <class T>
struct OpaqueTotal {
  u32 words[(sizeof(T) + 3) / 4];
};

// A T in memory.
template <class T>
struct OpaqueItem {
  using Piece = Word<alignof(T)>;
  Piece pieces[sizeof(T) / sizeof(Piece)];

  OpaqueItem() = default;

  // A total begins with its value, with or without an identity.
  template <class Total>
  WARPKIT_FN explicit OpaqueItem(const Total& total) {
    memcpy(pieces, &total, sizeof(T));
  }
};

template <class T, class Op>
struct OpaqueOp {
  WARPKIT_CALLED_FN OpaqueTotal<T> operator()(OpaqueTotal<T> earlier, OpaqueTotal<T> later) const {
    return with_bytes_of<OpaqueTotal<T>, T>(T(Op{}(with_bytes_of<T, T>(earlier), with_bytes_of<T, T>(later))));
  }
};

// Makes a monoid of OpaqueItems from one of OpaqueTotals.
template <class T, class Monoid>
struct OpaqueMonoid : Monoid {
  using Item = OpaqueItem<T>;
  using Total = typename Monoid::Total;

  WARPKIT_FN Total map(const Item& item, u64 index) const {
    return Monoid::map(with_bytes_of<OpaqueTotal<T>, T>(item), index);
  }

  WARPKIT_FN Total accumulate(Total total, const Array<Item, 1>& items, u64 index) const {
    return (*this)(total, map(items[0], index));
  }
};

}  // namespace warpkit::detail
