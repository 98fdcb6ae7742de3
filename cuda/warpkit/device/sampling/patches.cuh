// Applies a row's history to its logits, ahead of the sampler. A quad (tile.cuh) in which a token has a history gets a
// patch: a copy of its four logits, after the bias and the penalties. A row's patches are in index order.
//
//   1. Each of the row's blocks counts the marked quads, which says where each strip's patches start.
//   2. The blocks share out the records. Each record's thread writes its token's logit, and those beside it that
//      have none.
#pragma once
#include <warpkit/block/scan.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/arguments.cuh>
#include <warpkit/device/sampling/history.cuh>
#include <warpkit/device/sampling/processed_row.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 PATCH_THREADS = 512;

WARPKIT_MIRROR struct PatchArguments {
  SampleArguments rows;  // Its shape is SHAPE_ROWS. It has no tokens or teams.
  HistoryTables histories;
  DraftPaths paths;
  Patches patches;
  u32 blocks_per_row;
};

// What a row remembers. The node of a draft tree has its request's history, and then the drafts on its path.
struct RowHistory {
  HistorySummary summary;
  const TokenRecord* records;
  const u32 *marks, *path;
  u32 depth;

  WARPKIT_FN u32 entries() const { return summary.records + depth; }

  // The records, and then the drafts. A draft that has a record gives NO_TOKEN, as does an entry past the last.
  WARPKIT_FN TokenRecord entry(u32 i) const {
    if (i < summary.records) return records[i];
    const u32 token = i < entries() ? path[i - summary.records] : NO_TOKEN;
    return {token == NO_TOKEN || marks[token / 32] >> token % 32 & 1 ? NO_TOKEN : token, 0, 0};
  }

  // Writes the record's part of its quad's patch.
  template <class T>
  WARPKIT_FN void apply(TokenRecord record, const RawRow<T>& row, f32* patch) const {
    const u32 first = record.token / QUAD * QUAD, own = record.token % QUAD;
    Array<f32, QUAD> logits;
#pragma unroll
    for (u32 i = 0; i < QUAD; i++) logits[i] = first + i < row.length ? row.logit(first + i) : minus_infinity();
    u32 with_history = marks[first / 32] >> first % 32;
#pragma unroll 1
    for (u32 at = 0; at < depth; at++) {
      if (path[at] - first < QUAD) with_history |= 1 << (path[at] - first);
      if (path[at] == record.token) record.uses += USE_IN_OUTPUT;
    }
    patch[own] = summary.process(select(logits, own), record);
#pragma unroll
    for (u32 i = 0; i < QUAD; i++) {
      if (!(with_history >> i & 1)) patch[i] = logits[i];
    }
  }
};

template <class T>
WARPKIT_FN void write_patches(const PatchArguments& a) {
  // A very long row takes several rounds, each for so many strips.
  constexpr u32 EACH = 4, ROUND = EACH * PATCH_THREADS;
  __shared__ alignas(16) u32 bits[ROUND], firsts[ROUND];
  __shared__ BlockStorage<u32, PATCH_THREADS> scan;
  const HistoryTables& histories = a.histories;
  const u32 row = blockIdx.x / a.blocks_per_row, threads = a.blocks_per_row * PATCH_THREADS;
  const u32 thread = blockIdx.x % a.blocks_per_row * PATCH_THREADS + threadIdx.x;
  const RawRow<T> logits = raw_row<T>(a.rows, row);
  const u32 strips = div_ceil(logits.length, STRIP);
  pdl_wait();
  pdl_launch_dependents();

  u32 slot = a.rows.slot_index(row), depth = 0;
  if (slot >= a.rows.slot_count) return;
  if (a.paths.slots) slot = a.paths.slots[row], depth = a.paths.depths[row];
  RowHistory history = {histories.summaries[slot], histories.records_of(slot), histories.marks_of(slot),
                        a.paths.tokens + u64(row) * a.paths.stride, depth};
  history.summary.owed -= depth;

#pragma unroll 1
  for (u32 first_strip = 0, earlier = 0; first_strip < strips; first_strip += ROUND) {
    const u32 mine = first_strip + EACH * threadIdx.x;
    Array<u32, EACH> marks, counts;
#pragma unroll
    for (u32 i = 0; i < EACH; i++) marks[i] = mine + i < strips ? histories.quad_marks_of(slot)[mine + i] : 0;
    if (histories.is_hashed() && history.summary.records >= histories.capacity) return;  // It is full.
    TokenRecord record = history.entry(thread);
#pragma unroll 1
    for (u32 at = 0; at < depth; at++) {
      const u32 token = history.path[at];
#pragma unroll
      for (u32 i = 0; i < EACH; i++) marks[i] |= u32(token / STRIP == mine + i) << token % STRIP / QUAD;
    }

#pragma unroll
    for (u32 i = 0; i < EACH; i++) counts[i] = __popc(marks[i]);
    earlier = block_exclusive_scan(counts, Sum{}, earlier, scan);
    store_aligned(bits + EACH * threadIdx.x, marks), store_aligned(firsts + EACH * threadIdx.x, counts);
    __syncthreads();

    for (u32 strip = thread; strip < min(ROUND, strips - first_strip); strip += threads)
      a.patches.strips[u64(row) * strips + first_strip + strip] = {bits[strip], firsts[strip]};
#pragma unroll 1
    for (u32 i = thread; i < history.entries(); i += threads) {
      const TokenRecord next = history.entry(i + threads);
      if (const u32 strip = record.token / STRIP - first_strip; record.token != NO_TOKEN && strip < ROUND) {
        const u32 patch = StripPatches{bits[strip], firsts[strip]}.place_of(record.token % STRIP / QUAD);
        history.apply(record, logits, a.patches.logits + (u64(row) * a.patches.capacity + patch) * QUAD);
      }
      record = next;
    }
  }
}

}  // namespace warpkit::detail
