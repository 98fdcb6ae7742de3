// Puts requests and histories in their slots, with a block for each slot. They come from the host, or from another
// slot.
#pragma once
#include <warpkit/device/sampling/history.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SET_SLOTS_THREADS = 1024;

WARPKIT_MIRROR struct SlotContents {
  u64 index;
  u64 first_record;
  Slot request;
  HistorySummary summary;
  u32 keeps_request;  // Whether the slot's options and penalties stay as they are.
};

WARPKIT_MIRROR struct SetSlotsArguments {
  Slot* slots;
  HistoryTables histories;     // Its pointers are null if there are none.
  const TokenRecord* records;  // Each slot's are for different tokens, and fit its capacity.
  const SlotContents* list;    // Or null: there is only `one`.
  SlotContents one;
  u64 parent;  // In a fork, everything but the index and the seed comes from this slot.
  u32 forks;
};

WARPKIT_FN void set_slots(const SetSlotsArguments& a) {
  const HistoryTables& histories = a.histories;
  SlotContents contents = a.list ? a.list[blockIdx.x] : a.one;
  const TokenRecord* records = a.records + contents.first_record;
  const u64 slot = contents.index;
  if (a.forks) contents.request = a.slots[a.parent], contents.request.seed = a.one.request.seed;
  if (threadIdx.x == 0 && !contents.keeps_request) a.slots[slot] = contents.request;
  if (!histories.marks) return;

  if (a.forks) contents.summary = histories.summaries[a.parent], records = histories.records_of(a.parent);
  if (threadIdx.x == 0) {
    if (contents.keeps_request) contents.summary.penalties = histories.summaries[slot].penalties;
    histories.summaries[slot] = contents.summary;
  }
  for (u32 i = threadIdx.x; i < histories.words; i += blockDim.x) histories.marks_of(slot)[i] = 0;
  if (histories.is_hashed()) {
    for (u64 i = threadIdx.x; i < histories.buckets; i += blockDim.x) histories.places_of(slot)[i] = 0;
  }
  __syncthreads();
  for (u32 place = threadIdx.x; place < contents.summary.records; place += blockDim.x) {
    histories.put(slot, place, records[place]);
    histories.mark(slot, records[place].token);
  }
}

}  // namespace warpkit::detail
