use approx::assert_relative_eq;
use rand::seq::SliceRandom;
use warpkit::moe::Router;
use warpkit::{Error, Float, Gpu, Index, Routing, bf16, f16, first, reference, rows};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, rng};
use crate::support::{gpu, on_simulator};

/// Rows that are aligned for vectors take other kernels than rows that are not.
#[track_caller]
fn check<T: Item + Float>(gpu: &Gpu, pattern: Pattern, columns: usize, routing: Routing, biased: bool) {
    check_rows::<T>(gpu, pattern, (9, columns, columns + 4), routing, biased);
    check_rows::<T>(gpu, pattern, (5, columns, columns + 1), routing, biased);
}

#[track_caller]
fn check_rows<T: Item + Float>(
    gpu: &Gpu,
    pattern: Pattern,
    shape: (usize, usize, usize),
    routing: Routing,
    biased: bool,
) {
    let (tokens, columns, stride) = shape;
    let (layout, k) = (Layout::strided(tokens, columns, stride), routing.k);
    let logits = pattern.items::<T>(layout.len, columns as u64);
    let bias = Vec::from_iter(Pattern::Bell.items::<f32>(columns, 1).into_iter().map(|bias| bias / 30.0));
    let (buffer, mut weights, mut experts) =
        (gpu.upload(&logits).unwrap(), gpu.zeros(tokens * k).unwrap(), gpu.zeros(tokens * k).unwrap());
    match biased {
        true => gpu
            .route_biased_into(layout.cut(&buffer), &gpu.upload(&bias).unwrap(), routing, &mut weights, &mut experts)
            .unwrap(),
        false => gpu.route_into(layout.cut(&buffer), routing, &mut weights, &mut experts).unwrap(),
    }
    let route = |row: &std::ops::Range<usize>| {
        reference::route(&logits[row.clone()], biased.then_some(&bias), routing).unwrap()
    };
    let actual = gpu.download(&experts).unwrap().into_iter().zip(gpu.download(&weights).unwrap());
    for ((expert, weight), due) in actual.zip(layout.segments.iter().flat_map(route)) {
        let is_close = (f64::from(weight) - due.1).abs() <= 1e-5 * due.1 + 1e-37 || (weight.is_nan() && due.1.is_nan());
        assert!(expert as usize == due.0 && is_close, "{routing:?} on {pattern:?}: ({expert}, {weight}), not {due:?}");
    }
}

kernel_tests! {
    fn smoke_published_models() {
        let gpu = gpu();
        check::<f16>(&gpu, Pattern::Bell, 8, Routing::softmax(2).renormalized(), false);
        check::<bf16>(&gpu, Pattern::Bell, 160, Routing::softmax(6).groups(8, 3).scale(16.0), false);
        check::<f32>(&gpu, Pattern::Bell, 256, Routing::sigmoid(8).groups(8, 4).group_by_best_two().renormalized().scale(2.5), true);
        check::<f32>(&gpu, Pattern::Bell, 384, Routing::sigmoid(8).renormalized(), true);
    }

    fn every_pattern_and_size_of_group() {
        let gpu = gpu();
        for (columns, groups, kept, k) in [(1, 1, 1, 1), (35, 5, 2, 14), (32, 32, 3, 3), (65, 1, 1, 32), (512, 2, 1, 9), (513, 3, 2, 40), (4, 1, 1, 4), (60, 1, 1, 4), (60, 3, 1, 20), (128, 32, 5, 17), (1000, 1, 1, 32), (2040, 17, 3, 5)] {
            for pattern in Pattern::ALL {
                check::<f32>(&gpu, pattern, columns, Routing::softmax(k).groups(groups, kept), false);
                check::<bf16>(&gpu, pattern, columns, Routing::sigmoid(k).groups(groups, kept), false);
                check::<f32>(&gpu, pattern, columns, Routing::sigmoid(k).groups(groups, kept).renormalized(), false);
            }
            check::<f32>(&gpu, Pattern::Bell, columns, Routing::softmax(k).groups(groups, kept).renormalized(), true);
        }
        // The options that the kernels have as constants.
        for (columns, pattern) in [64, 224, 512, 1024].into_iter().flat_map(|columns| Pattern::ALL.map(|pattern| (columns, pattern))) {
            check::<f32>(&gpu, pattern, columns, Routing::softmax(9).renormalized(), false);
        }
        for (columns, groups) in [64, 224, 512, 1024].into_iter().flat_map(|columns| [(columns, 1), (columns, 8)]) {
            check::<f32>(&gpu, Pattern::Bell, columns, Routing::sigmoid(7).groups(groups, 1).renormalized(), true);
        }
        check::<f32>(&gpu, Pattern::Constant, 12, Routing::sigmoid(5).groups(6, 3).group_by_best_two(), false);
    }

    fn smoke_many_experts_or_a_large_k() {
        let gpu = gpu();
        check::<bf16>(&gpu, Pattern::Bell, 896, Routing::sigmoid(16).renormalized(), true);
        check::<f32>(&gpu, Pattern::Bell, 2048, Routing::softmax(64).groups(16, 3).renormalized(), false);
        check::<f16>(&gpu, Pattern::Bell, 33, Routing::softmax(33), false);
    }

    fn f16_logits_keep_every_bit() {
        let gpu = gpu();
        for pattern in [Pattern::Bits, Pattern::SparseBits, Pattern::Extremes] {
            check::<f16>(&gpu, pattern, 64, Routing::sigmoid(32), false);
            check::<f16>(&gpu, pattern, 64, Routing::softmax(64).renormalized(), false);
        }
    }

    // The kernels first compare logits that are rounded to a scale below the best.
    fn logits_that_rounding_would_confuse_keep_their_order() {
        let (gpu, mut rng) = (gpu(), rng(0));
        let kinds: [fn(u32) -> f32; 6] = [
            |at| f32::from_bits(5f32.to_bits() + at % 5),
            |at| (at / 2) as f32 + f32::from_bits(0x3500_0000 + at),
            |at| at as f32 * -4.1,
            |at| 1e9 + (at * 64) as f32,
            |at| [0.0, -0.0, 1e-45, -1e-45][at as usize % 4],
            |at| if at < 3 { f32::INFINITY } else { at as f32 },
        ];
        for (experts, groups, kept) in [(128, 1, 1), (256, 8, 4), (160, 8, 3), (512, 1, 1), (896, 1, 1), (2048, 2, 1)] {
            let mut logits = vec![f32::NEG_INFINITY; kinds.len() * experts];
            for (row, kind) in logits.chunks_mut(experts).zip(kinds) {
                row.iter_mut().zip(0..40).for_each(|(logit, at)| *logit = kind(at));
                row.shuffle(&mut rng);
            }
            for routing in [1, 2, 9, 32].map(|k| Routing::sigmoid(k).groups(groups, kept)) {
                let routes = gpu.route(rows(&gpu.upload(&logits).unwrap(), experts), routing).unwrap();
                let due = logits.chunks(experts).flat_map(|row| reference::route(row, None, routing).unwrap());
                let due = Vec::from_iter(due.map(|(expert, _)| expert as u32));
                assert_same_bits(&gpu.download(&routes.experts).unwrap(), &due, (experts, routing));
            }
        }
    }

    fn the_least_step_in_a_bias_decides() {
        let gpu = gpu();
        for experts in [64, 896, 1500] {
            // Every score is 1/2, so the sums are exact.
            let bias = Vec::from_iter((0..experts).map(|expert| (expert * 7 % 11) as f32 * f32::EPSILON));
            let (logits, on_card) = (gpu.zeros::<f32>(experts).unwrap(), gpu.upload(&bias).unwrap());
            let routes = gpu.route(&logits, Router::new(Routing::sigmoid(16).renormalized()).bias(&on_card)).unwrap();
            let due = Vec::from_iter(reference::top_k(&bias, 16).into_iter().map(|expert| expert as u32));
            assert_eq!(gpu.download(&routes.experts).unwrap(), due);
        }
    }

    fn many_tokens() {
        let (gpu, tokens) = (gpu(), if on_simulator() { 301 } else { 20_001 });
        check_rows::<f32>(&gpu, Pattern::Bell, (tokens, 256, 256), Routing::softmax(8).renormalized(), false);
        check_rows::<bf16>(&gpu, Pattern::Bell, (tokens, 33, 33), Routing::softmax(2), false);
    }

    fn tokens_past_the_live_ones_get_no_experts() {
        let (gpu, routing) = (gpu(), Routing::softmax(2).renormalized());
        for experts in [8, 9] {
            let logits = gpu.upload(&Pattern::Extremes.items::<f32>(6 * experts, 1)).unwrap();
            let all = gpu.route(rows(&logits, experts), routing).unwrap();
            for live in [0, 4, u32::MAX] {
                let count = gpu.upload(&[live]).unwrap();
                let routes = gpu.route(rows(&logits, experts), Router::new(routing).live_tokens(&count)).unwrap();
                let (mut experts, mut weights) = (gpu.download(&all.experts).unwrap(), gpu.download(&all.weights).unwrap());
                experts[2 * live.min(6) as usize..].fill(u32::NONE);
                weights[2 * live.min(6) as usize..].fill(0.0);
                assert_same_bits(&gpu.download(&routes.experts).unwrap(), &experts, live);
                assert_same_bits(&gpu.download(&routes.weights).unwrap(), &weights, live);
            }
        }
    }

    fn renormalized_weights_survive_underflow() {
        let gpu = gpu();
        for (experts, k, logit) in [(256, 8, -100f32), (256, 8, -1e8), (896, 64, f32::MIN)] {
            let routes = gpu.route(&gpu.upload(&vec![logit; experts]).unwrap(), Routing::sigmoid(k).renormalized()).unwrap();
            assert_eq!(gpu.download(&routes.weights).unwrap(), vec![1.0 / k as f32; k]);
        }

        // The bias chooses the last two experts, however unlikely they are beside the first.
        let (bias, never) = (gpu.upload(&[0.0, 3.0, 2.0]).unwrap(), f32::NEG_INFINITY);
        let share = |gap: f64| 1.0 / (1.0 + gap.exp());
        for (logits, due) in [
            ([0.0, -900.0, -901.0], [share(-1.0), share(1.0)]),
            ([0.0, -80.0, -90.0], [share(-10.0), share(10.0)]),
            ([0.0, never, -500.0], [0.0, 1.0]),
            ([0.0, never, never], [0.0, 0.0]),
        ] {
            for routing in [Routing::sigmoid(2).renormalized(), Routing::softmax(2).renormalized()] {
                let (mut weights, mut experts) = (gpu.zeros(2).unwrap(), gpu.zeros(2).unwrap());
                gpu.route_biased_into(&gpu.upload(&logits).unwrap(), &bias, routing, &mut weights, &mut experts).unwrap();
                let on_cpu = reference::route(&logits, Some(&[0.0, 3.0, 2.0]), routing).unwrap();
                for ((weight, on_cpu), due) in gpu.download(&weights).unwrap().into_iter().zip(on_cpu).zip(due) {
                    assert_relative_eq!(f64::from(weight), due, max_relative = 1e-5);
                    assert_relative_eq!(on_cpu.1, due, max_relative = 1e-12);
                }
            }
        }
    }

    fn bad_arguments_are_refused() {
        let (gpu, two) = (gpu(), Routing::softmax(2));
        for (experts, routing) in [
            (2049, two), (1, two), (8, Routing::softmax(0)), (128, Routing::softmax(65)), (8, two.groups(0, 0)), (8, two.groups(3, 1)),
            (8, two.groups(2, 3)), (8, two.groups(8, 1)), (66, two.groups(33, 2)), (8, two.groups(8, 4).group_by_best_two()), (8, two.scale(f32::NAN)),
        ] {
            let refused = gpu.route(&gpu.zeros::<f32>(experts).unwrap(), routing);
            assert!(matches!(refused, Err(Error::InvalidArgument { .. } | Error::TooLarge { .. })), "{routing:?}");
        }
        let (logits, count) = (gpu.zeros::<f32>(8).unwrap(), gpu.zeros::<u32>(1).unwrap());
        assert!(matches!(gpu.route(first(&logits, &count), two), Err(Error::InvalidArgument { .. })));
        let (bias, counts) = (gpu.zeros::<f32>(7).unwrap(), gpu.zeros::<u32>(2).unwrap());
        for router in [Router::new(two).bias(&bias), Router::new(two).live_tokens(&counts)] {
            assert!(matches!(gpu.route(&logits, router), Err(Error::WrongLength { .. })));
        }
    }
}
