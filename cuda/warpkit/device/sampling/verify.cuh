// Verifies the draft tokens of speculative decoding, so that a request gets the very tokens that it would without them.
//
// A request's drafts make a tree, whose root is the text so far. Each node has a row of the target model's logits.
//   1. `branch_slots` gives each node a slot of its own: the request's, as it would be after drawing the path there. It
//      also lists that path, which the node sees as more of the request's history.
//   2. The ordinary sampler draws a token at every node, and changes no history.
//   3. `accept_drafts` finds the longest path from the root on which each draft is the token drawn before it, and adds
//      the tokens on it to the request's own slot.
//
//   node     0      1    2    3          0 ─┬─ 1 ── 3      The draws at nodes 0, 1 and 3 are a, c and x:
//   draft    none   a    b    c             └─ 2           two drafts, and one token more.
//   drawn    a      c    y    x
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/sampling/history.cuh>

namespace warpkit::detail {

// With the root. A block has a thread for each.
WARPKIT_MIRROR constexpr u32 MAX_DRAFT_NODES = 256;

WARPKIT_MIRROR struct DraftTrees {
  const u32* tokens;   // Node n has draft n - 1.
  const u32* lengths;  // Or null: every draft counts.
  const i32* parents;  // Each is an earlier draft, or -1. Or null: they make a chain.
  u32 nodes;           // For each request.

  WARPKIT_FN u32 length(u32 request) const { return lengths ? min(lengths[request], nodes - 1) : nodes - 1; }
};

WARPKIT_MIRROR struct VerifyArguments {
  DraftTrees drafts;
  Slot* slots;
  HistoryTables histories;
  const u32* slot_of_request;  // Or null: request i has slot i.
  u32* request_of_slot;        // With that map: of the requests that name a slot, the one that gets it.
  u64 slot_count;

  // For each row of logits.
  Slot* node_slots;
  DraftPaths paths;   // With histories.
  u32* slot_of_node;  // The row's own number, or NO_TOKEN if the walk cannot come there.
  const u32* drawn;
  u32* slot_of_draft;  // Or null. For each draft, that of the node before it.

  u32* tokens;
  u32* rows;
  u32* counts;

  WARPKIT_FN u32 slot_index(u32 request) const { return slot_of_request ? slot_of_request[request] : request; }
};

// One request's tree, in shared memory.
struct DraftTree {
  u32 tokens[MAX_DRAFT_NODES];
  u32 parents[MAX_DRAFT_NODES];

  // Returns the number of nodes, or 0 if the tree is malformed. The whole block calls it.
  WARPKIT_FN u32 load(const DraftTrees& all, u32 request) {
    const u32 node = threadIdx.x, most = all.nodes - 1, nodes = 1 + all.length(request);
    bool is_malformed = false;
    if (node > 0 && node < nodes) {
      const u64 draft = u64(request) * most + node - 1;
      tokens[node] = all.tokens[draft];
      parents[node] = all.parents ? u32(all.parents[draft]) + 1 : node - 1;
      is_malformed = parents[node] >= node;
    }
    return __syncthreads_or(is_malformed) ? 0 : nodes;
  }
};

// Whether a history that is not full would be, with the `depth` tokens of `path`. The whole block calls it.
WARPKIT_FN bool would_fill(const HistoryTables& histories, u32 slot, const u32* path, u32 depth) {
  if (!histories.is_hashed()) return false;
  bool is_new = threadIdx.x < depth && !histories.is_marked(slot, path[threadIdx.x]);
  for (u32 i = 0; is_new && i < threadIdx.x; i++) is_new = path[i] != path[threadIdx.x];
  return histories.summaries[slot].records + __syncthreads_count(is_new) >= histories.capacity;
}

// Step 1, with a block for each row.
WARPKIT_FN void branch_slots(const VerifyArguments& a) {
  __shared__ DraftTree tree;
  __shared__ u32 path[MAX_DRAFT_NODES];
  pdl_wait();
  pdl_launch_dependents();
  const u32 row = blockIdx.x, request = row / a.drafts.nodes, node = row % a.drafts.nodes, slot = a.slot_index(request);
  const auto set_slot = [&](u32 index) {
    if (threadIdx.x > 0) return;
    a.slot_of_node[row] = index;
    if (a.slot_of_draft && node + 1 < a.drafts.nodes) a.slot_of_draft[row - request] = index;
  };
  set_slot(NO_TOKEN);
  if (slot >= a.slot_count) return;
  const u32 nodes = tree.load(a.drafts, request);
  if (threadIdx.x == 0 && node == 0 && a.slot_of_request) a.request_of_slot[slot] = request;
  if (node >= nodes || a.histories.is_full(slot)) return;

  // Every thread climbs to the root, and thread i keeps the i-th token on the way.
  u32 depth = 0;
  for (u32 at = node; at > 0; at = tree.parents[at], depth++) {
    if (depth == threadIdx.x) path[depth] = tree.tokens[at];
  }
  // A draft outside the vocabulary is never drawn, and has no place in a history.
  if (__syncthreads_or(a.histories.marks && threadIdx.x < depth && path[threadIdx.x] >= a.histories.vocabulary)) return;
  if (would_fill(a.histories, slot, path, depth)) return;

  set_slot(row);
  if (threadIdx.x == 0) {
    Slot branched = a.slots[slot];
    branched.position += depth;
    a.node_slots[row] = branched;
    if (a.paths.slots) a.paths.slots[row] = slot, a.paths.depths[row] = depth;
  }
  if (a.paths.slots && threadIdx.x < depth) a.paths.tokens[u64(row) * a.paths.stride + threadIdx.x] = path[threadIdx.x];
}

// For a token that was drawn, so the slot is not full.
WARPKIT_FN bool is_stop_token(const HistoryTables& histories, u32 slot, u32 token) {
  return histories.marks && histories.is_marked(slot, token) &&
         histories.records_of(slot)[histories.place_of(slot, token)].uses & USE_AS_STOP;
}

// Step 3, with a block for each request.
WARPKIT_FN void accept_drafts(const VerifyArguments& a) {
  constexpr u32 NO_NODE = ~0u;
  __shared__ DraftTree tree;
  __shared__ u32 drawn[MAX_DRAFT_NODES], longest;
  __shared__ bool is_guessed[MAX_DRAFT_NODES];
  pdl_wait();
  pdl_launch_dependents();
  const u32 request = blockIdx.x, first_row = request * a.drafts.nodes, node = threadIdx.x,
            slot = a.slot_index(request);
  const bool is_idle = slot >= a.slot_count;
  const bool has_slot = !is_idle && (!a.slot_of_request || a.request_of_slot[slot] == request);
  const u32 nodes = has_slot ? tree.load(a.drafts, request) : 0;

  // A node is guessed if its draft is the token drawn at its parent, unless that is a stop token.
  drawn[node] = node < nodes ? a.drawn[first_row + node] : NO_TOKEN;
  if (node == 0) longest = 0;
  __syncthreads();
  if (node > 0 && node < nodes) {
    const u32 token = drawn[tree.parents[node]];
    is_guessed[node] = token != NO_TOKEN && token == tree.tokens[node] && !is_stop_token(a.histories, slot, token);
  }
  __syncthreads();

  // Siblings may have one draft, so several paths can be all guessed. Of the longest, the earliest last node wins:
  //   | tokens on the path: 24 | its last node, inverted: 8 |
  if (drawn[node] != NO_TOKEN) {
    u32 at = node, tokens = 1;
    for (; at > 0 && is_guessed[at]; at = tree.parents[at]) tokens++;
    if (at == 0) atomicMax(&longest, tokens * MAX_DRAFT_NODES + (MAX_DRAFT_NODES - 1 - node));
  }
  __syncthreads();

  // Thread i climbs to the i-th node of that path.
  const u32 count = longest / MAX_DRAFT_NODES;
  u32 mine = threadIdx.x < count ? MAX_DRAFT_NODES - 1 - longest % MAX_DRAFT_NODES : NO_NODE;
  for (u32 i = threadIdx.x + 1; i < count; i++) mine = tree.parents[mine];
  const u32 token = mine == NO_NODE ? NO_TOKEN : drawn[mine];
  if (threadIdx.x < a.drafts.nodes) {
    a.tokens[first_row + threadIdx.x] = token;
    a.rows[first_row + threadIdx.x] = mine == NO_NODE ? NO_NODE : first_row + mine;
  }
  if (threadIdx.x == 0) a.counts[request] = nodes > 0 || is_idle ? count : NO_TOKEN;
  if (count == 0) return;
  if (threadIdx.x == 0) a.slots[slot].position += count;
  if (a.histories.marks) a.histories.add_to_output(token != NO_TOKEN, slot, token);
}

}  // namespace warpkit::detail
