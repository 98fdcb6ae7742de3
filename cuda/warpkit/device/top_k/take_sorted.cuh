// Takes a top-k, or the items of some ranks, from sorted segments. Where most of a segment is wanted, nothing is
// quicker.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/arguments.cuh>
#include <warpkit/device/top_k/ranks.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 TAKE_SORTED_THREADS = 256;

WARPKIT_MIRROR struct TakeSortedArguments {
  TopKArguments top_k;
  Ranks ranks;
  const void* sorted;     // The items, laid out as they were, best first in each segment.
  const void* positions;  // Where each came from, as wide as the results' indices.
  u32 threads;            // For each segment: enough to take RESULTS_BATCH each.
};

// A segment's threads take turns at its results.
template <class T>
WARPKIT_FN void take_sorted(const TakeSortedArguments& arguments) {
  const TopKArguments& a = arguments.top_k;
  const Ranks& ranks = arguments.ranks;
  const u32 each = ranks.count ? ranks.count : a.k, threads = arguments.threads;
  const u64 thread = u64(blockIdx.x) * TAKE_SORTED_THREADS + threadIdx.x, segment = thread / threads;
  const u32 first = thread - segment * threads;
  pdl_wait();
  if (segment >= a.shape.count) return;

  const Span span = a.shape.segment(segment);
  Array<T, RESULTS_BATCH> items;
  Array<u32, RESULTS_BATCH> positions;
#pragma unroll
  for (u32 i = 0, result = first; i < RESULTS_BATCH && result < each; i++, result += threads) {
    const u64 rank = ranks.count ? ranks.formulas[result].of(span.length) : result;
    positions[i] = ~0u;
    if (rank >= span.length) continue;
    items[i] = static_cast<const T*>(arguments.sorted)[span.begin + rank];
    positions[i] = load_index(arguments.positions, a.wide, span.begin + rank);
  }

  const TopKResults<T> results = {a, segment, span.begin};
#pragma unroll
  for (u32 i = 0, result = first; i < RESULTS_BATCH && result < each; i++, result += threads) {
    // Overlapping segments are not sorted, and leave garbage for positions.
    if (positions[i] >= span.length) {
      results.pad(ranks.first + result);
    } else {
      results.put_index(ranks.first + result, positions[i]);
      results.values()[ranks.first + result] = items[i];
    }
  }
}

}  // namespace warpkit::detail
