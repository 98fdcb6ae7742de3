// The launches on either side of the sampler's: bias, penalties and the mask before it, and histories and
// log-probabilities after it.
#pragma once
#include <warpkit/device/history.cuh>
#include <warpkit/device/softmax.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ADJUST_THREADS = 256;
WARPKIT_MIRROR constexpr u32 ADJUST_TILE = 4096;
// Tokens that a thread moves at once. The rows of adjusted logits are padded to a multiple of it.
WARPKIT_MIRROR constexpr u32 ADJUST_RUN = 4;

// A pointer is null if its option is off.
WARPKIT_MIRROR struct AdjustArguments {
  HistoryTables histories;
  const void* logits;
  const u32* slot_of_row;
  const u32* mask;
  const u32* tokens;
  const u32* top_tokens;
  f32* adjusted;
  ExpSum* tile_sums;  // Of the raw logits.
  f32* log_probs;
  f32* top_log_probs;
  u64 slot_count;
  u64 stride;
  u64 adjusted_stride;
  u32 columns;
  u32 tiles;  // In a row.
  u32 top_count;

  WARPKIT_FN u32 slot(u64 row) const { return slot_of_row ? slot_of_row[row] : u32(row); }
};

// The run of logits from `first`, with -inf past the row's end.
template <class T>
WARPKIT_FN Array<T, ADJUST_RUN> load_run(const T* logits, u32 first, u32 columns) {
  if (first + ADJUST_RUN <= columns) return load_items<ADJUST_RUN>(logits + first);
  Array<T, ADJUST_RUN> run;
#pragma unroll
  for (u32 i = 0; i < ADJUST_RUN; i++)
    run[i] = first + i < columns ? logits[first + i] : T(-__int_as_float(0x7f800000));
  return run;
}

// A block to a tile of a row.
template <class T>
WARPKIT_FN void adjust(const AdjustArguments& a) {
  constexpr u32 RUNS = ADJUST_TILE / ADJUST_THREADS / ADJUST_RUN;
  __shared__ BlockStorage<ExpSum, ADJUST_THREADS> storage;
  await_previous_kernel();
  admit_next_kernel();
  const u64 row = blockIdx.x / a.tiles;
  const u32 slot = a.slot(row), tile = blockIdx.x % a.tiles;
  const bool writes = a.adjusted && slot < a.slot_count;
  const auto first_of = [&](u32 run) { return tile * ADJUST_TILE + (run * ADJUST_THREADS + threadIdx.x) * ADJUST_RUN; };

  // Start every load before the first is needed.
  Array<Array<T, ADJUST_RUN>, RUNS> raw;
  Array<u32, RUNS> allowed, marked;
#pragma unroll
  for (u32 run = 0; run < RUNS; run++) {
    const u32 first = first_of(run);
    const bool needed = writes && first < a.columns;
    raw[run] = load_run(static_cast<const T*>(a.logits) + row * a.stride, first, a.columns);
    allowed[run] = needed && a.mask ? a.mask[row * div_ceil(a.columns, 32u) + first / 32] : ~0u;
    marked[run] = needed && a.histories.marks ? a.histories.marks_around(slot, first) : 0;
  }

  // Write the adjusted logits.
#pragma unroll
  for (u32 run = 0; run < RUNS; run++) {
    const u32 first = first_of(run);
    if (!writes || first >= a.columns) break;
    Array<f32, ADJUST_RUN> logits;
#pragma unroll
    for (u32 i = 0; i < ADJUST_RUN; i++) {
      const u32 bit = 1u << (first % 32 + i);
      logits[i] = f32(raw[run][i]);
      if (marked[run] & bit)
        logits[i] = a.histories.penalties[slot].apply(logits[i], a.histories.record(slot, first + i));
      if (!(allowed[run] & bit)) logits[i] = -__int_as_float(0x7f800000);
    }
    store_aligned(a.adjusted + row * a.adjusted_stride + first, logits);
  }

  // Sum the raw ones' exponentials.
  if (!a.tile_sums) return;
  const FoldArguments unused = {};
  const SumOfExps<T> fold{unused};
  ExpSum sum = fold.absorb(fold.identity(), bit_cast<Array<T, RUNS * ADJUST_RUN>>(raw), 0);
  sum = fold.across_lanes(sum, WARP_SIZE);
  if (lane_index() == 0) storage[warp_index()] = sum;
  __syncthreads();
  if (threadIdx.x == 0) a.tile_sums[blockIdx.x] = combine_warps(storage, fold, ADJUST_THREADS / WARP_SIZE);
}

// A warp to a row, once its token is drawn.
template <class T>
WARPKIT_FN void conclude(const AdjustArguments& a) {
  await_previous_kernel();
  admit_next_kernel();
  const u64 row = blockIdx.x;
  const u32 token = a.tokens[row];
  const bool has_token = token < a.columns;

  // Add the token to its history, which other rows may share.
  if (threadIdx.x == 0 && has_token && a.histories.marks) {
    atomicAdd(&a.histories.record(a.slot(row), token).uses, USE_IN_OUTPUT);
    a.histories.mark(a.slot(row), token);
  }

  // Finish the row's sum, and write the log-probabilities.
  if (!a.tile_sums) return;
  const FoldArguments unused = {};
  const SumOfExps<T> fold{unused};
  ExpSum sum = fold.identity();
  for (u32 tile = threadIdx.x; tile < a.tiles; tile += WARP_SIZE) sum = fold(sum, a.tile_sums[row * a.tiles + tile]);
  sum = fold.across_lanes(sum, WARP_SIZE);
  const f32 nan = from_bits<f32>(~0u), log_scaled = sum.scaled <= fold.LARGEST ? logf(sum.scaled) : nan;
  const auto log_prob = [&](u32 of) {
    return f32(static_cast<const T*>(a.logits)[row * a.stride + of]) - sum.peak - log_scaled;
  };
  if (threadIdx.x == 0 && a.log_probs) a.log_probs[row] = has_token ? log_prob(token) : nan;
  for (u64 at = row * a.top_count + threadIdx.x; at < (row + 1) * a.top_count; at += WARP_SIZE)
    a.top_log_probs[at] = log_prob(a.top_tokens[at]);
}

}  // namespace warpkit::detail
