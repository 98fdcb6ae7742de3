// Top-k of long lines along a middle axis, from group maxima. It reads the lines once, where they lie.
//
// Cut a line into groups of consecutive items. Its best k lie in the k groups with the best maxima, if the earlier of
// two equal ones is the better, since each of those has an item that is ahead of all the other groups' items.
//   1. `find_maxima` writes the maxima of each line as a row.
//   2. A top-k of those rows gives the best groups, in rising order.
//   3. `gather_candidates` writes their items as a row. So ties are still settled by position.
//   4. A top-k of those rows gives the best candidates.
//   5. `put_candidates` writes them as the line's results.
// The rows hold keys, as unsigned integers of the items' width.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/top_k/line.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 LONG_LINES_THREADS = 256;
// The loads that a thread has in flight. A group is a whole number of these.
WARPKIT_MIRROR constexpr u32 LONG_LINES_BATCH = 16;

WARPKIT_MIRROR struct LongLinesArguments {
  LinesArguments lines;
  void* maxima;                // [line][groups]
  const u32* best_groups;      // [line][k]
  void* candidates;            // [line][k][group_items]
  const u32* best_candidates;  // [line][k]
  u32 groups;                  // At least k.
  u32 group_items;             // The last group may have fewer.

  WARPKIT_FN u32 last_position() const { return lines.top_k.shape.longest - 1; }

  // Of candidate number `at`. It may be past the line's end.
  WARPKIT_FN u32 position(u64 line, u32 at) const {
    return best_groups[line * lines.top_k.k + at / group_items] * group_items + at % group_items;
  }
};

// Calls `work(line, i)` with this thread's one of `each` tasks of every line.
template <bool ACROSS_LINES, class Work>
WARPKIT_FN void with_task(const LongLinesArguments& a, u32 each, Work work) {
  const u64 thread = u64(blockIdx.x) * LONG_LINES_THREADS + threadIdx.x, lines = a.lines.top_k.shape.count;
  const u64 line = ACROSS_LINES ? thread % lines : thread / each, task = ACROSS_LINES ? thread / lines : thread % each;
  // The next kernel is not let in early: its blocks would load the card unevenly.
  pdl_wait();
  if (thread < lines * each) work(line, u32(task));
}

template <class T>
WARPKIT_FN void find_maxima(const LongLinesArguments& a) {
  with_task<true>(a, a.groups, [&](u64 number, u32 group) {
    const Line<T> line(a.lines, number);
    Key<T> greatest = 0;
#pragma unroll 1
    for (u32 first = group * a.group_items, end = first + a.group_items; first < end; first += LONG_LINES_BATCH) {
      Array<T, LONG_LINES_BATCH> items;
#pragma unroll
      for (u32 i = 0; i < LONG_LINES_BATCH; i++) items[i] = line[min(first + i, a.last_position())];
#pragma unroll
      for (u32 i = 0; i < LONG_LINES_BATCH; i++) greatest = max(greatest, a.lines.top_k.order.key(items[i]));
    }
    static_cast<T*>(a.maxima)[number * a.groups + group] = greatest;
  });
}

// What is past the end comes last and has the least key, so k items are ahead of it.
template <class T>
WARPKIT_FN void gather_candidates(const LongLinesArguments& a) {
  const u32 each = a.lines.top_k.k * a.group_items;
  with_task<false>(a, each, [&](u64 number, u32 at) {
    const u32 position = a.position(number, at);
    static_cast<T*>(a.candidates)[number * each + at] =
        position <= a.last_position() ? a.lines.top_k.order.key(Line<T>(a.lines, number)[position]) : 0;
  });
}

template <class T>
WARPKIT_FN void put_candidates(const LongLinesArguments& a) {
  with_task<true>(a, a.lines.top_k.k, [&](u64 number, u32 rank) {
    const Line<T> line(a.lines, number);
    const u32 position = a.position(number, a.best_candidates[number * a.lines.top_k.k + rank]);
    line.put(rank, position, line[position]);
  });
}

}  // namespace warpkit::detail
