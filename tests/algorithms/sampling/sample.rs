use rand::Rng;
use warpkit::sampling::DrawOrder;
use warpkit::{Error, Float, Gpu, Index, Sampling, bf16, f16, reference, rows};

use crate::support::inputs::{Item, Layout, Pattern, random_size, rng, tuned};
use crate::support::{gpu, on_simulator};

const NONE: u32 = u32::NONE;
const MASKED: f32 = f32::NEG_INFINITY;

fn expected<T: Float>(logits: &[T], request: &Sampling) -> u32 {
    reference::sample(logits, request).unwrap().map_or(NONE, |token| token as u32)
}

/// Draws `steps` tokens from each segment, holds them to the reference, and returns the last.
#[track_caller]
fn check<T: Float>(gpu: &Gpu, logits: &[T], layout: &Layout, requests: &[Sampling], steps: u64) -> Vec<u32> {
    let (buffer, mut slots) = (gpu.upload(logits).unwrap(), gpu.slots(requests).unwrap());
    let mut tokens = Vec::new();
    for step in 0..steps {
        tokens = gpu.download(&gpu.sample(layout.cut(&buffer), &mut slots).unwrap()).unwrap();
        for ((segment, request), &token) in layout.segments.iter().zip(requests).zip(&tokens) {
            let request = request.position(request.position + step);
            assert_eq!(token, expected(&logits[segment.clone()], &request), "{request:?} on {segment:?}");
        }
    }
    tokens
}

/// Each of `requests` draws once from the same row.
#[track_caller]
fn check_row<T: Float>(gpu: &Gpu, row: &[T], requests: &[Sampling]) -> Vec<u32> {
    check(gpu, &row.repeat(requests.len()), &Layout::rows(requests.len(), row.len()), requests, 1)
}

/// One request for each path through the kernel.
pub fn requests(seed: u64) -> [Sampling; 12] {
    let (plain, by_index) = (Sampling::seeded(seed), Sampling::new(seed));
    [
        Sampling::greedy(),
        plain,
        plain.temperature(0.7).top_k(50).top_p(0.9),
        plain.temperature(3.0).top_k(1000).min_p(0.2),
        plain.temperature(1.5).top_p(0.6),
        plain.top_p(0.95).min_p(0.01),
        plain.temperature(9.0).top_k(4500).top_p(0.99),
        by_index.temperature(0.8),
        by_index.min_p(0.1),
        by_index.temperature(1.5).top_p(0.6),
        by_index.temperature(4.0).top_p(0.2).min_p(0.01),
        // Nearly every attempt fails, so that the draw is left to rank order.
        by_index.temperature(50.0).top_p(0.002),
    ]
}

/// The seed whose first random number, at position 0, is `draw`.
fn seed_for(draw: u64) -> u64 {
    let unshift = |x: u64, by: u32| x ^ (x >> by) ^ (x >> by >> by);
    let unmix = |x: u64, _| {
        let x = unshift(x, 31).wrapping_mul(0x3196_42b2_d24d_8ec3);
        let x = unshift(x, 27).wrapping_mul(0x96de_1b17_3f11_9089);
        unshift(x, 30).wrapping_sub(0x9e37_79b9_7f4a_7c15)
    };
    (0..3).fold(draw, unmix)
}

kernel_tests! {
    fn smoke_every_type() {
        fn one<T: Item + Float>(gpu: &Gpu) {
            check_row::<T>(gpu, &Pattern::Bell.items(5_001, 1), &requests(2));
        }
        let gpu = gpu();
        [one::<f32>, one::<f16>, one::<bf16>].iter().for_each(|one| one(&gpu));
    }

    fn every_pattern() {
        let gpu = tuned(&gpu(), "sample", &[("threads", 256), ("parts", 2)]);
        for (seed, pattern) in Pattern::ALL.into_iter().enumerate() {
            let mut row = pattern.items::<f32>(17_003, 4);
            row.iter_mut().filter(|logit| logit.is_nan()).for_each(|logit| *logit = 0.0);
            // Only a few rows at a time get teams of several blocks.
            requests(seed as u64).chunks(2).for_each(|requests| drop(check_row(&gpu, &row, requests)));
        }
    }

    fn tokens_are_the_same_under_every_policy() {
        let row = Pattern::Bell.items::<bf16>(20_000, 5);
        for (threads, parts) in [(256, 8), (512, 1), (1024, 1), (1024, 4)] {
            let gpu = tuned(&gpu(), "sample", &[("threads", threads), ("parts", parts)]);
            requests(3).iter().for_each(|&request| drop(check_row(&gpu, &row, &[request])));
        }
    }

    fn smoke_teams_leave_their_memory_ready_for_the_next_step() {
        let (gpu, row) = (gpu(), Pattern::Tied.items::<f32>(16_900, 5));
        for request in [4, 2, 7, 9].map(|path| requests(4)[path]) {
            check(&gpu, &row, &Layout::rows(1, row.len()), &[request], 2);
        }
    }

    fn long_rows_that_share_a_slot_take_a_position_each() {
        // A block may draw within its chunks for a position that another row then takes.
        let (gpu, row, request) = (gpu(), Pattern::Bell.items::<f32>(16_900, 7), Sampling::new(8).temperature(4.0));
        let (logits, map) = (gpu.upload(&row.repeat(2)).unwrap(), gpu.upload(&[0, 0]).unwrap());
        let mut slots = gpu.slots(&[request]).unwrap();
        for first in [0, 2, 4] {
            let tokens = gpu.download(&gpu.sample(rows(&logits, row.len()), slots.mapped(&map)).unwrap()).unwrap();
            let [one, other] = [first, first + 1].map(|position| expected(&row, &request.position(position)));
            assert!(tokens == [one, other] || tokens == [other, one], "{tokens:?}, not {one} and {other}");
        }
    }

    fn a_row_too_long_for_chunks_of_one_tile() {
        let (gpu, length) = (gpu(), if on_simulator() { 524_801 } else { 3_000_001 });
        let row = Pattern::Bell.items::<bf16>(length, 6);
        for request in [0, 2, 5, 7, 9].map(|path| requests(5)[path]) {
            check(&gpu, &row, &Layout::rows(1, length), &[request], if on_simulator() { 1 } else { 8 });
        }
    }

    fn top_p_parts_equal_logits_by_index() {
        // Each of these keeps an exact number of tokens, so no estimate can tell the last from the next.
        let requests = Vec::from_iter((0..64).map(|seed| Sampling::new(seed).top_p([0.5, 0.25][seed as usize % 2])));
        let tokens = check_row(&gpu(), &[1.5f32; 8], &requests);
        assert_eq!(tokens.iter().max(), Some(&3));
        assert!(check_row(&gpu(), &[1.5f32; 700], &requests).iter().all(|&token| token < 350));
    }

    fn smoke_a_single_pass_flags_the_requests_that_need_more() {
        let (gpu, row, requests) = (gpu(), Pattern::Bell.items::<f32>(1_500, 7), requests(8));
        let (logits, open) = (gpu.upload(&row.repeat(12)).unwrap(), gpu.upload(&[!0; 12 * 47]).unwrap());
        assert_eq!(Vec::from_iter((0..12).filter(|&at| requests[at].is_single_pass())), [0, 2, 7]);
        for mask in [None, Some(&open)] {
            let mut slots = gpu.slots(&requests).unwrap();
            let batch = mask.into_iter().fold(slots.in_order().single_pass(), warpkit::Batch::mask);
            let first = gpu.download(&gpu.sample(rows(&logits, 1_500), batch).unwrap()).unwrap();
            let second = gpu.download(&gpu.sample(rows(&logits, 1_500), &mut slots).unwrap()).unwrap();
            for (at, request) in requests.iter().enumerate() {
                let [now, next] = [0, 1].map(|position| expected(&row, &request.position(position)));
                assert_eq!([first[at], second[at]], if request.is_single_pass() { [now, next] } else { [NONE, now] });
            }
        }
    }

    fn random_requests_on_rows_of_any_length() {
        let (gpu, mut rng) = (gpu(), rng(6));
        for case in 0..if on_simulator() { 6 } else { 90 } {
            let mut size = |bits: f64| random_size(&mut rng, 0.0..bits) - 1;
            let lengths: Vec<_> = (0..8).map(|_| size(if on_simulator() { 13.0 } else { 18.0 })).collect();
            let top_ks: Vec<_> = (0..8).map(|row| row % 2 * size(14.0)).collect();
            let requests = Vec::from_iter(top_ks.into_iter().map(|k| {
                let order = [DrawOrder::Index, DrawOrder::Rank][usize::from(rng.random_ratio(1, 3))];
                let request = Sampling::new(rng.random()).order(order).temperature(rng.random_range(0.2..4.0)).top_k(k);
                request.top_p(rng.random_range(0.0..1.3f32).min(1.0)).min_p(rng.random_range(-0.3..0.3f32).max(0.0))
            }));
            let layout = match case % 2 {
                0 => Layout::ragged(&gpu, &lengths, 1),
                _ => Layout::random_ragged_rows(&gpu, 8, lengths.into_iter().fold(1, usize::max)),
            };
            let pattern = [Pattern::Bell, Pattern::Tied, Pattern::Masked][case % 3];
            check::<f32>(&gpu, &pattern.items(layout.len, case as u64), &layout, &requests, 3);
        }
    }

    fn draws_follow_the_distribution() {
        let probabilities = [0.05, 0.3, 0.02, 0.2, 0.1, 0.25, 0.08];
        let logits = probabilities.map(|p: f64| 2.0 * p.ln() as f32);
        let draws = if on_simulator() { 300 } else { 100_000 };
        // Top-p 0.8 keeps tokens 1, 5, 3 and 4, which hold 0.85; with a top-k it takes another path.
        for (order, top_k) in [(DrawOrder::Index, 0), (DrawOrder::Rank, 0), (DrawOrder::Rank, 6)] {
            let request = |seed| Sampling::new(seed).order(order).temperature(2.0).top_k(top_k).top_p(0.8);
            let tokens = check_row(&gpu(), &logits, &Vec::from_iter((0..draws).map(request)));
            assert!(tokens.iter().all(|token| [1, 3, 4, 5].contains(token)));
            let chi_squared: f64 = [1, 3, 4, 5].into_iter().map(|token| {
                let seen = tokens.iter().filter(|&&drawn| drawn == token).count() as f64;
                let due = draws as f64 * probabilities[token as usize] / 0.85;
                (seen - due).powi(2) / due
            }).sum();
            assert!(chi_squared < 16.27, "{chi_squared} is past the 99.9th percentile for 3 degrees of freedom");
        }
    }

    fn the_only_finite_logit_always_wins() {
        let mut row = vec![MASKED; 3_000];
        row[2_999] = -50.0;
        assert_eq!(check_row(&gpu(), &row, &requests(7)), [2_999; 12]);
    }

    fn the_ends_of_the_random_range_pick_no_impossible_token() {
        for top_k in [0, 4] {
            let requests = [0, u64::MAX].map(|draw| Sampling::seeded(seed_for(draw)).top_k(top_k));
            assert_eq!(check_row(&gpu(), &[MASKED, -14.0, 0.0, -3.0, MASKED], &requests), [2, 1]);
        }
    }

    fn extreme_temperatures_and_infinite_logits() {
        for make in [Sampling::seeded, Sampling::new] {
            let requests = [f32::MIN_POSITIVE / 4.0, -0.0, f32::MAX].map(|heat| make(1).temperature(heat));
            let tokens = check_row(&gpu(), &[MASKED, f32::MIN, 1.0, 2.0], &requests);
            assert!(tokens[..2] == [3, 3] && tokens[2] != 0);
            let requests = [make(1), make(2), make(3).top_p(0.9), make(4).min_p(1.0)];
            let tokens = check_row(&gpu(), &[f32::MAX, f32::INFINITY, 0.0, f32::INFINITY].repeat(200), &requests);
            assert!(tokens.iter().all(|token| token % 2 == 1));
        }
    }

    fn a_row_without_a_valid_token_spoils_no_other() {
        let mut logits = Pattern::Bell.items::<f32>(4 * 600, 8);
        logits[600..1200].fill(MASKED);
        logits[1500] = -f32::NAN;
        for request in requests(9) {
            let tokens = check(&gpu(), &logits, &Layout::rows(4, 600), &[request; 4], 1);
            assert_eq!(Vec::from_iter(tokens.iter().map(|&token| token == NONE)), [false, true, true, false]);
        }
    }

    fn smoke_requests_come_and_go_under_one_graph() {
        let (gpu, row) = (gpu(), Pattern::Bell.items::<f32>(700, 10));
        let (first, second) = (Sampling::seeded(1).top_k(40), Sampling::new(2).top_p(0.9));
        let logits = gpu.upload(&row.repeat(3)).unwrap();
        let mut slots = gpu.slots(&[Sampling::greedy(); 2]).unwrap();
        let (mut map, mut tokens) = (gpu.zeros::<u32>(3).unwrap(), gpu.zeros(3).unwrap());
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| gpu.sample_into(rows(&logits, 700), slots.mapped(&map), &mut tokens)) };
        let graph = graph.unwrap();
        let mut step = |slot_of_row: [u32; 3]| {
            gpu.stream().memcpy_htod(&slot_of_row, &mut map).unwrap();
            graph.launch().unwrap();
            gpu.download(&tokens).unwrap()
        };
        let token = |request: Sampling, position| expected(&row, &request.position(position));

        gpu.set_slot(&mut slots, 1, &first).unwrap();
        assert_eq!(step([1, NONE, 2]), [token(first, 0), NONE, NONE]);
        gpu.set_slot(&mut slots, 0, &second).unwrap();
        assert_eq!(step([NONE, 0, 1]), [NONE, token(second, 0), token(first, 1)]);
        assert_eq!(step([0, NONE, NONE]), [token(second, 1), NONE, NONE]);
        let mut shared = step([1, 1, NONE]);
        shared.sort_unstable_by_key(|&drawn| drawn != token(first, 2));
        assert_eq!(shared[..2], [token(first, 2), token(first, 3)]);
    }

    fn bad_arguments_are_refused() {
        let (gpu, plain) = (gpu(), Sampling::seeded(0));
        for (name, request) in [
            ("temperature", plain.temperature(-1.0)),
            ("temperature", plain.temperature(f32::INFINITY)),
            ("top_p", plain.top_p(f32::NAN)),
            ("min_p", plain.min_p(1.5)),
        ] {
            assert!(matches!(gpu.slots(&[request]), Err(Error::InvalidArgument { what, .. }) if what == name));
        }
        let (logits, mut slots) = (gpu.zeros::<f32>(6).unwrap(), gpu.slots(&[plain]).unwrap());
        assert!(matches!(gpu.set_slot(&mut slots, 1, &plain), Err(Error::InvalidArgument { .. })));
        assert!(matches!(gpu.sample(rows(&logits, 3), &mut slots), Err(Error::TooLarge { size: 2, limit: 1, .. })));
        let map = gpu.zeros(3).unwrap();
        assert!(matches!(gpu.sample(rows(&logits, 3), slots.mapped(&map)), Err(Error::WrongLength { .. })));
    }
}
