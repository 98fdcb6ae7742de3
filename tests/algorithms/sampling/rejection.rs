//! Rejection sampling of chains of drafts.

use warpkit::sampling::Drafts;
use warpkit::{Gpu, History, Index, Sampling, bf16, reference, rows};

use crate::support::columns::assert_refused;
use crate::support::inputs::Pattern;
use crate::support::{gpu, on_simulator};

const NONE: u32 = u32::NONE;

/// Requests with three drafts each, of which the last request has only one. The draft model's logits are close to the
/// target's, in rows with padding.
fn check(gpu: &Gpu, vocabulary: usize, samplings: &[Sampling], from_logits: bool, seed: u64) -> Vec<u32> {
    let (count, stride) = (samplings.len(), vocabulary + 2);
    let target = Pattern::Bell.items::<bf16>(count * 4 * vocabulary, seed);
    let noise = Pattern::Bell.items::<f32>(count * 3 * stride, seed + 1);
    let draft_logits = Vec::from_iter(noise.iter().enumerate().map(|(at, noise)| {
        let (draft, token) = (at / stride, (at % stride).min(vocabulary - 1));
        bf16::from_f32(target[(draft + draft / 3) * vocabulary + token].to_f32() + 0.2 * noise)
    }));

    // The draft model draws as its request would, with no history.
    let drafters = Vec::from_iter((0..count * 3).map(|draft| samplings[draft / 3].position(seed + draft as u64)));
    let (draft_logits, mut drafters) = (gpu.upload(&draft_logits).unwrap(), gpu.slots(&drafters).unwrap());
    let q = gpu.probabilities(rows(&draft_logits, stride), drafters.in_order().vocabulary(vocabulary)).unwrap();
    let guesses = gpu.sample(rows(&draft_logits, stride), drafters.in_order().vocabulary(vocabulary)).unwrap();

    let samplings = Vec::from_iter(samplings.iter().map(|sampling| sampling.presence_penalty(0.5)));
    let mut slots = gpu.slots_with_history(&samplings, vocabulary).unwrap();
    let lengths = [vec![3u32; count - 1], vec![1]].concat();
    let device_lengths = gpu.upload(&lengths).unwrap();
    let drafts = Drafts::new(&guesses, 3).lengths(&device_lengths);
    let drafts = if from_logits { drafts.logits(&draft_logits) } else { drafts.probabilities(&q) };
    let verified = gpu.verify(rows(&gpu.upload(&target).unwrap(), vocabulary), &mut slots, drafts).unwrap();

    let (q, guesses, tokens) =
        (gpu.download(&q).unwrap(), gpu.download(&guesses).unwrap(), gpu.download(&verified.tokens).unwrap());
    for (request, sampling) in samplings.iter().enumerate() {
        let mut due = Vec::new();
        for node in 0..4 {
            let (row, draft) = (&target[(4 * request + node) * vocabulary..][..vocabulary], 3 * request + node);
            let row = reference::adjust_logits(row, sampling, &History::default().output(&due), None).unwrap();
            let draft = (node < lengths[request] as usize)
                .then(|| (guesses[draft] as usize, &q[draft * vocabulary..][..vocabulary]));
            let (is_accepted, token) =
                reference::accept_or_resample(&row, &sampling.position(node as u64), draft).unwrap();
            due.extend(token.map(|token| token as u32));
            if !is_accepted {
                break;
            }
        }
        due.resize(4, NONE);
        assert_eq!(tokens[4 * request..][..4], due, "{sampling:?}");
    }
    gpu.download(&verified.counts).unwrap()
}

fn samplings(seed: u64) -> [Sampling; 5] {
    let plain = Sampling::new(seed);
    [plain, Sampling::greedy(), plain.top_k(20).top_p(0.9), plain.temperature(2.0).top_p(0.8), plain.min_p(0.1)]
}

/// Pearson's statistic of some tokens against the probabilities that they should have.
fn chi_squared(tokens: &[u32], due: &[(usize, f64)]) -> f64 {
    assert!(tokens.iter().all(|&token| due.iter().any(|&(kept, _)| kept == token as usize)));
    let term = |&(token, probability): &(usize, f64)| {
        let (seen, due) =
            (tokens.iter().filter(|&&drawn| drawn as usize == token).count(), probability * tokens.len() as f64);
        (seen as f64 - due).powi(2) / due
    };
    due.iter().map(term).sum()
}

kernel_tests! {
    fn smoke_from_probabilities_and_from_logits() {
        for from_logits in [false, true] {
            check(&gpu(), 600, &samplings(1)[..3], from_logits, 1);
        }
    }

    fn chains_end_anywhere() {
        let gpu = gpu();
        let mut counts = Vec::from_iter((0..6).flat_map(|seed| check(&gpu, 1_030, &samplings(seed), seed % 2 == 0, seed)));
        counts.sort_unstable();
        counts.dedup();
        assert_eq!(counts, [1, 2, 3, 4]);
        check(&gpu, if on_simulator() { 17_000 } else { 151_936 }, &samplings(7)[3..], true, 7);
    }

    fn tokens_follow_the_targets_distribution() {
        let (gpu, count) = (gpu(), if on_simulator() { 500 } else { 100_000 });
        let target = [[0.3f32, 0.25, 0.2, 0.15, 0.1], [0.1, 0.15, 0.3, 0.25, 0.2]].map(|row| row.map(f32::ln));
        let draft = gpu.upload(&[0.1f32, 0.15, 0.2, 0.25, 0.3].map(f32::ln).repeat(count)).unwrap();
        let requests = Vec::from_iter((0..count as u64).map(|seed| Sampling::new(seed).top_p(0.85)));

        // The draft model has the target's seeds, which must not tilt the result.
        let guesses = gpu.sample(rows(&draft, 5), &mut gpu.slots(&requests).unwrap()).unwrap();
        let (logits, mut slots) = (gpu.upload(&target.concat().repeat(count)).unwrap(), gpu.slots(&requests).unwrap());
        let verified = gpu.verify(rows(&logits, 5), &mut slots, Drafts::new(&guesses, 1).logits(&draft)).unwrap();
        let tokens = gpu.download(&verified.tokens).unwrap();
        for (step, row) in target.iter().enumerate() {
            let drawn = Vec::from_iter(tokens.iter().skip(step).step_by(2).copied().filter(|&token| token != NONE));
            // The two distributions overlap by 5/9, which is how often a draft is accepted.
            assert!((drawn.len() as f64 / count as f64 - [1.0, 5.0 / 9.0][step]).abs() < 1.7 / (count as f64).sqrt());
            let chi_squared = chi_squared(&drawn, &reference::probabilities(row, &requests[0]).unwrap());
            assert!(chi_squared < 16.27, "{chi_squared} is past the 99.9th percentile for 3 degrees of freedom");
        }
    }

    fn nonsense_from_the_draft_model_still_gives_a_token_of_the_target() {
        let (gpu, row) = (gpu(), [f32::NEG_INFINITY, 0.0, f32::NEG_INFINITY]);
        let (logits, mut slots) = (gpu.upload(&row.repeat(8)).unwrap(), gpu.slots(&[Sampling::new(1); 4]).unwrap());
        let (guesses, map) = (gpu.upload(&[0, 7, 2, 1]).unwrap(), gpu.upload(&[0, 1, 2, NONE]).unwrap());
        let q = gpu.upload(&[[9.0; 3], [f32::NAN; 3], [-1.0; 3], [0.0; 3]].concat()).unwrap();
        let verified = gpu.verify(rows(&logits, 3), slots.mapped(&map), Drafts::new(&guesses, 1).probabilities(&q)).unwrap();
        assert_eq!(gpu.download(&verified.tokens).unwrap(), [1, NONE, 1, NONE, 1, NONE, NONE, NONE]);
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (logits, guess, parent) = (gpu.zeros::<f32>(6).unwrap(), gpu.zeros(1).unwrap(), gpu.upload(&[-1]).unwrap());
        let (mut two, three, halves) = (gpu.zeros::<f32>(2).unwrap(), gpu.zeros::<f32>(3).unwrap(), gpu.zeros::<bf16>(3).unwrap());
        let (mut slots, drafts) = (gpu.slots(&[Sampling::new(1)]).unwrap(), Drafts::new(&guess, 1));
        let mut verify = |drafts| gpu.verify(rows(&logits, 3), &mut slots, drafts);
        assert_refused(verify(drafts.probabilities(&two)), "the drafts' probabilities or logits");
        assert_refused(verify(drafts.logits(&halves)), "the drafts' logits");
        assert_refused(verify(drafts.logits(&three).parents(&parent)), "drafts with probabilities or logits");
        let refused = gpu.verify(rows(&logits, 3), slots.in_order().log_probs(&mut two), drafts.logits(&three));
        assert_refused(refused, "a batch that is verified by rejection sampling");
    }
}
