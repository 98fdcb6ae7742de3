// A row of items, seen as standings.
#pragma once
#include <warpkit/core/standing.cuh>
#include <warpkit/core/vector.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 MAX_RANKED_ROW = 0x80000000;

// Its aligned middle is read as vectors. The items on either side of that are its edges.
template <class T>
struct RankedRow {
  using S = Standing<T>;
  static constexpr u32 WIDTH = VECTOR_ITEMS<T>;

  const T* items;
  const KeyOrder& order;
  u32 length, head, vectors, edges;
  u32 shift;  // Places fill their 32 bits from the top, so that a histogram can tell ties apart.

  WARPKIT_FN RankedRow(const T* items, u32 length, const KeyOrder& order)
      : items(items),
        order(order),
        length(length),
        head(min(items_until_aligned(items), length)),
        vectors((length - head) / WIDTH),
        edges(length - vectors * WIDTH),
        shift(32 - bit_width(length | 1)) {}

  WARPKIT_FN u32 vector_start(u32 vector) const { return head + vector * WIDTH; }
  WARPKIT_FN u32 edge_position(u32 edge) const { return edge < head ? edge : edge + vectors * WIDTH; }

  WARPKIT_FN T item(u32 position) const { return items[position]; }
  // An ordinary load: a read-only one could be moved above the wait for the previous kernel.
  WARPKIT_FN Vector<T> vector(u32 index) const { return load_aligned<WIDTH>(items + vector_start(index)); }

  WARPKIT_FN S standing(Key<T> key, u32 position) const { return make_standing(key, ~(position << shift)); }
  WARPKIT_FN S standing_at(u32 position) const { return standing(order.key(item(position)), position); }
  WARPKIT_FN u32 position_of(S standing) const { return ~u32(standing) >> shift; }

  // The item's own bits. Only zeros and NaNs have to be read again.
  WARPKIT_FN T item_of(S standing) const {
    const Key<T> key = key_of(standing);
    return order.is_shared<T>(key) ? item(position_of(standing)) : order.item<T>(key);
  }
};

}  // namespace warpkit::detail
