// Reductions and scans by a user's operator, over a user's type.
#pragma once
#include <warpkit/device/jit/opaque.cuh>
#include <warpkit/device/reduce/reduce.cuh>
#include <warpkit/device/scan/running_sum.cuh>
#include <warpkit/device/scan/scan.cuh>

namespace warpkit::detail {

// The most 8-byte words in an item.
WARPKIT_MIRROR constexpr u32 CUSTOM_WORDS = 16;

WARPKIT_MIRROR struct CustomArguments {
  WorkPlan plan;
  const void* items;
  void* results;
  u64 identity[CUSTOM_WORDS];
  u64 initial[CUSTOM_WORDS];
  u32 has_initial;
  u32 exclusive;
};

template <class T>
WARPKIT_FN T from_words(const u64* words) {
  Uninitialized<T> item;
  memcpy(item.bytes, words, sizeof(T));
  return item[0];
}

// The monoid of an operator whose identity is known.
template <class T, class Op>
struct UserMonoid {
  using Item = T;
  using Total = T;
  const CustomArguments& a;

  WARPKIT_FN T identity() const { return from_words<T>(a.identity); }
  WARPKIT_FN T map(T item, u64) const { return item; }
  WARPKIT_FN T operator()(T earlier, T later) const { return Op{}(earlier, later); }
  WARPKIT_FN T across_lanes(T total, u32 lanes) const { return warp_reduce(total, *this, lanes); }

  template <u32 N>
  WARPKIT_FN T accumulate(T total, const Array<T, N>& items, u64) const {
    return (*this)(total, thread_reduce(items, *this));
  }
};

template <class T, class Op, bool HAS_IDENTITY>
WARPKIT_FN auto plain_monoid(const CustomArguments& a) {
  if constexpr (HAS_IDENTITY) {
    return UserMonoid<T, Op>{a};
  } else {
    return WithIdentity<T, Op>{};
  }
}

template <class T, class Op, bool HAS_IDENTITY>
WARPKIT_FN auto user_monoid(const CustomArguments& a) {
  if constexpr (is_large<T>) {
    auto of_totals = plain_monoid<OpaqueTotal<T>, OpaqueOp<T, Op>, HAS_IDENTITY>(a);
    return OpaqueMonoid<T, decltype(of_totals)>{of_totals};
  } else {
    return plain_monoid<T, Op, HAS_IDENTITY>(a);
  }
}

template <class T>
using UserItem = Conditional<is_large<T>, OpaqueItem<T>, T>;

// Where a kernel finds its arguments and its items. `ComputedInput` (custom_input.cuh) is the other such type.
struct StoredInput {
  using Arguments = CustomArguments;

  WARPKIT_FN static const CustomArguments& custom(const Arguments& a) { return a; }

  template <class Item>
  WARPKIT_FN static Load<Item> loader(const Arguments& a) {
    return {static_cast<const Item*>(a.items)};
  }
};

template <class T, class Op, bool HAS_IDENTITY, u32 STRATEGY, class Input = StoredInput>
WARPKIT_FN void custom_reduce(const typename Input::Arguments& arguments) {
  using Item = UserItem<T>;
  const CustomArguments& a = Input::custom(arguments);
  const auto store = [&](u64 at, auto total) { static_cast<Item*>(a.results)[at] = static_cast<Item>(total); };
  reduce<STRATEGY>(a.plan, Input::template loader<Item>(arguments), user_monoid<T, Op, HAS_IDENTITY>(a), store);
}

template <class T, class Op, bool HAS_IDENTITY, class Input = StoredInput>
WARPKIT_FN void custom_scan(const typename Input::Arguments& arguments) {
  using Item = UserItem<T>;
  const CustomArguments& a = Input::custom(arguments);
  const auto monoid = user_monoid<T, Op, HAS_IDENTITY>(a);
  const auto initial = a.has_initial ? monoid.map(from_words<Item>(a.initial), 0) : monoid.identity();
  scan(a.plan, Input::template loader<Item>(arguments), monoid, Store<Item>{static_cast<Item*>(a.results)}, initial,
       a.exclusive);
}

// The quicker scan of a whole buffer, for an operator with an identity and a type that divides a vector.
template <class T, class Op, u32 SLOTS, class Input = StoredInput>
WARPKIT_FN void custom_running_sum(const typename Input::Arguments& arguments) {
  const CustomArguments& a = Input::custom(arguments);
  const UserMonoid<T, Op> monoid = {a};
  const T initial = from_words<T>(a.has_initial ? a.initial : a.identity);
  const auto load = Input::template loader<T>(arguments);
  const Store<T> store = {static_cast<T*>(a.results), a.plan.ahead > 0};
  running_sum<SLOTS, T>(a.plan, load, store, initial, a.exclusive, monoid, monoid.identity());
}

}  // namespace warpkit::detail
