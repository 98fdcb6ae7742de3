// The selections (compact/select.cuh) that have no built-in kernel: by an expression, of an expression, and of items of
// any size. The host names a predicate and a kind of items, each of which is made from the arguments.
#pragma once
#include <warpkit/device/compact/select.cuh>
#include <warpkit/device/jit/evaluate.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct FusedSelectArguments {
  ExpressionArguments condition;
  ExpressionArguments items;
  SelectArguments select;
};

// ByteFlags or a Bitmap.
template <class Flags>
struct FlagsInBuffer : Flags {
  WARPKIT_FN explicit FlagsInBuffer(const FusedSelectArguments& a) : Flags{a.select.flags} {}
};

// Flags the items for which a formula is true.
template <class Formula>
struct Satisfies {
  Evaluate<Formula, u8> values;

  WARPKIT_FN explicit Satisfies(const FusedSelectArguments& a) : values{a.condition} {}
  WARPKIT_FN bool operator()(u64 at) const { return values(at); }
  WARPKIT_FN bool can_fetch() const { return true; }
  WARPKIT_FN auto fetch(u64 at) const { return values.template words<8>(at); }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { values.prefetch(at, count); }

  template <class Fetched>
  WARPKIT_FN u32 eight(const Fetched& fetched, u64 at) const {
    return ByteFlags::eight(bit_cast<u64>(values.template unpack<8>(fetched, at)), at);
  }
};

struct ItemsOrIndices : StoredItems {
  WARPKIT_FN explicit ItemsOrIndices(const FusedSelectArguments& a) : StoredItems{a.select} {}
};

// How many of a warp's listed items the output has room for.
WARPKIT_FN u32 listed_that_fit(const BoundedOutput& output, const FlagList& list) {
  return min(list.count, output.room - min(output.room, list.start));
}

// Items of WORDS words in a buffer. Lanes take turns at the words, not at the items, so the stores are coalesced.
template <u32 WORD_BYTES, u32 WORDS>
struct ItemsOfWords {
  using Piece = Word<WORD_BYTES>;
  const Piece* words;

  WARPKIT_FN explicit ItemsOfWords(const FusedSelectArguments& a) : words(static_cast<const Piece*>(a.select.items)) {}

  // With larger items, even a dense selection leaves many cache lines unread.
  WARPKIT_FN void prefetch(u64 at, u32 count) const {
    if constexpr (WORD_BYTES * WORDS <= 16) prefetch_to_l2(words + at * WORDS, count * WORDS);
  }

  WARPKIT_FN void write(const BoundedOutput& output, const FlagList& list, u64 begin) const {
    const Piece* const from = words + begin * WORDS;
    Piece* const to = static_cast<Piece*>(output.items) + u64(list.start) * WORDS;
    for_each_batched<WORD_BYTES == 16 ? 4 : 8>(
        lane_index(), listed_that_fit(output, list) * WORDS, WARP_SIZE,
        [&](u32 at) { return from[list[at / WORDS] * WORDS + at % WORDS]; },
        [&](Piece word, u32 at) { to[at] = word; });
  }
};

// The items that a lane computes at once.
WARPKIT_MIRROR constexpr u32 COMPUTED_ITEMS_BATCH = 4;

// A formula's results of WORDS words, which it computes only for the listed items.
template <class Formula, u32 WORD_BYTES, u32 WORDS>
struct ComputedItems {
  using Item = Array<Word<WORD_BYTES>, WORDS>;
  Evaluate<Formula, Item> load;

  WARPKIT_FN explicit ComputedItems(const FusedSelectArguments& a) : load{a.items} {}
  WARPKIT_FN void prefetch(u64 at, u32 count) const { load.prefetch(at, count); }

  WARPKIT_FN void write(const BoundedOutput& output, const FlagList& list, u64 begin) const {
    Item* const to = static_cast<Item*>(output.items) + list.start;
    for_each_batched<COMPUTED_ITEMS_BATCH>(
        lane_index(), listed_that_fit(output, list), WARP_SIZE,
        [&](u32 i) { return load.template words<1>(begin + list[i]); },
        [&](const auto& words, u32 i) { to[i] = load.template unpack<1>(words, begin + list[i])[0]; });
  }
};

template <class Predicate, class Items>
WARPKIT_FN void fused_select(const FusedSelectArguments& a) {
  select_where(a.select, Predicate(a), Items(a));
}

}  // namespace warpkit::detail
