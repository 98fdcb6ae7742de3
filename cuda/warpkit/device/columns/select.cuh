// Keeps the items that a rule marks, and for a partition the others too, each in their order.
#pragma once
#include <warpkit/device/columns/marks.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SelectArguments {
  FoldPlan plan;
  const void* items;
  const u8* marks;  // Flags or a bitmap.
  Outlet kept;
  Outlet rejected;  // With no count unless this is a partition.
  u32 item_bytes;   // Or 0 to write the items' indices.
};

// Marks the items whose byte is not zero.
struct Flags {
  const u8* flags;

  WARPKIT_FN bool operator()(u64 at) const { return flags[at]; }
  WARPKIT_FN bool can_fetch() const { return is_word_aligned<8>(flags); }
  WARPKIT_FN u64 fetch(u64 at) const { return *reinterpret_cast<const u64*>(flags + at); }
  WARPKIT_FN static u32 eight(u64 bytes, u64) { return four(bytes) | four(bytes >> 32) << 4; }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { prefetch_to_l2(flags + at, count); }

  // The sum carries any bit of a byte to its top, and the product lines those up.
  WARPKIT_FN static u32 four(u32 bytes) {
    return ((((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) & 0x80808080) * 0x00204081 >> 28;
  }
};

struct Bitmap {
  const u8* bits;

  WARPKIT_FN bool operator()(u64 at) const { return bits[at / 8] >> at % 8 & 1; }
  WARPKIT_FN bool can_fetch() const { return true; }
  WARPKIT_FN u32 fetch(u64 at) const { return bits[at / 8]; }
  WARPKIT_FN u32 eight(u32 byte, u64) const { return byte; }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { prefetch_to_l2(bits + at / 8, count / 8); }
};

// The rule also has `prefetch`, as a load does.
template <class Rule>
WARPKIT_FN void select_where(const SelectArguments& a, const Rule& rule) {
  __shared__ Stretch<u32>::Storage storage;
  admit_next_kernel();
  await_previous_kernel();

  // Mark this warp's items.
  const Stretch<u32> stretch(a.plan, storage);
  const u32 marks = stretch.read_marks(rule, [&] { return stretch.marks_one_by_one(rule); });
  if (stretch.is_idle()) return;
  stretch.prefetch([&](u64 at, u32 count) { rule.prefetch(at, count); });

  // Items are read only where they are wanted. If that is nearly every cache line, they can be on their way meanwhile.
  const bool is_dense = a.rejected.count || __popc(__ballot_sync(ALL_LANES, marks)) > 3 * WARP_SIZE / 4;
  if (is_dense && a.item_bytes && lane_index() == 0) {
    prefetch_to_l2(static_cast<const u8*>(a.items) + stretch.begin * a.item_bytes, stretch.count * a.item_bytes);
  }

  // Count the marks before this thread's, and list the warp's during the wait.
  const Prefix<u32> published = stretch.publish(__popc(marks), Sum{}, 0);
  MarkList list(marks, published.before);
  const u32 before = stretch.before(published, Sum{}, 0);
  list.start = shuffle(before, 0);

  // Write the marked items, and then the others.
#pragma unroll 1
  for (u32 side = 0; side < (a.rejected.count ? 2 : 1); side++) {
    const Outlet outlet = side ? a.rejected : a.kept;
    if (side) {
      const u32 items_before = min(stretch.begin + lane_index() * MARKS_FULL_SHARE, stretch.length);
      list = MarkList(~marks & stretch.live(), items_before - before);
    }
    if (a.item_bytes) {
      copy_listed(outlet, list, 0, list.count, a.items, a.item_bytes, stretch.begin);
    } else {
      write_results(outlet, list.start, list.count, [&](u32 i) { return u32(stretch.begin) + list[i]; });
    }
    if (stretch.holds_end() && lane_index() == 0) *outlet.count = list.start + list.count;
  }
}

template <class Rule>
WARPKIT_FN void select_marked(const SelectArguments& a) {
  select_where(a, Rule{a.marks});
}

}  // namespace warpkit::detail
