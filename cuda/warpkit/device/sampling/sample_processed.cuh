// The sampler with logits processors (processed_row.cuh) or log-probabilities (log_probs.cuh), in one launch.
//
// A row has a cluster that draws from its processed logits and, for log-probabilities, a second one that reads its raw
// ones. The two are neighbours, so they run at about the same time and the row leaves DRAM once.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/log_probs.cuh>
#include <warpkit/device/sampling/processed_row.cuh>
#include <warpkit/device/sampling/sample.cuh>

namespace warpkit::detail {

// A pointer is null if its option is off.
WARPKIT_MIRROR struct ProcessedSampleArguments {
  SampleArguments plain;  // Its shape is SHAPE_ROWS.
  HistoryTables histories;
  LogProbArguments log_probs;
  const u32* mask;
  u32* finished;  // Counts rows, and starts and ends as zero.
};

// In the first block of a row's cluster, once its token is drawn.
template <class T>
WARPKIT_FN void conclude(const ProcessedSampleArguments& a, u32 row) {
  const SampleArguments& plain = a.plain;
  __syncthreads();
  const u32 token = plain.tokens[row];

  // Hand over the token's raw logit, from a warp that has nothing else to wait for.
  if (a.log_probs.log_probs && threadIdx.x == blockDim.x - 1) {
    const T* logits = static_cast<const T*>(plain.logits) + row * plain.shape.stride;
    meet(a.log_probs, row, {token == NO_TOKEN ? from_bits<f32>(~0u) : f32(logits[token]), 1}, true);
  }

  // Add it to its history. Mapped rows may share one and must all see it as it was, so the last of them adds for all.
  if (!a.histories.places) return;
  if (!plain.slot_of_row) return a.histories.add_to_output(threadIdx.x == 0 && token != NO_TOKEN, row, token);
  if (!is_last_block(a.finished, plain.shape.count)) return;
  for (u32 other = threadIdx.x; other - threadIdx.x < plain.shape.count; other += blockDim.x) {
    const u32 at = min(other, u32(plain.shape.count) - 1), drawn = plain.tokens[at];
    a.histories.add_to_output(at == other && drawn != NO_TOKEN, plain.slot_of_row[at], drawn);
  }
}

template <class T>
WARPKIT_FN void sample_with_options(const ProcessedSampleArguments& a) {
  __shared__ SampleStorage storage;
  __shared__ LogProbStorage log_prob_storage;
  const Cluster cluster = Cluster::launched();
  const Shape& shape = a.plain.shape;
  const u32 has_log_probs = a.log_probs.is_wanted(), row = cluster.index() >> has_log_probs;
  pdl_wait();
  pdl_launch_dependents();

  if ((cluster.index() & has_log_probs) == 0) {
    const auto view = [&](const T* logits, u32 length, u32 slot) {
      return ProcessedRow<T>({logits, length}, a.mask, row, a.histories, slot);
    };
    sample_row<ProcessedRow<T>>(a.plain, row, view, [&](u32 slot) { return a.histories.is_full(slot); }, storage);
    if (cluster.rank == 0) conclude<T>(a, row);
  } else if (shape.longest > 0) {
    const LogitRow<T> raw(static_cast<const T*>(a.plain.logits) + row * shape.stride, shape.longest);
    log_probs_of_row<T>(a.log_probs, row, {raw, cluster, storage.selector}, log_prob_storage);
  } else if (cluster.rank == 0 && threadIdx.x == 0) {
    meet(a.log_probs, row, {0, 1}, false);  // There is no token either, so any sum gives NaN.
  }
}

}  // namespace warpkit::detail
