// Fill, gather and scatter of records: items that no single load can move, because of their size or their address.
//
// A record is cut into words, and neighbouring threads move neighbouring words.
#pragma once
#include <warpkit/device/elementwise/elementwise.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 RECORD_MAX_WORDS = 32;  // Of eight bytes.

WARPKIT_MIRROR constexpr u32 RECORDS_GATHER = 0;
WARPKIT_MIRROR constexpr u32 RECORDS_SCATTER = 1;
WARPKIT_MIRROR constexpr u32 RECORDS_PERMUTE = 2;  // A gather that writes nothing for an index out of range.

WARPKIT_MIRROR struct RecordArguments {
  ElementwiseArguments each;  // Its `item_bytes` are a word's. With a reach of 0, a gather is a fill.
  u64 fill[RECORD_MAX_WORDS];
  u32 words;  // In a record.
  u32 kind;
};

// A record has so many `words` of type W.
template <class W, class IndexOf>
WARPKIT_FN void move_records_by(const RecordArguments& a, IndexOf index_of, u32 words, u32 kind) {
  const W* const items = static_cast<const W*>(a.each.items);
  constexpr u64 NOWHERE = ~0ull;
  struct Move {
    u64 to;
    W word;
  };
  const auto read = [&](u64 at) -> Move {
    const u64 index = a.each.reach ? index_of(at / words) : 0;
    const u64 word = at % words, indexed = index < a.each.reach ? index * words + word : NOWHERE;
    if (kind == RECORDS_SCATTER) return {indexed, items[at]};
    if (kind == RECORDS_PERMUTE && indexed == NOWHERE) return {NOWHERE, 0};
    const u32 fill_byte = word * sizeof(W);
    return {at, indexed != NOWHERE ? items[indexed] : W(a.fill[fill_byte / 8] >> fill_byte % 8 * 8)};
  };
  const auto write = [&](u64, Move held) {
    if (held.to != NOWHERE) static_cast<W*>(a.each.results)[held.to] = held.word;
  };
  for_each_place(a.each.shape, read, write, words);
}

WARPKIT_FN void move_records(const RecordArguments& a) {
  const auto index_of = [&](u64 at) { return load_index(a.each.indices, a.each.wide, at); };
  with_width(a.each.item_bytes, [&](auto word) { move_records_by<decltype(word)>(a, index_of, a.words, a.kind); });
}

}  // namespace warpkit::detail
