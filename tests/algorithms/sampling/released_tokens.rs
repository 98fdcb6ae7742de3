//! A seed draws the same tokens in every release.
//!
//! The tokens in rank order were recorded by running this file against commit 573f367, and those in index order as that was
//! added. Never record them again: if a change makes a test fail, that change breaks users, and belongs behind a new option.

use warpkit::{Float, Gpu, History, Sampling, Slots, bf16, rows};

use crate::support::gpu;

const VOCABULARY: usize = 10_007;
const STEPS: usize = 8;

/// A request, and the tokens that it draws from `f32` logits and from `bf16` logits.
type Case = (Sampling, [[u32; STEPS]; 2]);

/// Multiples of 2⁻¹⁴ from 0 to 15. Few are large, as in a model's logits, and `bf16` rounds many to ties.
fn logit(token: usize) -> f32 {
    let hash = (token as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((hash >> 58) * (hash >> 52 & 63) * (hash >> 46 & 63)) as f32 / 16_384.0
}

/// Each slot's next tokens, all from the same logits.
fn draw<T: Float>(gpu: &Gpu, mut slots: Slots, convert: fn(f32) -> T) -> Vec<[u32; STEPS]> {
    let row = Vec::from_iter((0..VOCABULARY).map(logit).map(convert));
    let logits = gpu.upload(&row.repeat(slots.len())).unwrap();
    let steps =
        [(); STEPS].map(|()| gpu.download(&gpu.sample(rows(&logits, VOCABULARY), &mut slots).unwrap()).unwrap());
    (0..slots.len()).map(|slot| steps.each_ref().map(|tokens| tokens[slot])).collect()
}

fn check(cases: &[Case], make_slots: impl Fn(&Gpu, &[Sampling]) -> Slots) {
    let (gpu, requests) = (gpu(), Vec::from_iter(cases.iter().map(|case| case.0)));
    let from_f32 = draw(&gpu, make_slots(&gpu, &requests), |logit| logit);
    let from_bf16 = draw(&gpu, make_slots(&gpu, &requests), bf16::from_f32);
    for (slot, (request, expected)) in cases.iter().enumerate() {
        assert_eq!([from_f32[slot], from_bf16[slot]], *expected, "{request:?}");
    }
}

fn plain_cases() -> [Case; 9] {
    [
        (
            Sampling::seeded(0),
            [[4495, 5591, 4495, 158, 2052, 6829, 813, 8198], [4495, 1412, 4495, 158, 1476, 6829, 813, 3547]],
        ),
        (
            Sampling::seeded(1).temperature(0.7),
            [[4171, 8524, 9536, 4495, 7922, 3043, 6829, 7971], [5286, 4000, 2415, 4495, 7922, 7665, 6829, 7971]],
        ),
        (
            Sampling::seeded(u64::MAX).temperature(2.5),
            [[7372, 9687, 3376, 6196, 7173, 2712, 3488, 3497], [7372, 8286, 3376, 9297, 4271, 3106, 3235, 3497]],
        ),
        (
            Sampling::seeded(1).temperature(0.7).position(1 << 40),
            [[4025, 7018, 582, 8222, 6829, 4495, 7922, 6829], [4025, 975, 582, 8222, 6829, 4495, 7922, 6829]],
        ),
        (
            Sampling::seeded(2).top_k(5),
            [[6829, 7922, 4495, 7922, 6829, 6829, 4495, 6829], [6829, 7922, 4495, 7922, 6829, 6829, 4495, 6829]],
        ),
        (
            Sampling::seeded(2).temperature(4.0).top_k(3000),
            [[6572, 4807, 3895, 3689, 1290, 2132, 2008, 7518], [6572, 4807, 6474, 5837, 47, 8405, 1130, 5480]],
        ),
        (
            Sampling::seeded(3).temperature(2.0).top_p(0.6),
            [[268, 4495, 7922, 8198, 7922, 2308, 9490, 9536], [268, 4495, 7922, 3547, 7922, 2308, 401, 2132]],
        ),
        (
            Sampling::seeded(4).temperature(2.0).min_p(0.1),
            [[2216, 158, 3864, 6829, 2806, 5591, 6829, 9267], [8524, 158, 8925, 6829, 2806, 1412, 6829, 9490]],
        ),
        (
            Sampling::seeded(5).temperature(1.5).top_k(50).top_p(0.9).min_p(0.02),
            [[7411, 7411, 8524, 158, 6623, 3628, 6623, 4495], [7411, 7411, 4000, 158, 6623, 3628, 6623, 4495]],
        ),
    ]
}

/// The first has no penalty, and shares its seed with the next three. So those show what each penalty changes.
fn penalty_cases() -> [Case; 5] {
    let cold = Sampling::seeded(6).temperature(0.3);
    [
        (cold, [[7922, 6829, 6829, 6829, 4495, 6829, 6829, 7971], [7922, 6829, 6829, 6829, 4495, 6829, 6829, 7971]]),
        (
            cold.repetition_penalty(1.1),
            [[7922, 6829, 4495, 6623, 2615, 158, 4025, 2308], [7922, 6829, 4495, 6623, 2615, 158, 4025, 2308]],
        ),
        (
            cold.frequency_penalty(0.4),
            [[7922, 6829, 4495, 4495, 7922, 6829, 7971, 7863], [7922, 6829, 4495, 4495, 7922, 6829, 7971, 2615]],
        ),
        (
            cold.presence_penalty(1.5),
            [[7922, 6829, 4495, 158, 7863, 7971, 6623, 7411], [7922, 6829, 4495, 158, 2615, 7971, 6623, 7411]],
        ),
        (
            cold.top_k(20).top_p(0.9).repetition_penalty(1.05).frequency_penalty(0.2),
            [[7922, 6829, 4495, 6829, 4025, 158, 6623, 6623], [7922, 6829, 4495, 6623, 4025, 158, 6829, 6623]],
        ),
    ]
}

fn index_order_cases() -> [Case; 7] {
    [
        (
            Sampling::new(0),
            [[7922, 8931, 9534, 7971, 4495, 9191, 7922, 268], [7922, 8931, 9534, 7971, 4495, 9191, 7922, 268]],
        ),
        (
            Sampling::new(u64::MAX).temperature(0.7).position(1 << 40),
            [[1412, 9212, 4025, 328, 4495, 8931, 4495, 4495], [1412, 9212, 4025, 328, 4495, 8931, 4495, 4495]],
        ),
        (
            Sampling::new(2).top_k(5),
            [[6829, 7922, 4495, 7922, 6829, 6829, 4495, 6829], [6829, 7922, 4495, 7922, 6829, 6829, 4495, 6829]],
        ),
        (
            Sampling::new(3).temperature(2.0).top_p(0.6),
            [[7905, 3989, 2615, 3338, 3864, 1951, 6623, 8095], [8925, 3989, 2615, 3338, 3864, 1951, 6623, 8095]],
        ),
        (
            Sampling::new(4).temperature(2.0).min_p(0.1),
            [[3864, 2415, 5221, 6621, 6829, 2415, 5444, 4495], [3864, 2415, 5221, 6621, 6829, 2415, 5444, 4495]],
        ),
        (
            Sampling::new(5).temperature(3.0).top_p(0.5).min_p(0.05),
            [[4495, 6674, 3989, 3056, 9260, 6788, 6613, 5979], [4495, 1320, 3989, 3056, 9260, 6788, 6613, 5979]],
        ),
        (
            Sampling::new(6).temperature(20.0).top_p(0.02),
            [[3585, 6667, 813, 1696, 5479, 2266, 9267, 7269], [3585, 6667, 813, 4067, 7269, 2266, 9267, 7269]],
        ),
    ]
}

kernel_tests! {
    fn smoke_index_order() {
        check(&index_order_cases(), |gpu, requests| gpu.slots(requests).unwrap());
    }

    fn smoke_temperature_and_cuts() {
        check(&plain_cases(), |gpu, requests| gpu.slots(requests).unwrap());
    }

    fn smoke_penalties() {
        let prompt = Vec::from_iter((0..VOCABULARY as u32).step_by(3));
        check(&penalty_cases(), |gpu, requests| {
            let mut slots = gpu.slots_with_history(requests, VOCABULARY).unwrap();
            for slot in 0..requests.len() {
                gpu.set_history(&mut slots, slot, &History::of_prompt(&prompt)).unwrap();
            }
            slots
        });
    }
}
