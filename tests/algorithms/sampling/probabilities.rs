//! The probabilities that are left after the logits processors and the cuts.

use warpkit::{Error, Float, Gpu, History, Index, Sampling, bf16, reference, rows};

use super::processors::assert_close;
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Item, Pattern};

const NONE: u32 = u32::NONE;

fn requests() -> [Sampling; 7] {
    let plain = Sampling::new(1).repetition_penalty(1.3);
    [
        plain,
        plain.temperature(0.0),
        plain.top_k(40).top_p(0.9),
        plain.temperature(2.0).top_p(0.7),
        plain.min_p(0.05),
        plain.temperature(5.0).top_k(900),
        plain.temperature(5.0).top_k(900).top_p(0.95).min_p(0.2),
    ]
}

/// Each request has a row of the same logits, and an idle row comes last. The step after must draw with those probabilities.
fn check<T: Item + Float>(gpu: &Gpu, pattern: Pattern, vocabulary: usize, requests: &[Sampling]) {
    let (row, count) = (pattern.items::<T>(vocabulary + 3, 2), requests.len() + 1);
    let (logits, row) = (gpu.upload(&row.repeat(count)).unwrap(), &row[..vocabulary]);
    let prompt = Vec::from_iter((0..vocabulary as u32).step_by(5));
    let (history, mask) = (History::of_prompt(&prompt), vec![0x7fff_7fff; vocabulary.div_ceil(32)]);
    let mut slots = gpu.slots_with_bounded_history(requests, vocabulary, prompt.len() + 1).unwrap();
    (0..requests.len()).for_each(|slot| gpu.set_history(&mut slots, slot, &history).unwrap());
    let map = gpu.upload(&Vec::from_iter((0..requests.len() as u32).chain([NONE]))).unwrap();
    let (masks, mut log_probs) = (gpu.upload(&mask.repeat(count)).unwrap(), gpu.zeros(count).unwrap());

    let logits = rows(&logits, vocabulary + 3);
    let all = gpu.probabilities(logits, slots.mapped(&map).mask(&masks).vocabulary(vocabulary)).unwrap();
    let batch = slots.mapped(&map).mask(&masks).vocabulary(vocabulary).processed_log_probs(&mut log_probs);
    let tokens = gpu.download(&gpu.sample(logits, batch).unwrap()).unwrap();
    let (all, log_probs) = (gpu.download(&all).unwrap(), gpu.download(&log_probs).unwrap());
    for (at, actual) in all.chunks(vocabulary).enumerate() {
        let (mut due, mut token) = (vec![0.0; vocabulary], None);
        if let Some(request) = requests.get(at) {
            let processed = reference::adjust_logits(row, request, &history, Some(&mask)).unwrap();
            reference::probabilities(&processed, request).unwrap().into_iter().for_each(|(token, p)| due[token] = p);
            token = reference::sample(&processed, request).unwrap();
        }
        let wrong = (0..vocabulary).find(|&token| (f64::from(actual[token]) - due[token]).abs() > 1e-6 * due[token]);
        assert_eq!(wrong, None, "{pattern:?}, row {at}");
        assert_eq!(tokens[at], token.map_or(NONE, |token| token as u32));
        assert_close(log_probs[at], token.map_or(f64::NAN, |token| due[token].ln()));
    }
}

kernel_tests! {
    fn smoke_every_cut() {
        check::<f32>(&gpu(), Pattern::Bell, 1_101, &requests());
    }

    fn ties_masks_and_rows_without_a_token() {
        for pattern in [Pattern::Constant, Pattern::Tied, Pattern::Masked, Pattern::Extremes] {
            check::<bf16>(&gpu(), pattern, 3_001, &requests());
        }
    }

    fn rows_that_teams_share() {
        requests().iter().for_each(|&request| check::<bf16>(&gpu(), Pattern::Bell, 17_000, &[request]));
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (logits, mut slots) = (gpu.zeros::<f32>(4).unwrap(), gpu.slots(&[Sampling::new(1)]).unwrap());
        let mut three = gpu.zeros(3).unwrap();
        assert!(matches!(gpu.probabilities_into(&logits, &mut slots, &mut three), Err(Error::WrongLength { .. })));
        assert_refused(gpu.sample(&logits, slots.in_order().processed_log_probs(&mut three)), "processed_log_probs");
        assert_refused(gpu.probabilities(&logits, slots.in_order().log_probs(&mut three)), "the batch of `probabilities`");
    }
}
