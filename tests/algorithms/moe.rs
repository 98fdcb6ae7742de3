use approx::assert_relative_eq;
use warpkit::{Error, Float, Gpu, Routing, bf16, f16, first, reference};

use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern};

#[track_caller]
fn check<T: Item + Float>(gpu: &Gpu, pattern: Pattern, columns: usize, routing: Routing, biased: bool) {
    let (layout, k) = (Layout::strided(9, columns, columns + 1), routing.k);
    let logits = pattern.items::<T>(layout.len, columns as u64);
    let bias = Vec::from_iter(Pattern::Bell.items::<f32>(columns, 1).into_iter().map(|bias| bias / 30.0));
    let (buffer, mut weights, mut experts) =
        (gpu.upload(&logits).unwrap(), gpu.zeros(9 * k).unwrap(), gpu.zeros(9 * k).unwrap());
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
        for (columns, groups, kept, k) in [(1, 1, 1, 1), (35, 5, 2, 14), (32, 32, 3, 3), (65, 1, 1, 32), (512, 2, 1, 9), (513, 3, 2, 40)] {
            for pattern in Pattern::ALL {
                check::<f32>(&gpu, pattern, columns, Routing::softmax(k).groups(groups, kept), false);
                check::<bf16>(&gpu, pattern, columns, Routing::sigmoid(k).groups(groups, kept), false);
                check::<f32>(&gpu, pattern, columns, Routing::sigmoid(k).groups(groups, kept).renormalized(), false);
            }
            check::<f32>(&gpu, Pattern::Bell, columns, Routing::softmax(k).groups(groups, kept).renormalized(), true);
        }
        check::<f32>(&gpu, Pattern::Constant, 12, Routing::sigmoid(5).groups(6, 3).group_by_best_two(), false);
    }

    fn smoke_many_experts_or_a_large_k() {
        let gpu = gpu();
        check::<bf16>(&gpu, Pattern::Bell, 896, Routing::sigmoid(16).renormalized(), true);
        check::<f32>(&gpu, Pattern::Bell, 2048, Routing::softmax(64).groups(16, 3).renormalized(), false);
        check::<f16>(&gpu, Pattern::Bell, 33, Routing::softmax(33), false);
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
    }
}
