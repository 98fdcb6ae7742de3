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
};

// A thread to a result.
template <class T>
WARPKIT_FN void take_sorted(const TakeSortedArguments& arguments) {
  const TopKArguments& a = arguments.top_k;
  const Ranks& ranks = arguments.ranks;
  const u32 each = ranks.count ? ranks.count : a.k;
  const u64 thread = u64(blockIdx.x) * TAKE_SORTED_THREADS + threadIdx.x, segment = thread / each;
  const u32 result = thread - segment * each;
  pdl_wait();
  if (segment >= a.shape.count) return;

  const Span span = a.shape.segment(segment);
  const TopKResults<T> results = {a, segment, span.begin};
  const u64 rank = ranks.count ? ranks.formulas[result].of(span.length) : result;
  if (rank >= span.length) return results.pad(ranks.first + result);
  // Overlapping segments are not sorted, and leave garbage.
  const u64 position = min(load_index(arguments.positions, a.wide, span.begin + rank), span.length - 1);
  results.put(ranks.first + result, a.order.key(static_cast<const T*>(arguments.sorted)[span.begin + rank]), position);
}

}  // namespace warpkit::detail
