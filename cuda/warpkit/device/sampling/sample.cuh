// Draws a token from each row of logits in one launch, by inverse transform sampling in integers (draw.cuh).
//
//   1. A team of blocks (team.cuh) reads the row once, and publishes a summary of its chunks (chunked_row.cuh).
//   2. Its leader takes the slot's position. The blocks that go on collect the summary, which gives the best logit.
//   3. They finish (finish.cuh):
//
//   the request                   who goes on      with
//   greedy, or a small top-k      the leader       best_tokens.cuh, and then rank_order.cuh
//   index order, without top-p    the leader       index_order.cuh
//   index order, with top-p       the whole team   index_order.cuh
//   any other                     the whole team   row_cdf.cuh, and then rank_order.cuh
#pragma once
#include <warpkit/detail/deferred_load.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/arguments.cuh>
#include <warpkit/device/sampling/finish.cuh>

namespace warpkit::detail {

// What a launch is for. In a single pass, a slot that needs more gives no token and does not advance. No slot advances
// when only the cuts are wanted.
WARPKIT_MIRROR constexpr u32 TASK_DRAW = 0;
WARPKIT_MIRROR constexpr u32 TASK_DRAW_IN_SINGLE_PASS = 1;
WARPKIT_MIRROR constexpr u32 TASK_FIND_CUT = 2;

// A team's published words start with the halves of its row's RandomStream, each as  | half: 32 | not 0: 32 |
WARPKIT_MIRROR constexpr u32 RANDOM_WORDS = 2;

WARPKIT_FN void publish_random(u64* words, RandomStream random) {
  publish(words, random.first << 32 | 1), publish(words + 1, random.first | 1);
}

WARPKIT_FN RandomStream await_random(u64* words) {
  return {await<1>(words, 0, 1)[0] >> 32 | await<1>(words, 1, 2)[0] >> 32 << 32};
}

// Rows may share a slot, so each takes its position by an atomic. The last lane of a warp calls it.
WARPKIT_FN u64 take_position(Slot* slot) {
  // If the assembler knew that the lanes agree on the address, it would merge their atomics, and wait here to do so.
  return atomicAdd(&slot->position + (WARP_SIZE - 1 - lane_index()), 1);
}

WARPKIT_FN Outcome idle_outcome(const Teams& teams) { return {teams.mine().rank == 0}; }

// Every block of the row's team calls it, after `begin_row`.
template <class Row>
WARPKIT_FN Outcome sample_row(const Row& logits, Slot* request, const Teams& teams, u32 task, SampleStorage& storage) {
  Team team = teams.mine();
  u64 *const published = teams.my_published(), *const summary = published + RANDOM_WORDS;
  const bool is_last_thread = threadIdx.x >= blockDim.x - 1, finds_cut = task == TASK_FIND_CUT;
  const auto is_refused = [&](const Slot& slot) { return task == TASK_DRAW_IN_SINGLE_PASS && !slot.is_single_pass(); };
  if (logits.length == 0) {
    if (team.rank == 0 && is_last_thread && !finds_cut && !is_refused(*request)) take_position(request);
    return idle_outcome(teams);
  }

  // Read the row, while the slot and the ticket arrive.
  const DeferredLoad<Slot> pending(request);
  const u32 ticket = team.size > 1 && is_last_thread ? team.take_ticket() : 0;
  ChunkedRow<Row> row(logits, storage);
  Slot slot = {};
  const auto is_by_index = [&] { return slot.top_k == BY_INDEX && (!finds_cut || slot.is_single_pass()); };
  row.summarize(
      team, summary, [&] { return slot = pending.get(), is_by_index(); },
      [&](const LogitTile& tile, f32 best) { return sum_of(weigh_tile(tile, best, slot.scale)); },
      [&](const LogitTile& tile, f32 best, u64 weight) { return draw_early(tile, best, weight, slot); });
  slot = pending.get();  // Again, so that the pass need not hold it all.

  // The leader's last thread takes the position for the whole team.
  const bool has_position = is_last_thread && ticket == team.size - 1;
  const u64 position = has_position && !finds_cut && !is_refused(slot) ? take_position(request) : 0;

  // Choose the method. Past about 6 in 7 of the groups, their maxima make too loose a bound for the best k.
  const u32 k = min(slot.top_k - 1, logits.length - 1) + 1;
  const bool sorts_best = k <= max(SINGLE_PASS_TOP_K, min(row.groups() * 6 / 7, MAX_BEST_TOKENS));
  const bool stays_together =
      task != TASK_DRAW_IN_SINGLE_PASS && team.size > 1 && (is_by_index() ? slot.top_p < 1 : !sorts_best);
  if (!__syncthreads_or(has_position) && !stays_together) return {false};

  // Collect the summary and the random numbers.
  if (has_position && stays_together) publish_random(published, RandomStream::at(slot.seed, position));
  row.collect(team, summary, is_by_index());
  if (is_last_thread) {
    storage.slot = slot, storage.slot.position = position;
    storage.random = has_position ? RandomStream::at(slot.seed, position) : await_random(published);
  }
  row.find_best();
  if (!stays_together) team.go_on_alone();

  // Finish, unless the row has a NaN or nothing but -inf.
  Outcome outcome = {true};
  if (row.best() > minus_infinity() && !is_refused(slot)) {
    if (is_by_index() && slot.is_single_pass()) {
      outcome = finish_in_one_attempt(row, finds_cut);
    } else if (task == TASK_DRAW_IN_SINGLE_PASS || (sorts_best && !is_by_index())) {
      outcome = finish_among_best(row, k, finds_cut);
    } else {
      outcome = finish_in_passes(logits, row.best_key, team, k, finds_cut, storage);
    }
  }

  // The last block leaves the team's memory as it was.
  if (stays_together && !team.is_last_to_leave()) return {false};
  if (teams.size > 1) row.clear(summary);
  if (stays_together && threadIdx.x < RANDOM_WORDS) published[threadIdx.x] = 0;
  return outcome;
}

// Readies the block, and waits for the kernel ahead. If the lengths are known, the first loads get a head start.
template <class T>
WARPKIT_FN RawRow<T> begin_row(const SampleArguments& a, u32 row, SampleStorage& storage) {
  storage.reset();
  if (a.shape.kind != SHAPE_ROWS) pdl_wait();
  const RawRow<T> logits = raw_row<T>(a, row);
  logits.prefetch((warp_index() * a.teams.size + a.teams.mine().rank) * TILE + lane_index() * LANE_TOKENS);
  pdl_wait();
  pdl_launch_dependents();
  return logits;
}

template <class T, u32 TASK>
WARPKIT_FN void sample(const SampleArguments& a) {
  __shared__ SampleStorage storage;
  const u32 row = a.teams.index();
  const RawRow<T> logits = begin_row<T>(a, row, storage);
  const u32 slot = a.slot_index(row);
  const Outcome outcome =
      slot < a.slot_count ? sample_row(logits, a.slots + slot, a.teams, TASK, storage) : idle_outcome(a.teams);
  if (outcome.concludes && threadIdx.x == 0) a.tokens[row] = outcome.token;
}

}  // namespace warpkit::detail
