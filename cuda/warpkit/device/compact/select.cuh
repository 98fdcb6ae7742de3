// Select and stable partition, by stream compaction (compaction.cuh): the flagged items, and then the others, in order.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/compact/flag_list.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR struct SelectArguments {
  WorkPlan plan;
  const void* items;
  const u8* flags;  // A byte or a bit for each item.
  BoundedOutput kept;
  BoundedOutput rejected;  // With no count unless this is a partition.
  u32 item_bytes;          // Or 0 to write the items' indices.
};

// Flags the items whose byte is not zero.
struct ByteFlags {
  const u8* flags;

  WARPKIT_FN bool operator()(u64 at) const { return flags[at]; }
  WARPKIT_FN bool can_fetch() const { return is_word_aligned<8>(flags); }
  WARPKIT_FN u64 fetch(u64 at) const { return *reinterpret_cast<const u64*>(flags + at); }
  WARPKIT_FN static u32 eight(u64 bytes, u64) { return four(bytes) | four(bytes >> 32) << 4; }
  WARPKIT_FN void prefetch(u64 at, u32 count) const { prefetch_to_l2(flags + at, count); }

  // A bit for each byte that is not zero. The sum carries any bit of a byte to its top, and the product gathers the
  // tops.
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

// Items of 1, 2, 4 or 8 bytes in a buffer, or their indices. jit/select.cuh has the other kinds of items.
struct StoredItems {
  const SelectArguments& a;

  WARPKIT_FN void prefetch(u64 at, u32 count) const {
    prefetch_to_l2(static_cast<const u8*>(a.items) + at * a.item_bytes, count * a.item_bytes);
  }

  // The warp writes its listed items. Its first item is at `begin`.
  WARPKIT_FN void write(const BoundedOutput& output, const FlagList& list, u64 begin) const {
    if (a.item_bytes) {
      copy_listed(output, list, 0, list.count, a.items, a.item_bytes, begin);
    } else {
      write_results(output, list.start, list.count, [&](u32 i) { return u32(begin) + list[i]; });
    }
  }
};

// The predicate also has `prefetch`, as a loader does.
template <u32 SHARE = COMPACT_FULL_SHARE, class Predicate, class Items>
WARPKIT_FN void select_where(const SelectArguments& a, const Predicate& predicate, const Items& items) {
  __shared__ typename WarpTile<u32, SHARE>::Storage storage;
  pdl_launch_dependents();
  pdl_wait();

  // Flag this warp's items.
  const WarpTile<u32, SHARE> tile(a.plan, storage);
  const u32 flags = tile.read_flags(predicate, [&] { return tile.flags_one_by_one(predicate); });
  if (tile.is_idle()) return;
  tile.prefetch([&](u64 at, u32 count) { predicate.prefetch(at, count); });

  // Items are read only where they are wanted. If that is nearly every cache line, they can be on their way meanwhile.
  const bool is_dense = a.rejected.count || __popc(__ballot_sync(ALL_LANES, flags)) > 3 * WARP_SIZE / 4;
  if (is_dense && a.item_bytes && lane_index() == 0) items.prefetch(tile.begin, tile.count);

  // Count the flags before this thread's, and list the warp's during the wait.
  const Prefix<u32> published = tile.publish(__popc(flags), Sum{}, 0);
  FlagList list(flags, published.before, SHARE);
  const u32 before = tile.before(published, Sum{}, 0);
  list.start = shuffle(before, 0);

  // Write the flagged items, and then the others.
#pragma unroll 1
  for (u32 side = 0; side < (a.rejected.count ? 2 : 1); side++) {
    const BoundedOutput output = side ? a.rejected : a.kept;
    if (side) {
      const u32 items_before = min(tile.begin + lane_index() * SHARE, tile.length);
      list = FlagList(~flags & tile.live(), items_before - before, SHARE);
    }
    items.write(output, list, tile.begin);
    if (tile.holds_end() && lane_index() == 0) *output.count = list.start + list.count;
  }
}

template <class Predicate, u32 SHARE = COMPACT_FULL_SHARE>
WARPKIT_FN void select_flagged(const SelectArguments& a) {
  select_where<SHARE>(a, Predicate{a.flags}, StoredItems{a});
}

}  // namespace warpkit::detail
