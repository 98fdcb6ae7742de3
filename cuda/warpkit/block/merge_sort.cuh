// A stable comparison sort by a block.
#pragma once
#include <warpkit/block/exchange.cuh>
#include <warpkit/warp/merge_sort.cuh>

namespace warpkit {

// Sorts `count` items of shared memory, at most ITEMS for each thread. Equal items keep their order. The items must
// be visible to the block on entry, and are on return.
template <u32 ITEMS, class T, class Before = Less>
WARPKIT_FN void block_merge_sort(T* items, u32 count, Before before = {}) {
  detail::merge_sort_shared<detail::BlockGroup, ITEMS>(items, count, before);
}

// The same for the first `count` items of a blocked tile in registers. The others stay as they are.
template <class T, u32 THREADS, u32 N, class Before = Less>
WARPKIT_FN void block_sort(Array<T, N>& items, u32 count, ExchangeStorage<T, THREADS, N>& storage, Before before = {}) {
  detail::merge_sort_registers<detail::BlockGroup>(items, count, storage.items.data(), before);
}

}  // namespace warpkit
