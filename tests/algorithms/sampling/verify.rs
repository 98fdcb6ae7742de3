//! Speculative decoding, against the reference's tokens one step at a time.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rand::Rng;
use rand::rngs::StdRng;
use warpkit::sampling::{Drafts, Verified};
use warpkit::{Error, Gpu, History, Index, Sampling, bf16, reference, rows, segments};

use super::processors::assert_close;
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Pattern, rng};

#[path = "../../../examples/speculative.rs"]
mod speculative;

const NONE: u32 = u32::NONE;
/// So few that tokens often repeat or stop, and penalties decide many draws.
const VOCABULARY: usize = 8;

/// A model and a grammar: the logits and the mask that follow some output.
fn model(output: &[u32]) -> (Vec<bf16>, i32) {
    let mut hasher = DefaultHasher::new();
    output.hash(&mut hasher);
    (Pattern::Bell.items(VOCABULARY, hasher.finish()), hasher.finish() as i32 | (hasher.finish() >> 32) as i32 | 1)
}

struct Request {
    sampling: Sampling,
    history: History<'static>,
    capacity: usize,
    output: Vec<u32>,
}

impl Request {
    /// The token that follows `path`, without speculation.
    fn next(&self, path: &[u32]) -> Option<u32> {
        let output = [&self.output, path].concat();
        let distinct = HashSet::<_>::from_iter(output.iter().chain(self.history.prompt).chain(self.history.stop)).len();
        if (self.capacity < VOCABULARY && distinct >= self.capacity)
            || path.iter().any(|&token| token as usize >= VOCABULARY)
        {
            return None;
        }
        let (logits, mask) = model(&output);
        let logits =
            reference::adjust_logits(&logits, &self.sampling, &self.history.output(&output), Some(&[mask])).unwrap();
        reference::sample(&logits, &self.sampling.position(output.len() as u64)).unwrap().map(|token| token as u32)
    }

    /// Each draft's parent, and each node's path from the root. Most drafts are right, and a few are no token at all.
    fn draft(&self, rng: &mut StdRng, drafts: usize, is_tree: bool) -> (Vec<i32>, Vec<Vec<u32>>) {
        let (mut parents, mut paths) = (Vec::new(), vec![Vec::new()]);
        for node in 0..drafts {
            let parent = if is_tree { rng.random_range(node.saturating_sub(2)..=node) } else { node };
            let right = self.next(&paths[parent]).filter(|_| rng.random_ratio(5, 6));
            paths.push([&paths[parent][..], &[right.unwrap_or(rng.random_range(0..VOCABULARY as u32 + 3))]].concat());
            parents.push(parent as i32 - 1);
        }
        (parents, paths)
    }

    /// The nodes that give tokens, and those tokens.
    fn accept(&mut self, parents: &[i32], paths: &[Vec<u32>]) -> Vec<(usize, u32)> {
        // For each node, the walk that ends there, if every draft on it is the token drawn before it.
        let mut walks: Vec<Option<Vec<(usize, u32)>>> = Vec::new();
        for node in 0..=parents.len() {
            let is_guessed = |walk: &Vec<(usize, u32)>| {
                walk.last()
                    .is_some_and(|(_, token)| paths[node].last() == Some(token) && !self.history.stop.contains(token))
            };
            let before = if node == 0 {
                Some(Vec::new())
            } else {
                walks[(parents[node - 1] + 1) as usize].clone().filter(is_guessed)
            };
            walks.push(before.zip(self.next(&paths[node])).map(|(walk, token)| [walk, vec![(node, token)]].concat()));
        }
        let accepted = walks.into_iter().flatten().rev().max_by_key(Vec::len).unwrap_or_default();
        self.output.extend(accepted.iter().map(|&(_, token)| token));
        accepted
    }
}

/// Three requests and an idle one, which change places at each step. A capacity of 0 means no histories.
fn check(gpu: &Gpu, drafts: usize, is_tree: bool, capacity: usize, steps: usize) {
    let mut samplings =
        [Sampling::greedy(), Sampling::seeded(1).top_k(3), Sampling::new(2).temperature(2.0).top_p(0.9)];
    let (mut history, mut slots) = (History::default(), gpu.slots(&samplings).unwrap());
    if capacity > 0 {
        samplings =
            samplings.map(|sampling| sampling.repetition_penalty(1.2).frequency_penalty(1.5).presence_penalty(-2.0));
        history = History::of_prompt(&[1, 3]).stop(&[3, 4]).min_tokens(drafts / 2);
        slots = gpu.slots_with_bounded_history(&samplings, VOCABULARY, capacity).unwrap();
        (0..3).for_each(|slot| gpu.set_history(&mut slots, slot, &history).unwrap());
    }
    let capacity = if capacity > 0 { capacity } else { VOCABULARY };
    let mut requests = samplings.map(|sampling| Request { sampling, history, capacity, output: Vec::new() });
    let (mut rng, nodes) = (rng(drafts as u64), drafts + 1);

    for step in 0..steps {
        let map = Vec::from_iter((0..4).map(|at| [0, 1, NONE, 2][(at + step) % 4]));
        let (mut logits, mut masks, mut tokens, mut all_parents, mut lengths) =
            (vec![], vec![], vec![], vec![], vec![]);
        let (mut due_tokens, mut due_rows, mut due_counts) = (vec![NONE; 4 * nodes], vec![NONE; 4 * nodes], vec![0; 4]);
        for (at, &slot) in map.iter().enumerate() {
            let request = &mut requests[(slot as usize).min(2)];
            let (parents, paths) = request.draft(&mut rng, drafts, is_tree);
            for (row, mask) in paths.iter().map(|path| model(&[&request.output[..], path].concat())) {
                logits.extend(row);
                masks.push(mask);
            }
            tokens.extend(paths.iter().filter_map(|path| path.last()));
            all_parents.extend(&parents);
            lengths.push(rng.random_range(0..=2 * drafts as u32));
            if slot != NONE {
                let accepted = request.accept(&parents[..drafts.min(lengths[at] as usize)], &paths);
                due_counts[at] = accepted.len() as u32;
                for (place, (node, token)) in (at * nodes..).zip(accepted) {
                    (due_rows[place], due_tokens[place]) = ((at * nodes + node) as u32, token);
                }
            }
        }

        let [map, tokens, lengths] = [map, tokens, lengths].map(|numbers| gpu.upload(&numbers).unwrap());
        let (logits, masks, parents) =
            (gpu.upload(&logits).unwrap(), gpu.upload(&masks).unwrap(), gpu.upload(&all_parents).unwrap());
        let chains = Drafts::new(&tokens, drafts).lengths(&lengths);
        let (batch, all) = (slots.mapped(&map).mask(&masks), if is_tree { chains.parents(&parents) } else { chains });
        let verified = gpu.verify(rows(&logits, VOCABULARY), batch, all).unwrap();
        assert_eq!(download(gpu, &verified), [due_tokens, due_rows, due_counts], "step {step}, capacity {capacity}");
    }
}

fn download(gpu: &Gpu, Verified { tokens, rows, counts, .. }: &Verified) -> [Vec<u32>; 3] {
    [tokens, rows, counts].map(|numbers| gpu.download(numbers).unwrap())
}

kernel_tests! {
    fn smoke_a_tree_with_penalties() {
        check(&gpu(), 4, true, VOCABULARY, 2);
    }

    fn chains_and_trees_give_the_tokens_of_single_steps() {
        let gpu = gpu();
        for capacity in [0, 5, 7, VOCABULARY] {
            for drafts in [2, 5, 6, 11] {
                check(&gpu, drafts, false, capacity, 5);
                check(&gpu, drafts + 1, true, capacity, 5);
            }
        }
        check(&gpu, 0, false, VOCABULARY, 2);
    }

    fn the_longest_chain_can_be_accepted_whole() {
        let (gpu, request) = (gpu(), Sampling::greedy().frequency_penalty(1.0));
        let (logits, mut slots) = (gpu.zeros::<f32>(256 * 3).unwrap(), gpu.slots_with_history(&[request], 3).unwrap());
        let reply = Vec::from_iter((0..256).map(|at| at % 3));
        let verified = gpu.verify(rows(&logits, 3), &mut slots, Drafts::new(&gpu.upload(&reply[..255]).unwrap(), 255)).unwrap();
        assert_eq!(download(&gpu, &verified), [reply, Vec::from_iter(0..256), vec![256]]);
        assert_eq!(gpu.download(&gpu.sample(&logits.slice(..3).unwrap(), &mut slots).unwrap()).unwrap(), [1]);
    }

    fn of_siblings_with_one_draft_the_one_that_leads_furthest_is_followed() {
        let gpu = gpu();
        let (logits, mut slots) = (gpu.zeros::<f32>(4 * 2).unwrap(), gpu.slots(&[Sampling::greedy()]).unwrap());
        let (tokens, parents) = (gpu.zeros(3).unwrap(), gpu.upload(&[-1, -1, 1]).unwrap());
        let verified = gpu.verify(rows(&logits, 2), &mut slots, Drafts::new(&tokens, 3).parents(&parents)).unwrap();
        assert_eq!(download(&gpu, &verified), [vec![0, 0, 0, NONE], vec![0, 2, 3, NONE], vec![3]]);
    }

    fn a_malformed_tree_flags_its_request_and_changes_nothing() {
        let (gpu, request) = (gpu(), Sampling::greedy().presence_penalty(1.0));
        let (logits, tokens) = (gpu.zeros::<f32>(6 * 5).unwrap(), gpu.upload(&[0, 1, 0, 1]).unwrap());
        for bad in [[0, 0], [-1, 1], [1, -1], [-2, 0], [-1, i32::MAX], [i32::MIN, 0]] {
            let (mut slots, parents) = (gpu.slots_with_history(&[request; 2], 5).unwrap(), gpu.upload(&[bad, [-1, 0]].concat()).unwrap());
            let verified = gpu.verify(rows(&logits, 5), &mut slots, Drafts::new(&tokens, 2).parents(&parents)).unwrap();
            assert_eq!(download(&gpu, &verified), [&[NONE, NONE, NONE, 0, 1, 2][..], &[NONE, NONE, NONE, 3, 4, 5], &[NONE, 3]]);
            let next = gpu.sample(rows(&logits.slice(..10).unwrap(), 5), &mut slots).unwrap();
            assert_eq!(gpu.download(&next).unwrap(), [0, 3], "{bad:?}");
        }
    }

    fn only_one_of_the_requests_that_share_a_slot_gets_it() {
        let (gpu, request) = (gpu(), Sampling::greedy().presence_penalty(1.0));
        let (logits, zeros) = (gpu.zeros::<f32>(6 * 5).unwrap(), gpu.zeros(3).unwrap());
        let mut slots = gpu.slots_with_history(&[request], 5).unwrap();
        let verified = gpu.verify(rows(&logits, 5), slots.mapped(&zeros), Drafts::new(&zeros, 1)).unwrap();
        let mut counts = gpu.download(&verified.counts).unwrap();
        counts.sort_unstable();
        assert_eq!(counts, [2, NONE, NONE]);
    }

    fn log_probabilities_go_by_row() {
        let (gpu, logits) = (gpu(), [0f32, 2.0, 99.0, 3.0, 0.0, 99.0]);
        let (mut slots, mut log_probs) = (gpu.slots(&[Sampling::greedy()]).unwrap(), gpu.zeros(2).unwrap());
        let batch = slots.in_order().vocabulary(2).log_probs(&mut log_probs);
        let verified = gpu.verify(rows(&gpu.upload(&logits).unwrap(), 3), batch, Drafts::new(&gpu.upload(&[1]).unwrap(), 1)).unwrap();
        let chosen = gpu.download(&gpu.gather(&log_probs, &verified.rows, f32::NAN).unwrap()).unwrap();
        assert_close(chosen[0], reference::log_softmax(&logits[..2])[1]);
        assert_close(chosen[1], reference::log_softmax(&logits[3..5])[0]);
    }

    fn a_speculative_loop_is_one_graph() {
        speculative::serve(&gpu()).unwrap();
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (logits, two, one) = (gpu.zeros::<f32>(12).unwrap(), gpu.zeros::<u32>(2).unwrap(), gpu.zeros::<i32>(1).unwrap());
        let mut slots = gpu.slots(&[Sampling::greedy(); 2]).unwrap();
        let mut verify = |columns, drafts| gpu.verify(rows(&logits, columns), &mut slots, drafts);
        assert_refused(verify(3, Drafts::new(&two, 2)), "the rows of logits");
        assert_refused(verify(2, Drafts::new(&two, 2)), "the drafts");
        assert_refused(verify(4, Drafts::new(&two, 2).lengths(&two)), "the drafts' lengths");
        assert_refused(verify(4, Drafts::new(&two, 2).parents(&one)), "the drafts' parents");
        assert!(matches!(verify(4, Drafts::new(&two, usize::MAX)), Err(Error::TooLarge { .. })));
        assert_refused(gpu.verify(segments(&logits, &two), &mut slots, Drafts::new(&gpu.zeros(0).unwrap(), 0)), "the logits to verify by");
    }
}
