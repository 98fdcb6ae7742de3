// Kernels that find, count, decode and combine runs of items with the public headers. harness.cu comes first.
#include <warpkit/block/adjacent.cuh>
#include <warpkit/block/histogram.cuh>
#include <warpkit/block/run_length_decode.cuh>
#include <warpkit/warp/segmented.cuh>

// The tile starts at the second item. Each call comes first without the item before it, and then with.
KERNEL(adjacent, u32) {
  __shared__ BlockStorage<u32, THREADS> storage;
  Rows<u32> rows{out};
  const auto items = block_load_blocked<N>(in + 1, count, 99u);
  const auto put_flags = [&](Array<bool, N> flags) { rows.put({flags[0], flags[1], flags[2], flags[3]}); };
  put_flags(block_head_flags(items, count, storage));
  put_flags(block_head_flags(items, count, storage, in, [](u32 before, u32 item) { return before <= item; }));

  auto differences = items, sums = items;
  block_adjacent_difference(differences, count, storage, nullptr);
  rows.put(differences);
  block_adjacent_difference(sums, count, storage, in, [](u32 item, u32 before) { return item + 16 * before; });
  rows.put(sums);
}

// The counts of one tile, and then of the same tile three times.
KERNEL(histogram, i16) {
  constexpr u32 BINS = 100;
  __shared__ u32 counts[BINS];
  const auto items = block_load_blocked<N>(in);
  const auto put = [&](i16* row) {
    for (u32 bin = rank(); bin < BINS; bin += THREADS) row[bin] = counts[bin];
    __syncthreads();
  };
  block_histogram<THREADS>(items, count, counts, BINS);
  put(out);
  block_histogram_add(items, count, counts, BINS);
  block_histogram_add(items, count, counts, BINS);
  __syncthreads();
  put(out + TILE);
}

// Takes a tile of values and a tile of lengths. Writes the total, and then four tiles of values and indices in turn.
KERNEL(decode, u32) {
  __shared__ RunLengthStorage<u32, THREADS, N> storage;
  Rows<u32> rows{out};
  rows.put(block_store_runs(block_load_blocked<N>(in), block_load_blocked<N>(in + TILE, count), storage));
  for (u32 first = 0; first < 4 * TILE; first += TILE) {
    const auto items = block_run_length_decode<N>(first, storage);
    rows.put({items[0].value, items[1].value, items[2].value, items[3].value});
    rows.put({items[0].index, items[1].index, items[2].index, items[3].index});
  }
}

#if BLOCK_SIZE % 32 == 0
// `count` has a bit for each lane that is a head.
KERNEL(segmented, Matrix) {
  Rows<Matrix> rows{out};
  const bool is_head = count >> lane_index() & 1;
  rows.put(warp_segmented_reduce(in[rank()], Times{}, is_head));
  rows.put(warp_segmented_inclusive_scan(in[rank()], Times{}, is_head));
  rows.put(warp_segmented_exclusive_scan(in[rank()], Times{}, in[TILE], is_head));
}
#endif
