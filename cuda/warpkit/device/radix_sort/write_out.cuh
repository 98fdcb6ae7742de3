// Writes out a tile whose keys are ready in shared memory, and takes its values the same way.
#pragma once
#include <warpkit/core/async.cuh>
#include <warpkit/device/radix_sort/arguments.cuh>

namespace warpkit::detail {

// A load queues behind the scattered stores before it. So whatever is needed next, and last of all `load_next`, is
// asked for just before each round of stores. `job` has:
//
//   values()                      the tile's values, or null if they are indices
//   index(position)               such an index
//   staged<V>()                   shared memory for one word of each value
//   slot(i)                       where this thread's item i goes in that
//   write_keys()                  stores the keys
//   write_values<V, WORDS>(word)  stores one word of each value
template <u32 ITEMS, class Job, class F>
WARPKIT_FN void write_out(const SortArguments& a, WarpStriped<SORT_THREADS, ITEMS> tile, const Job& job, F load_next) {
  a.with_value_type([&](auto type, auto words) {
    using V = decltype(type);
#pragma unroll 1
    for (u32 word = 0; word < words; word++) {
      const V* const from = reinterpret_cast<const V*>(job.values());
      const auto slot = [&](u32 i) { return job.template staged<V>() + job.slot(i); };
      if constexpr (sizeof(V) == 8) {
        // Wide values would not fit the registers, and so go straight to shared memory.
        word == 0 ? job.write_keys() : job.template write_values<V, words>(word - 1);
        __syncthreads();
        if (from) {
          // Told that the address is aligned, the compiler drops the branch of each copy.
          const auto own = static_cast<const V*>(__builtin_assume_aligned(from + tile.first * words + word, sizeof(V)));
          tile.each([&](u32 i) {
            if (tile.has(i)) copy_async<1>(slot(i), own + i * WARP_SIZE * words);
          });
          await_copies();
        } else if constexpr (words == 1) {
          tile.each([&](u32 i) { *slot(i) = job.index(tile.position(i)); });
        }
      } else {
        Array<V, ITEMS> values = {};
        if (from) {
          values = tile.load(from);
        } else if constexpr (sizeof(V) == 4) {
          tile.each([&](u32 i) { values[i] = job.index(tile.position(i)); });
        }
        job.write_keys();
        __syncthreads();
        tile.each([&](u32 i) { *slot(i) = values[i]; });
      }
      __syncthreads();
    }
  });
  load_next();
  if (a.value_bytes == 0) job.write_keys();
  a.with_value_type([&](auto type, auto words) { job.template write_values<decltype(type), words>(words - 1); });
}

}  // namespace warpkit::detail
