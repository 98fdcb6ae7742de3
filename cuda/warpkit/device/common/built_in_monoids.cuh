// The monoids behind `Op`, argmin and argmax. The operator, the sign and the order are kernel arguments, not template
// parameters, so that few kernels serve them all.
#pragma once
#include <warpkit/detail/vector_max.cuh>
#include <warpkit/device/common/load_store.cuh>
#include <warpkit/device/common/monoid.cuh>
#include <warpkit/device/common/work_plan.cuh>

namespace warpkit::detail {

// The bitwise operators are masks: x | y is (x & y) ^ (x ^ y), so OP_OR is OP_AND and OP_XOR together.
WARPKIT_MIRROR constexpr u32 OP_SUM = 0;
WARPKIT_MIRROR constexpr u32 OP_AND = 1;
WARPKIT_MIRROR constexpr u32 OP_XOR = 2;
WARPKIT_MIRROR constexpr u32 OP_OR = 3;
WARPKIT_MIRROR constexpr u32 OP_PRODUCT = 4;

WARPKIT_MIRROR struct MonoidArguments {
  WorkPlan plan;
  KeyOrder order;
  const void* items;
  void* results;  // Null if only the indices are wanted.
  void* indices;  // Or null.
  u64 identity;   // The bits of a total.
  u64 initial;    // The same, for a scan.
  u64 mirror;     // Xored onto items to turn min into max. For floats it is the sign, so NaN stays the greatest.
  u32 op;
  u32 result_bytes;
  u32 wide;  // Whether the indices are u64.
  u32 exclusive;
};

template <class T>
WARPKIT_FN T from_bits(u64 bits) {
  return bit_cast<T>(Bits<T>(bits));
}

// Sums, products and the bitwise operators. Integers are unsigned here.
template <class ItemType, class TotalType>
struct Arithmetic {
  using Item = ItemType;
  using Total = TotalType;
  const MonoidArguments& a;

  WARPKIT_FN Total identity() const { return from_bits<Total>(a.identity); }

  WARPKIT_FN Total map(Item item, u64) const {
    if constexpr (is_same<Item, u32> && is_same<Total, u64>) {
      return a.order.sign ? u64(i32(item)) : item;
    } else {
      return Total(item);
    }
  }

  WARPKIT_FN Total operator()(Total x, Total y) const {
    const Total number = a.op == OP_SUM ? x + y : x * y;
    if constexpr (is_integer<Total>) {
      const Total both = 0 - Total(a.op & OP_AND), either = 0 - Total(a.op / OP_XOR & 1);
      return a.op & OP_OR ? (x & y & both) ^ ((x ^ y) & either) : number;
    } else {
      return number;
    }
  }

  template <u32 N>
  WARPKIT_FN Total accumulate(Total total, const Array<Item, N>& items, u64) const {
    Array<Total, N> mapped;
#pragma unroll
    for (u32 i = 0; i < N; i++) mapped[i] = map(items[i], 0);
    if (a.op == OP_SUM) return total + thread_reduce(mapped, Sum{});
    return (*this)(total, thread_reduce(mapped, *this));
  }

  WARPKIT_FN Total across_lanes(Total total, u32 lanes) const {
    return a.op == OP_SUM ? warp_reduce(total, Sum{}, lanes) : warp_reduce(total, *this, lanes);
  }

  // The result has the width of the items or of the total.
  WARPKIT_FN void store(u64 segment, Total total) const {
    if (a.result_bytes == sizeof(Item)) {
      static_cast<Item*>(a.results)[segment] = Item(total);
    } else {
      static_cast<Total*>(a.results)[segment] = total;
    }
  }
};

// The commonest of those monoids. With nothing left to choose at run time, it needs far fewer instructions.
template <class T>
struct PlainSum : Sum {
  using Item = T;
  using Total = T;
  const MonoidArguments& a;

  WARPKIT_FN PlainSum(const MonoidArguments& a) : a(a) {}
  WARPKIT_FN T identity() const { return 0; }
  WARPKIT_FN T map(T item, u64) const { return item; }
  WARPKIT_FN T accumulate(T total, Vector<T> items, u64) const { return total + thread_reduce(items, Sum{}); }
  WARPKIT_FN T across_lanes(T total, u32 lanes) const { return warp_reduce(total, Sum{}, lanes); }
  WARPKIT_FN void store(u64 segment, T total) const { static_cast<T*>(a.results)[segment] = total; }
};

// The first of the greatest items, for scans.
template <class T>
struct Greatest {
  using Item = T;
  using Total = Key<T>;
  const MonoidArguments& a;

  WARPKIT_FN Total identity() const { return a.identity; }
  WARPKIT_FN Total map(T item, u64) const { return item; }
  WARPKIT_FN Total operator()(Total x, Total y) const { return key(x) < key(y) ? y : x; }
  WARPKIT_FN Key<T> key(Total bits) const { return a.order.key(T(bits ^ a.mirror)); }
};

// The same with its index, for reductions.
template <class T>
struct ArgGreatest {
  using Item = T;
  // `index` is that of the item, or of the vector that holds it: only `store` looks for it within the vector.
  struct Total {
    Key<T> key;
    u32 index_low, index_high;

    WARPKIT_FN u64 index() const { return u64(index_high) << 32 | index_low; }
  };
  const MonoidArguments& a;

  WARPKIT_FN Total identity() const { return {0, ~0u, ~0u}; }
  WARPKIT_FN Total map(T item, u64 at) const { return {a.order.key(mirrored(item)), u32(at), u32(at >> 32)}; }

  WARPKIT_FN Total operator()(Total x, Total y) const {
    // Written so, it compiles to selections, not branches.
    const bool is_y = (x.key < y.key) | ((x.key == y.key) & (y.index() < x.index()));
    return {is_y ? y.key : x.key, is_y ? y.index_low : x.index_low, is_y ? y.index_high : x.index_high};
  }

  WARPKIT_FN Total accumulate(Total total, Vector<T> items, u64 at) const {
    auto words = bit_cast<Array<u64, 2>>(items);
    words = {words[0] ^ a.mirror, words[1] ^ a.mirror};
    const KeyOrder rising = {a.order.sign, a.order.float_sign, a.order.infinity, 0};
    return (*this)(total, {greatest_key(bit_cast<Vector<T>>(words), rising), u32(at), u32(at >> 32)});
  }

  WARPKIT_FN Total across_lanes(Total total, u32 lanes) const {
    if (lanes < WARP_SIZE) {
      for (u32 distance = 1; distance < lanes; distance *= 2) total = (*this)(total, shuffle_xor(total, distance));
      return total;
    }
    // A whole warp has an instruction for a maximum.
    const Key<T> key = warp_reduce(total.key, Max{});
    const u64 index = ~warp_reduce(total.key == key ? ~total.index() : 0, Max{});
    return {key, u32(index), u32(index >> 32)};
  }

  WARPKIT_FN void store(u64 segment, Total total) const {
    const u64 begin = a.plan.shape.segment(segment).begin;
    const bool exists = total.index() != identity().index();
    T item = from_bits<T>(a.identity);
    u64 at = total.index();
    if (exists) {
#pragma unroll 1
      while (map(item = static_cast<const T*>(a.items)[at], 0).key != total.key) at++;
    }
    if (a.results) static_cast<T*>(a.results)[segment] = item;
    if (a.indices) store_index(a.indices, a.wide, segment, exists ? at - begin : at);
  }

  WARPKIT_FN T mirrored(T item) const { return from_bits<T>(bit_cast<Bits<T>>(item) ^ a.mirror); }
};

template <class Monoid>
WARPKIT_FN Load<typename Monoid::Item> items_of(const MonoidArguments& a) {
  return {static_cast<const typename Monoid::Item*>(a.items)};
}

// The storer for a monoid that knows how to write its own totals.
template <class Monoid>
struct OwnStore {
  Monoid monoid;

  WARPKIT_FN void operator()(u64 segment, typename Monoid::Total total) const { monoid.store(segment, total); }
};

}  // namespace warpkit::detail
