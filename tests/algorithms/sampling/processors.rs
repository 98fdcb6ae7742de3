//! The sampler with histories, masks and log-probabilities.

use rand::Rng;
use warpkit::sampling::DrawOrder;
use warpkit::{Error, Float, Gpu, History, Index, Sampling, bf16, f16, reference, rows, segments};

use crate::support::inputs::{Item, Layout, Pattern, rng, tuned};
use crate::support::{gpu, on_simulator};

#[path = "../../../examples/decode_loop.rs"]
mod decode_loop;

const NONE: u32 = u32::NONE;

#[track_caller]
pub fn assert_close(actual: f32, due: f64) {
    let is_same = f64::from(actual) == due || (actual.is_nan() && due.is_nan());
    assert!(is_same || (f64::from(actual) - due).abs() <= 1e-5 * (1.0 + due.abs()), "{actual}, not {due}");
}

/// Three requests and an idle row, which change rows at each step. Every option is on.
fn check<T: Item + Float>(gpu: &Gpu, pattern: Pattern, vocabulary: usize, steps: usize) {
    check_with::<T>(gpu, pattern, vocabulary, steps, vocabulary.min(20));
}

/// Asks for the `count` likeliest tokens, every other of which is in the prompt.
fn check_with<T: Item + Float>(gpu: &Gpu, pattern: Pattern, vocabulary: usize, steps: usize, count: usize) {
    let (mut rng, layout) = (rng(vocabulary as u64), Layout::strided(4, vocabulary, vocabulary + 1));
    let (row, words) = (pattern.items::<T>(vocabulary, 3), vocabulary.div_ceil(32));
    let logits = gpu.upload(&[&row[..], &row[..1]].concat().repeat(4)[..layout.len]).unwrap();
    let (best, due) = (reference::top_k(&row, count), reference::log_softmax(&row));
    let requests = [
        Sampling::greedy().repetition_penalty(1.1).frequency_penalty(-0.4),
        Sampling::seeded(1).top_k(5).presence_penalty(1.5).frequency_penalty(0.3),
        Sampling::new(2).temperature(0.5).top_p(0.8).repetition_penalty(0.9),
    ];
    let prompt = Vec::from_iter(best.iter().step_by(2).map(|&token| token as u32));
    let bias = [(vocabulary as u32 - 1, 4.0), (vocabulary as u32 - 1, 2.5), (prompt[0], -1.0), (0, f32::NEG_INFINITY)];
    let mut outputs = [vec![], vec![prompt[0]; 2], vec![]];
    let mut slots = gpu.slots_with_history(&requests, vocabulary).unwrap();
    let history = History::of_prompt(&prompt).bias(&bias);
    (0..3).for_each(|slot| gpu.set_history(&mut slots, slot, &history.output(&outputs[slot])).unwrap());

    let (mut chosen, mut top, mut top_tokens) =
        (gpu.zeros(4).unwrap(), gpu.zeros(4 * count).unwrap(), gpu.zeros(4 * count).unwrap());
    for step in 0..steps {
        let map = Vec::from_iter((0..4).map(|row| [0, 1, NONE, 2][(row + step) % 4]));
        let mask = Vec::from_iter((0..4 * words).map(|_| rng.random::<i32>() | rng.random::<i32>()));
        let (device_map, device_mask) = (gpu.upload(&map).unwrap(), gpu.upload(&mask).unwrap());
        let batch = slots.mapped(&device_map).mask(&device_mask).log_probs(&mut chosen);
        let tokens = gpu.sample(layout.cut(&logits), batch.top_log_probs(count, &mut top, &mut top_tokens)).unwrap();
        let (tokens, chosen) = (gpu.download(&tokens).unwrap(), gpu.download(&chosen).unwrap());
        for (at, slot) in map.into_iter().map(|slot| slot as usize).enumerate() {
            let token = requests.get(slot).and_then(|request| {
                let mask = Some(&mask[at * words..][..words]);
                let processed = reference::adjust_logits(&row, request, &history.output(&outputs[slot]), mask).unwrap();
                let token = reference::sample(&processed, &request.position(step as u64)).unwrap();
                token.inspect(|&token| outputs[slot].push(token as u32))
            });
            assert_eq!(tokens[at], token.map_or(NONE, |token| token as u32), "{pattern:?}, slot {slot}, step {step}");
            assert_close(chosen[at], token.map_or(f64::NAN, |token| due[token]));
        }
        let tops = gpu.download(&top_tokens).unwrap().into_iter().zip(gpu.download(&top).unwrap());
        for ((token, log_prob), &due_token) in tops.zip(best.iter().cycle()) {
            assert_eq!(token as usize, due_token);
            assert_close(log_prob, due[due_token]);
        }
    }
}

/// Each request draws once from the same row, history and mask.
#[track_caller]
fn check_draws<T: Float>(gpu: &Gpu, row: &[T], history: &History, mask: &[i32]) {
    let plain = Sampling::seeded(5).repetition_penalty(1.3).frequency_penalty(0.1);
    let by_index = plain.order(DrawOrder::Index);
    let requests = [plain.top_k(1), plain.top_k(50), plain.top_p(0.9), plain.temperature(9.0).top_k(2_100), by_index];
    let mut slots = gpu.slots_with_history(&requests, row.len()).unwrap();
    (0..requests.len()).for_each(|slot| gpu.set_history(&mut slots, slot, history).unwrap());
    let (logits, masks) = (gpu.upload(&row.repeat(5)).unwrap(), gpu.upload(&mask.repeat(5)).unwrap());
    let tokens = gpu.sample(rows(&logits, row.len()), slots.in_order().mask(&masks)).unwrap();
    for (request, token) in requests.iter().zip(gpu.download(&tokens).unwrap()) {
        let processed = reference::adjust_logits(row, request, history, Some(mask)).unwrap();
        let due = reference::sample(&processed, request).unwrap();
        assert_eq!(token, due.map_or(NONE, |token| token as u32), "{request:?}");
    }
}

/// One request's token, on which the reference must agree.
#[track_caller]
fn draw_once(gpu: &Gpu, row: &[f32], request: Sampling, history: &History) -> u32 {
    let mut slots = gpu.slots_with_history(&[request], row.len()).unwrap();
    gpu.set_history(&mut slots, 0, history).unwrap();
    let token = gpu.download(&gpu.sample(&gpu.upload(row).unwrap(), &mut slots).unwrap()).unwrap()[0];
    let processed = reference::adjust_logits(row, &request, history, None).unwrap();
    assert_eq!(reference::sample(&processed, &request).unwrap(), Some(token as usize));
    token
}

kernel_tests! {
    fn smoke_every_option_and_type() {
        let gpu = gpu();
        check::<f32>(&gpu, Pattern::Bell, 4_101, 3);
        check::<bf16>(&gpu, Pattern::Bell, 1_001, 3);
        check::<f16>(&gpu, Pattern::Bell, 64, 3);
    }

    fn long_replies_and_hard_rows() {
        let gpu = gpu();
        check::<f32>(&gpu, Pattern::Bell, 33, 24);
        check::<f32>(&gpu, Pattern::Bell, 1, 1);
        for pattern in [Pattern::Constant, Pattern::Tied, Pattern::Masked, Pattern::Extremes] {
            check::<f32>(&gpu, pattern, 602, 2);
        }
        check::<bf16>(&gpu, Pattern::Bell, if on_simulator() { 9_000 } else { 151_936 }, 2);
    }

    fn more_top_tokens_than_a_block_holds() {
        check_with::<f32>(&gpu(), Pattern::Bell, 4_301, 1, 4_200);
    }

    fn every_option_under_every_policy() {
        for (threads, parts) in [(256, 2), (512, 16), (1024, 1)] {
            let gpu = tuned(&gpu(), "sample", &[("threads", threads), ("parts", parts)]);
            check_with::<bf16>(&gpu, Pattern::Bell, if on_simulator() { 17_003 } else { 50_257 }, 1, 300);
        }
    }

    fn histories_and_masks_that_cover_everything() {
        let vocabulary: u32 = if on_simulator() { 2_501 } else { 151_937 };
        let (all, words) = (Vec::from_iter(0..vocabulary), vocabulary.div_ceil(32) as usize);
        let tilt = Vec::from_iter(all.iter().map(|&token| (token, (token % 7) as f32)));
        let ban = Vec::from_iter(all[3..].iter().map(|&token| (token, f32::NEG_INFINITY)));
        let (history, open) = (History::of_prompt(&all[1..]).output(&all[..99]), vec![!0; words]);
        for parts in [1, 2] {
            let gpu = tuned(&gpu(), "sample", &[("threads", 512), ("parts", parts)]);
            let row = [Pattern::Constant, Pattern::Bell][parts as usize - 1].items::<f16>(all.len(), 1);
            check_draws(&gpu, &row, &history.bias(&tilt), &open);
            check_draws(&gpu, &row, &history.bias(&ban), &open);
            check_draws(&gpu, &row, &history, &[vec![0; words - 2], vec![0b1001, 0]].concat());
            check_draws(&gpu, &row, &history, &vec![0; words]);
        }
    }

    fn a_masked_nan_spoils_nothing() {
        let row = Vec::from_iter((0..40).map(|token| if token % 13 == 0 { f32::NAN } else { token as f32 }));
        for mask in [[!0x0400_2001, !0x80], [!0x0400_0001, !0x80]] {
            check_draws(&gpu(), &row, &History::of_prompt(&[13, 38]), &mask);
        }
    }

    fn a_ban_holds_whatever_the_logit_and_the_penalties() {
        let (gpu, ban, huge) = (gpu(), (0, f32::NEG_INFINITY), (0, f32::MAX));
        let (greedy, none) = (Sampling::greedy(), History::default());
        let rewarding = greedy.frequency_penalty(f32::MIN);
        let (banned, banned_last, raised) = ([ban], [huge, huge, ban], [huge, huge]);
        for (first, request, history) in [
            (f32::INFINITY, greedy, none.bias(&banned)),
            (f32::NAN, greedy, none.bias(&banned)),
            (9.0, greedy, none.bias(&banned_last)),
            (9.0, rewarding, none.bias(&banned).output(&[0, 0])),
            // The model's own ban.
            (f32::NEG_INFINITY, greedy, none.bias(&raised)),
            (f32::NEG_INFINITY, rewarding, none.output(&[0, 0])),
        ] {
            assert_eq!(draw_once(&gpu, &[first, 2.0, 3.0], request, &history), 2, "{first} {history:?}");
        }
    }

    fn ids_that_are_no_tokens_are_ignored() {
        let (gpu, request, prompt) = (gpu(), Sampling::greedy().repetition_penalty(2.0), [-200i32 as u32, 0, 3]);
        assert_eq!(draw_once(&gpu, &[3.0, 2.5, 2.0], request, &History::of_prompt(&prompt)), 1);
        assert_eq!(draw_once(&gpu, &[3.0, 2.5, 2.0], request, &History::of_prompt(&prompt).output(&[NONE, 1])), 2);
    }

    fn padding_past_the_vocabulary_is_never_drawn() {
        let (gpu, tokens, columns) = (gpu(), 151_669, 151_936);
        let mut row = Pattern::Bell.items::<bf16>(columns, 1);
        row[tokens..].fill(bf16::INFINITY);
        let (requests, words) = ([Sampling::greedy(), Sampling::seeded(3).top_k(50)], tokens.div_ceil(32));
        // The first row allows the last token, and the spare bits after it.
        let mask = [vec![0; words - 1], vec![!0 << ((tokens - 1) % 32)], vec![!0; words]].concat();
        let (logits, mask) = (gpu.upload(&row.repeat(2)).unwrap(), gpu.upload(&mask).unwrap());
        let (mut slots, mut log_probs) = (gpu.slots_with_history(&requests, tokens).unwrap(), gpu.zeros(2).unwrap());
        let batch = slots.in_order().mask(&mask).vocabulary(tokens).log_probs(&mut log_probs);
        let drawn = gpu.download(&gpu.sample(rows(&logits, columns), batch).unwrap()).unwrap();
        let due = reference::sample(&row[..tokens], &requests[1]).unwrap().unwrap();
        assert_eq!(drawn, [tokens as u32 - 1, due as u32]);
        assert_close(gpu.download(&log_probs).unwrap()[1], reference::log_softmax(&row[..tokens])[due]);

        let (short, mut plain) = (gpu.upload(&[1f32, 2.0, 3.0]).unwrap(), gpu.slots(&requests).unwrap());
        assert_eq!(gpu.download(&gpu.sample(&short, plain.in_order().vocabulary(2)).unwrap()).unwrap(), [1]);
        assert!(matches!(gpu.sample(&short, plain.in_order().vocabulary(4)), Err(Error::TooLarge { .. })));
        assert!(matches!(gpu.sample(&short, slots.in_order().vocabulary(2)), Err(Error::WrongLength { .. })));
        let offsets = gpu.upload(&[0u32, 3]).unwrap();
        let refused = gpu.sample(segments(&short, &offsets), plain.in_order().vocabulary(2));
        assert!(matches!(refused, Err(Error::InvalidArgument { .. })));
    }

    fn rows_that_share_a_slot_see_one_history() {
        let gpu = gpu();
        let (logits, map) = (gpu.upload(&[1.0f32, 3.0, 2.0].repeat(9)).unwrap(), gpu.zeros::<u32>(9).unwrap());
        let mut slots = gpu.slots_with_history(&[Sampling::greedy().frequency_penalty(0.25)], 3).unwrap();
        for due in [1, 2, 0, 1] {
            let tokens = gpu.sample(rows(&logits, 3), slots.mapped(&map)).unwrap();
            assert_eq!(gpu.download(&tokens).unwrap(), [due; 9]);
        }
    }

    fn smoke_each_option_alone() {
        let (gpu, row) = (gpu(), [1.0f32, 3.0, 2.0]);
        let (logits, mut slots) = (gpu.upload(&row.repeat(2)).unwrap(), gpu.slots(&[Sampling::greedy(); 2]).unwrap());
        let draw = |batch: warpkit::Batch| gpu.download(&gpu.sample(rows(&logits, 3), batch).unwrap()).unwrap();
        assert_eq!(draw(slots.in_order().mask(&gpu.upload(&[!0b010, !0b111]).unwrap())), [2, NONE]);
        let (mut log_probs, mut tokens) = (gpu.zeros(2).unwrap(), gpu.zeros(2).unwrap());
        assert_eq!(draw(slots.in_order().log_probs(&mut log_probs)), [1, 1]);
        assert_close(gpu.download(&log_probs).unwrap()[1], reference::log_softmax(&row)[1]);
        assert_eq!(draw(slots.in_order().top_log_probs(1, &mut log_probs, &mut tokens)), [1, 1]);
        assert_eq!(gpu.download(&tokens).unwrap(), [1, 1]);
        let (nothing, mut slot) = (gpu.zeros::<f32>(0).unwrap(), gpu.slots(&[Sampling::greedy()]).unwrap());
        let mut log_prob = gpu.zeros(1).unwrap();
        gpu.sample(&nothing, slot.in_order().log_probs(&mut log_prob)).unwrap();
        assert_close(gpu.download(&log_prob).unwrap()[0], f64::NAN);

        let once = Sampling::greedy().presence_penalty(9.0);
        let mut slots = gpu.slots_with_history(&[once; 2], 3).unwrap();
        assert_eq!([draw(slots.in_order()), draw(slots.in_order())], [[1, 1], [2, 2]]);
        gpu.set_slot(&mut slots, 1, &once).unwrap();
        assert_eq!(draw(slots.in_order()), [0, 1], "a new request forgets the last one's tokens");
    }

    fn a_decode_loop_is_one_graph() {
        decode_loop::serve(&gpu()).unwrap();
    }

    fn bad_arguments_are_refused() {
        let (gpu, plain) = (gpu(), Sampling::seeded(0));
        let is_invalid = |result: Result<(), Error>| matches!(result, Err(Error::InvalidArgument { .. }));
        assert!(is_invalid(gpu.slots(&[plain.presence_penalty(1.0)]).map(drop)));
        assert!(is_invalid(gpu.set_history(&mut gpu.slots(&[plain]).unwrap(), 0, &History::default())));
        let mut slots = gpu.slots_with_history(&[plain], 4).unwrap();
        for request in [plain.repetition_penalty(0.0), plain.frequency_penalty(f32::NAN), plain.presence_penalty(f32::INFINITY)] {
            assert!(is_invalid(gpu.set_slot(&mut slots, 0, &request)));
        }
        let empty = History::default();
        for (slot, history) in [(1, empty), (0, empty.output(&[4])), (0, empty.bias(&[(4, 0.0)])), (0, empty.bias(&[(0, f32::NAN)]))] {
            assert!(is_invalid(gpu.set_history(&mut slots, slot, &history)));
        }
        let (logits, offsets) = (gpu.zeros::<f32>(4).unwrap(), gpu.upload(&[0u32, 4]).unwrap());
        assert!(is_invalid(gpu.sample(segments(&logits, &offsets), &mut slots).map(drop)));
        let is_wrong_length = |result| matches!(result, Err(Error::WrongLength { .. }));
        assert!(is_wrong_length(gpu.sample(&logits.as_view().slice(1..), &mut slots)));
        let (mut two, mut one) = (gpu.zeros(2).unwrap(), gpu.zeros(1).unwrap());
        assert!(is_wrong_length(gpu.sample(&logits, slots.in_order().mask(&gpu.zeros(2).unwrap()))));
        assert!(is_wrong_length(gpu.sample(&logits, slots.in_order().log_probs(&mut two))));
        assert!(is_wrong_length(gpu.sample(&logits, slots.in_order().top_log_probs(2, &mut two, &mut one))));
    }
}
