//! Sampling from a split vocabulary, against the reference on the whole rows.

use rand::Rng;
use warpkit::ranks::{Group, SampleOptions};
use warpkit::{Error, Float, History, Index, Sampling, bf16, f16, reference};

use super::{SPLITS, Shard, on_each_rank};
use crate::algorithms::sampling::processors::assert_close;
use crate::algorithms::sampling::sample::requests;
use crate::support::inputs::{Item, Pattern, random_size, rng};
use crate::support::on_simulator;

const NONE: u32 = u32::NONE;

fn allowing(requests: &[Sampling]) -> SampleOptions {
    requests.iter().fold(SampleOptions::default(), SampleOptions::allow)
}

fn expected<T: Float>(row: &[T], request: &Sampling) -> u32 {
    reference::sample(row, request).unwrap().map_or(NONE, |token| token as u32)
}

/// Each request draws twice from the same row. Returns the collectives of a step, and the most bytes that a rank sends.
#[track_caller]
fn check<T: Item + Float>(split: &[usize], row: &[T], requests: &[Sampling]) -> (u64, u64) {
    let due = [0, 1].map(|step| Vec::from_iter(requests.iter().map(|it| expected(row, &it.position(step)))));
    let costs = on_each_rank(split.len(), |group| {
        let (gpu, shard) = (group.gpu(), Shard::new(group, split, &row.repeat(requests.len()), T::from_f64(f64::NAN)));
        let plan = group.plan_sample::<T>(requests.len(), shard.columns.len(), allowing(requests)).unwrap();
        let (mut slots, mut tokens) = (gpu.slots(requests).unwrap(), gpu.zeros(requests.len()).unwrap());
        let before = group.traffic();
        let drawn = [0, 1].map(|_| {
            plan.run(shard.rows(), &mut slots, &mut tokens).unwrap();
            gpu.download(&tokens).unwrap()
        });
        assert_eq!(drawn, due, "rank {} of {split:?}", group.rank());
        let after = group.traffic();
        ((after.collectives - before.collectives) / 2, (after.bytes_sent - before.bytes_sent) / 2)
    });
    costs.into_iter().max().unwrap()
}

/// Three requests that change rows at each step, an idle row, and every option.
fn check_options<T: Item + Float>(group: &Group, split: &[usize], pattern: Pattern) {
    let (gpu, vocabulary, mut rng) = (group.gpu(), split.iter().sum::<usize>(), rng(1));
    let (row, words, count) = (pattern.items::<T>(vocabulary, 3), vocabulary.div_ceil(32), 5);
    let (best, log_softmax) = (reference::top_k(&row, count), reference::log_softmax(&row));
    let requests = [
        Sampling::new(0).repetition_penalty(1.1).frequency_penalty(-0.4),
        Sampling::seeded(1).top_k(5).presence_penalty(1.5),
        Sampling::new(2).temperature(0.5).top_p(0.8).repetition_penalty(0.9),
    ];
    let (prompt, bias) = ([best[0] as u32, best[2] as u32], [(vocabulary as u32 - 1, 4.0), (0, f32::NEG_INFINITY)]);
    let (history, mut outputs) = (History::of_prompt(&prompt).bias(&bias), [vec![], vec![], vec![]]);
    let mut slots = gpu.slots_with_bounded_history(&requests, vocabulary, 16).unwrap();
    (0..3).for_each(|slot| gpu.set_history(&mut slots, slot, &history).unwrap());

    let shard = Shard::new(group, split, &row.repeat(4), T::from_f64(f64::NAN));
    let plan =
        group.plan_sample::<T>(4, shard.columns.len(), allowing(&requests).processors().log_probs(count)).unwrap();
    let [mut raw, mut processed, mut top] = [4, 4, 4 * count].map(|len| gpu.zeros::<f32>(len).unwrap());
    let [mut tokens, mut top_tokens] = [4, 4 * count].map(|len| gpu.zeros::<u32>(len).unwrap());
    for step in 0..3 {
        let map = Vec::from_iter((0..4).map(|row| [0, 1, NONE, 2][(row + step) % 4]));
        let mask = Vec::from_iter((0..4 * words).map(|_| rng.random::<i32>() | rng.random::<i32>()));
        let (device_map, device_mask) = (gpu.upload(&map).unwrap(), gpu.upload(&mask).unwrap());
        let batch =
            slots.mapped(&device_map).mask(&device_mask).log_probs(&mut raw).processed_log_probs(&mut processed);
        plan.run(shard.rows(), batch.top_log_probs(count, &mut top, &mut top_tokens), &mut tokens).unwrap();

        let [raw, processed, top] = [&raw, &processed, &top].map(|buffer| gpu.download(buffer).unwrap());
        for (at, (slot, token)) in map.into_iter().zip(gpu.download(&tokens).unwrap()).enumerate() {
            let Some(request) = requests.get(slot as usize).map(|request| request.position(step as u64)) else {
                assert!(token == NONE && raw[at].is_nan() && processed[at].is_nan());
                continue;
            };
            let (output, mask) = (&mut outputs[slot as usize], Some(&mask[at * words..][..words]));
            let adjusted = reference::adjust_logits(&row, &request, &history.output(output), mask).unwrap();
            assert_eq!(token, expected(&adjusted, &request), "slot {slot}, step {step}");
            let kept = reference::probabilities(&adjusted, &request).unwrap();
            assert_close(processed[at], kept.iter().find(|kept| kept.0 == token as usize).unwrap().1.ln());
            assert_close(raw[at], log_softmax[token as usize]);
            output.push(token);
        }
        for ((token, log_prob), &due) in
            gpu.download(&top_tokens).unwrap().into_iter().zip(top).zip(best.iter().cycle())
        {
            assert_eq!(token as usize, due);
            assert_close(log_prob, log_softmax[due]);
        }
    }
}

kernel_tests! {
    fn smoke_each_method_and_type() {
        let [greedy, _, top_k, .., temperature, _, top_p, _, _] = requests(1);
        check::<f32>(&[700, 0, 900], &Pattern::Bell.items(1_600, 1), &[top_k, temperature, top_p]);
        check::<bf16>(&[1_024, 100], &Pattern::Bell.items(1_124, 2), &[greedy, temperature]);
        check::<f16>(&[5, 600], &Pattern::Bell.items(605, 3), &[top_k, temperature]);
    }

    fn every_request_on_every_pattern() {
        for (seed, pattern) in Pattern::ALL.into_iter().enumerate() {
            let mut row = pattern.items::<f32>(1_700, 4);
            row.iter_mut().filter(|logit| logit.is_nan()).for_each(|logit| *logit = 0.0);
            // The simulator takes a third of them for each pattern.
            let step = if on_simulator() { 3 } else { 1 };
            let requests = Vec::from_iter(requests(seed as u64).into_iter().skip(seed % step).step_by(step));
            check(&[600, 1_100], &row, &requests);
        }
    }

    fn shards_of_any_length() {
        let [greedy, _, top_k, .., temperature, _, _, _, _] = requests(2);
        for split in SPLITS {
            check::<f32>(split, &Pattern::Tied.items(300, 5), &[top_k, temperature]);
        }
        let mut rng = rng(6);
        for seed in 0..if on_simulator() { 4 } else { 60 } {
            let most_bits = if on_simulator() { 11.0 } else { 19.0 };
            let split = Vec::from_iter((0..rng.random_range(1..=8)).map(|_| random_size(&mut rng, 0.0..most_bits)));
            let some = if on_simulator() { vec![greedy, Sampling::new(seed)] } else { requests(seed).to_vec() };
            check::<bf16>(&split, &Pattern::Bell.items(split.iter().sum(), seed), &some);
        }
    }

    fn chunks_of_several_tiles() {
        check::<bf16>(&[262_001, 262_800], &Pattern::Bell.items(524_801, 7), &[Sampling::new(3).temperature(3.0)]);
    }

    fn rows_without_a_token() {
        let [greedy, rank_order, .., temperature, _, _, _, _] = requests(4);
        let mut row = [f32::NEG_INFINITY; 600];
        check(&[100, 500], &row, &[greedy, rank_order, temperature]);
        (row[0], row[599]) = (1.0, f32::NAN);
        check(&[100, 500], &row, &[greedy, rank_order, temperature]);
    }

    fn processors_and_log_probabilities() {
        on_each_rank(3, |group| check_options::<f32>(group, &[130, 0, 570], Pattern::Bell));
        on_each_rank(2, |group| check_options::<bf16>(group, &[3, 97], Pattern::Tied));
    }

    fn a_step_of_eight_ranks_sends_little() {
        let (split, row) = ([18_992; 8], Pattern::Bell.items::<bf16>(151_936, 8));
        for request in [Sampling::new(1).top_k(256).top_p(0.9), Sampling::new(1).temperature(0.8)] {
            let (collectives, bytes) = check(&split, &row, &[request]);
            assert!(collectives == 1 && bytes as usize * 20 < size_of_val(&row[..]), "{collectives}, {bytes} bytes");
        }
    }

    fn the_plan_fixes_the_collectives() {
        let (row, plain) = (Pattern::Bell.items::<f32>(1_100, 9), Sampling::new(1));
        assert_eq!(check(&[500, 600], &row, &[plain.top_k(1_024), plain]).0, 1);
        assert_eq!(check(&[500, 200, 400], &row, &[plain.top_k(700).temperature(9.0)]).0, 1);
        assert_eq!(check(&[500, 600], &row, &[plain.min_p(0.1)]).0, 7);
        assert_eq!(check(&[500, 600], &row, &[plain.top_k(1_025), Sampling::greedy()]).0, 13);
    }

    fn shared_slots_take_positions_in_order_and_undeclared_requests_none() {
        let (split, row) = ([300, 400], Pattern::Bell.items::<f32>(700, 10));
        let requests = [Sampling::new(1).top_k(40), Sampling::new(2).top_k(41), Sampling::new(3)];
        on_each_rank(2, |group| {
            let (gpu, shard) = (group.gpu(), Shard::new(group, &split, &row.repeat(4), f32::NAN));
            let (mut slots, map) = (gpu.slots(&requests).unwrap(), gpu.upload(&[0, 1, 0, 2]).unwrap());
            let mut tokens = gpu.zeros(4).unwrap();
            let mut step = |allowed| {
                let plan = group.plan_sample::<f32>(4, shard.columns.len(), allowing(allowed)).unwrap();
                plan.run(shard.rows(), slots.mapped(&map), &mut tokens).unwrap();
                gpu.download(&tokens).unwrap()
            };
            let due = |slot: usize, position| expected(&row, &requests[slot].position(position));
            assert_eq!(step(&requests[..1]), [due(0, 0), NONE, due(0, 1), NONE]);
            assert_eq!(step(&requests), [due(0, 2), due(1, 0), due(0, 3), due(2, 0)]);
        });
    }

    fn ranks_with_different_slots_stay_within_their_memory() {
        let (split, row) = ([300, 400], Pattern::Bell.items::<f32>(700, 11));
        on_each_rank(2, |group| {
            let (gpu, shard) = (group.gpu(), Shard::new(group, &split, &row.repeat(2), f32::NAN));
            let mut requests = [Sampling::new(1).top_p(0.5), Sampling::greedy()];
            requests.rotate_left(group.rank());
            let plan = group.plan_sample::<f32>(2, shard.columns.len(), allowing(&requests).processors()).unwrap();
            let (mut slots, mut tokens) = (gpu.slots_with_history(&requests, 700).unwrap(), gpu.zeros(2).unwrap());
            plan.run(shard.rows(), &mut slots, &mut tokens).unwrap();
            assert!(gpu.download(&tokens).unwrap().iter().all(|&token| token < 700 || token == NONE));
        });
    }

    fn a_graph_replays_a_step() {
        let (row, requests) = (Pattern::Bell.items::<f32>(700, 12), [Sampling::new(1).top_p(0.9), Sampling::new(2).top_k(9)]);
        on_each_rank(1, |group| {
            let (gpu, shard) = (group.gpu(), Shard::new(group, &[700], &row.repeat(2), f32::NAN));
            let plan = group.plan_sample::<f32>(2, 700, allowing(&requests)).unwrap();
            let (mut slots, mut tokens) = (gpu.slots(&requests).unwrap(), gpu.zeros(2).unwrap());
            // SAFETY: the plan and the buffers outlive the graph.
            let graph = unsafe { gpu.capture(|_| plan.run(shard.rows(), &mut slots, &mut tokens)) }.unwrap();
            for step in 0..2 {
                graph.launch().unwrap();
                assert_eq!(gpu.download(&tokens).unwrap(), requests.map(|it| expected(&row, &it.position(step))));
            }
        });
    }

    fn options_outside_the_plan_are_refused() {
        on_each_rank(1, |group| {
            let (gpu, options) = (group.gpu(), allowing(&[Sampling::greedy()]));
            let (logits, mask) = (gpu.zeros::<f32>(8).unwrap(), gpu.zeros::<i32>(1).unwrap());
            let mut slots = gpu.slots(&[Sampling::greedy()]).unwrap();
            let (mut tokens, mut log_probs) = (gpu.zeros(1).unwrap(), gpu.zeros(1).unwrap());
            let plan = group.plan_sample::<f32>(1, 8, options).unwrap();
            let is_invalid = |result| matches!(result, Err(Error::InvalidArgument { .. }));
            assert!(is_invalid(plan.run(&logits, slots.in_order().mask(&mask), &mut tokens)));
            assert!(is_invalid(plan.run(&logits, slots.in_order().log_probs(&mut log_probs), &mut tokens)));
            assert!(is_invalid(group.plan_sample::<f32>(1, 0, options).map(drop)));
            let short = plan.run(&logits, slots.in_order().vocabulary(7), &mut tokens);
            assert!(matches!(short, Err(Error::WrongLength { .. })));
            assert!(matches!(group.plan_sample::<f32>(1, 8, options.log_probs(9)), Err(Error::TooLarge { .. })));
            plan.run(&logits, &mut slots, &mut tokens).unwrap();
            assert_eq!(gpu.download(&tokens).unwrap(), [0]);
        });
    }
}
