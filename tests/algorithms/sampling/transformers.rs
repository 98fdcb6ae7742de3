//! The sampler beside Hugging Face transformers' processors, on real logits. `tests/data/record_transformers.py` recorded
//! their answers.

use std::collections::HashMap;

use approx::assert_relative_eq;
use warpkit::{History, Sampling, f16, reference, rows};

use crate::support::{gpu, on_simulator};

const ANSWERS: &str = include_str!("../../data/transformers.txt");
/// It ends with four rows of `f16`.
const LOGITS: &[u8] = include_bytes!("../../../crates/cli/data/logits.npy");
const VOCABULARY: usize = 50_257;

/// A paragraph of the answers. Each of its lines is a name and some numbers.
struct Case(HashMap<&'static str, Vec<f64>>);

impl Case {
    fn all() -> Vec<Self> {
        let line = |line: &'static str| {
            let mut words = line.split(' ');
            (words.next().unwrap(), words.map(|word| word.parse().unwrap()).collect())
        };
        ANSWERS.split("\n\n").skip(1).map(|paragraph| Self(paragraph.lines().map(line).collect())).collect()
    }

    fn number(&self, name: &str) -> f64 {
        self.0[name][0]
    }

    fn tokens(&self, name: &str) -> Vec<u32> {
        self.0[name].iter().map(|&token| token as u32).collect()
    }

    fn logits(&self) -> Vec<f16> {
        let start = LOGITS.len() - (4 - self.number("row") as usize) * VOCABULARY * size_of::<f16>();
        bytemuck::pod_collect_to_vec(&LOGITS[start..][..VOCABULARY * size_of::<f16>()])
    }

    fn bias(&self) -> Vec<(u32, f32)> {
        self.tokens("biased").into_iter().zip(self.0["bias"].iter().map(|&bias| bias as f32)).collect()
    }

    fn mask(&self) -> Vec<i32> {
        vec![self.number("mask_word") as i32; VOCABULARY.div_ceil(32)]
    }

    /// Transformers keeps every token that ties with the k-th, so this asks for as many as it kept.
    fn request(&self) -> Sampling {
        let option = |name| self.number(name) as f32;
        let top_k = if self.number("top_k") > 0.0 { self.number("kept_by_top_k") as usize } else { 0 };
        let request = Sampling::seeded(0).temperature(option("temperature")).top_k(top_k).top_p(option("top_p"));
        request.min_p(option("min_p")).repetition_penalty(option("repetition_penalty"))
    }

    fn processed(&self) -> Vec<f32> {
        let (prompt, bias) = (self.tokens("prompt"), self.bias());
        let history = History::of_prompt(&prompt).bias(&bias);
        reference::adjust_logits(&self.logits(), &self.request(), &history, Some(&self.mask())).unwrap()
    }
}

#[test]
fn the_kept_tokens_and_their_probabilities_are_the_same() {
    for case in Case::all() {
        let (logits, theirs) = (case.processed(), case.tokens("tokens"));
        let ours = reference::probabilities(&logits, &case.request()).unwrap();
        assert_eq!(ours.len(), theirs.len(), "{:?}", case.request());

        // Where top-p cuts through equal logits, each side may keep other ones of them.
        let cut = (case.number("top_p") < 1.0).then(|| logits[ours[ours.len() - 1].0]);
        for ((&(token, probability), due_token), &due) in ours.iter().zip(theirs).zip(&case.0["probabilities"]) {
            let due_token = due_token as usize;
            assert!(token == due_token || [token, due_token].map(|token| Some(logits[token])) == [cut; 2]);
            assert_relative_eq!(probability, due, max_relative = 5e-5);
        }
    }
}

#[test]
fn of_the_tokens_that_tie_with_the_kth_only_the_first_are_kept() {
    let has_ties = |case: &Case| case.number("top_k") > 0.0 && case.request().top_k > case.number("top_k") as usize;
    let cases = Vec::from_iter(Case::all().into_iter().filter(|case| has_ties(case) && case.number("top_p") == 1.0));
    assert!(!cases.is_empty());
    for case in cases {
        let (logits, theirs, k) = (case.processed(), case.tokens("tokens"), case.number("top_k") as usize);
        let ours = reference::probabilities(&logits, &case.request().top_k(k)).unwrap();
        assert_eq!(Vec::from_iter(ours.iter().map(|kept| kept.0 as u32)), theirs[..k]);
        let last = theirs[k - 1];
        assert!(theirs[k..].iter().all(|&extra| extra > last && logits[extra as usize] == logits[last as usize]));
    }
}

kernel_tests! {
    fn the_kernel_gives_their_tokens_and_log_probabilities() {
        let (gpu, draws) = (gpu(), if on_simulator() { 1 } else { 1_000 });
        for (seed, case) in (0..).zip(Case::all()) {
            // Rows that share a slot take successive positions, and all see its history as it was.
            let (mut request, prompt, bias) = (case.request(), case.tokens("prompt"), case.bias());
            request.seed = seed;
            let mut slots = gpu.slots_with_history(&[request], VOCABULARY).unwrap();
            gpu.set_history(&mut slots, 0, &History::of_prompt(&prompt).bias(&bias)).unwrap();
            let logits = gpu.upload(&case.logits().repeat(draws)).unwrap();
            let (map, mask) = (gpu.zeros::<u32>(draws).unwrap(), gpu.upload(&case.mask().repeat(draws)).unwrap());
            let count = case.0["top_tokens"].len();
            let (mut top, mut top_tokens) = (gpu.zeros(draws * count).unwrap(), gpu.zeros(draws * count).unwrap());
            let batch = slots.mapped(&map).mask(&mask).top_log_probs(count, &mut top, &mut top_tokens);
            let tokens = gpu.download(&gpu.sample(rows(&logits, VOCABULARY), batch).unwrap()).unwrap();

            assert_eq!(gpu.download(&top_tokens).unwrap()[..count], case.tokens("top_tokens"));
            for (log_prob, &due) in gpu.download(&top).unwrap().into_iter().zip(&case.0["top_log_probs"]) {
                assert_relative_eq!(f64::from(log_prob), due, epsilon = 5e-5);
            }

            // One of the draws is the reference's first. Each is as good as a kept token, and each kept token comes
            // about as often as it should.
            let (processed, kept) = (case.processed(), case.tokens("tokens"));
            assert!(tokens.contains(&(reference::sample(&processed, &request).unwrap().unwrap() as u32)));
            let cut = processed[kept[kept.len() - 1] as usize];
            assert!(tokens.iter().all(|token| kept.contains(token) || processed[*token as usize] == cut));
            for (token, probability) in kept.iter().zip(&case.0["probabilities"]) {
                let (seen, due) = (tokens.iter().filter(|&drawn| drawn == token).count(), draws as f64 * probability);
                let is_near = (seen as f64 - due).abs() <= 5.0 * due.sqrt() + 3.0;
                assert!(is_near || processed[*token as usize] == cut, "{seen} of token {token}, not {due}");
            }
        }
    }
}
