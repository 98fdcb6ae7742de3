// The sampler with logits processors (processed_row.cuh) or log-probabilities (log_probs.cuh).
//
// A row has a team that draws from its processed logits and, for log-probabilities, a second one that reads its raw
// ones. The two are neighbours, so they run at about the same time and the row leaves DRAM once.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/history.cuh>
#include <warpkit/device/sampling/log_probs.cuh>
#include <warpkit/device/sampling/processed_row.cuh>
#include <warpkit/device/sampling/sample.cuh>

namespace warpkit::detail {

// A pointer is null if its option is off.
WARPKIT_MIRROR struct ProcessedSampleArguments {
  SampleArguments plain;  // Its shape is SHAPE_ROWS.
  Processors processors;
  HistoryTables histories;  // Those of the slots, unless they are the nodes of draft trees.
  LogProbArguments log_probs;
  Cut* cuts;                 // TASK_FIND_CUT writes them.
  f32* processed_log_probs;  // Of the drawn tokens, from those cuts.
  u32* finished;             // Counts rows, and starts and ends as zero.
  u32 task;
};

// Adds a row's token, which thread 0 has, to its history. Mapped rows may share one and must all see it as it was, so
// the last of them adds for all.
WARPKIT_FN void extend_history(const ProcessedSampleArguments& a, u32 row, u32 token) {
  const SampleArguments& plain = a.plain;
  if (!plain.slot_of_row) return a.histories.add_to_output(threadIdx.x == 0 && token != NO_TOKEN, row, token);
  if (is_last_block(a.finished, plain.shape.count)) add_tokens(plain, a.histories, 0, plain.shape.count);
}

template <class T>
WARPKIT_FN void sample_with_options(const ProcessedSampleArguments& a) {
  __shared__ SampleStorage storage;
  const Teams& teams = a.plain.teams;
  const HistoryTables& histories = a.histories;
  const u32 has_log_probs = a.log_probs.is_wanted(), row = teams.index() >> has_log_probs;
  const RawRow<T> raw = begin_row<T>(a.plain, row, storage);
  if (teams.index() & has_log_probs) {
    if (raw.length > 0) return log_probs_of_row(a.log_probs, row, raw, teams, storage);
    if (threadIdx.x == 0) meet(a.log_probs, row, {0, 1}, false);  // There is no token either, so any sum gives NaN.
    return;
  }

  // The barrier has the whole block see the history before its team can go on to add to it.
  const u32 slot = a.plain.slot_index(row);
  const bool is_idle =
      slot >= a.plain.slot_count || (histories.is_hashed() && __syncthreads_or(histories.is_full(slot)));
  const ProcessedRow<T> logits(raw, a.processors, row);
  const Outcome outcome =
      is_idle ? idle_outcome(teams) : sample_row(logits, a.plain.slots + slot, teams, a.task, storage);
  if (!outcome.concludes) return;
  if (a.task == TASK_FIND_CUT) {
    if (threadIdx.x == 0) a.cuts[row] = outcome.cut;
    return;
  }

  if (const u32 token = outcome.token; threadIdx.x == 0) {
    const f32 nan = from_bits<f32>(~0u);
    a.plain.tokens[row] = token;
    if (a.processed_log_probs)
      a.processed_log_probs[row] = token == NO_TOKEN ? nan : a.cuts[row].log_probability(logits.logit(token));
    if (a.log_probs.log_probs) meet(a.log_probs, row, {token == NO_TOKEN ? nan : raw.logit(token), 1}, true);
  }
  if (histories.marks) extend_history(a, row, outcome.token);
}

}  // namespace warpkit::detail
