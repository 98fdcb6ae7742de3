use rand::Rng;
use warpkit::moe::{Aligned, Alignment, Router, Routing};
use warpkit::{AnyIndex, Diagnostics, Error, Float, Gpu, bf16, f16, reference, rows};

use crate::support::inputs::{Item, Pattern, assert_same_bits, rng};
use crate::support::watched::Watched;
use crate::support::{gpu, on_simulator};

#[track_caller]
fn assert_aligned(gpu: &Gpu, actual: &Aligned, ids: &[usize], experts: usize, block_size: usize) {
    let (due, case) = (reference::align(ids, experts, block_size).unwrap(), (ids.len(), experts, block_size));
    for (name, actual, due) in [
        ("offsets", &actual.offsets, due.offsets),
        ("total", &actual.total, due.total),
        ("places", &actual.places, due.places),
        ("routes", &actual.routes, due.routes),
        ("block_experts", &actual.block_experts, due.block_experts),
    ] {
        assert_same_bits(&gpu.download(actual).unwrap(), &due, (name, case));
    }
}

#[track_caller]
fn check<I: AnyIndex + TryInto<usize>>(gpu: &Gpu, ids: &[I], experts: usize, block_size: usize) {
    let aligned = gpu.align(&gpu.upload(ids).unwrap(), Alignment::new(experts, block_size)).unwrap();
    let ids = Vec::from_iter(ids.iter().map(|&id| id.try_into().unwrap_or(usize::MAX)));
    assert_aligned(gpu, &aligned, &ids, experts, block_size);
}

/// A few are out of range, at either end.
fn random_ids(routes: usize, experts: usize) -> Vec<i32> {
    let mut rng = rng(routes as u64);
    Vec::from_iter((0..routes).map(|_| rng.random_range(-1..=experts as i32)))
}

/// The fused call must give what the two calls give, and again when it is repeated.
#[track_caller]
fn check_fused<T: Item + Float>(gpu: &Gpu, (tokens, experts): (usize, usize), router: Router, block_size: usize) {
    for seed in 0..2 {
        let logits = gpu.upload(&Pattern::Bell.items::<T>(tokens * experts, seed)).unwrap();
        let due = gpu.route(rows(&logits, experts), router).unwrap();
        let (routes, aligned) =
            gpu.route_and_align(rows(&logits, experts), router, Alignment::new(experts, block_size)).unwrap();
        let ids = gpu.download(&due.experts).unwrap();
        assert_same_bits(&gpu.download(&routes.experts).unwrap(), &ids, (tokens, router));
        assert_same_bits(
            &gpu.download(&routes.weights).unwrap(),
            &gpu.download(&due.weights).unwrap(),
            (tokens, router),
        );
        assert_aligned(gpu, &aligned, &Vec::from_iter(ids.into_iter().map(|id| id as usize)), experts, block_size);
    }
}

kernel_tests! {
    fn smoke_every_kernel() {
        let gpu = gpu();
        for (routes, experts, block_size) in [(8, 256, 16), (700, 2048, 3), (8200, 60, 64)] {
            check(&gpu, &random_ids(routes, experts), experts, block_size);
        }
        check_fused::<f32>(&gpu, (2, 256), Routing::softmax(8).renormalized().into(), 16);
        check_fused::<bf16>(&gpu, (21, 128), Routing::sigmoid(4).groups(4, 2).into(), 8);
    }

    fn every_size_at_its_edges() {
        let gpu = gpu();
        for routes in [0, 1, 9, 32, 33, 513] {
            for (experts, block_size) in [(1, 1), (31, 7), (32, 128), (257, 2), (1056, 48), (2047, 1)] {
                check(&gpu, &random_ids(routes, experts), experts, block_size);
            }
        }
        for routes in [512, 4097, 8192, 8193] {
            check(&gpu, &random_ids(routes, 70), 70, 24);
        }
        check(&gpu, &[0; 3], 1, 1 << 16);
        check(&gpu, &[0; 33], 1, 1 << 16);
    }

    fn tiles_of_several_rounds() {
        let (gpu, routes) = (gpu(), if on_simulator() { 70_001 } else { 3_000_001 });
        check(&gpu, &random_ids(routes, 100), 100, 96);
    }

    fn routes_that_all_agree_or_are_all_dropped() {
        let gpu = gpu();
        for routes in [32, 1024, 9000] {
            check(&gpu, &vec![255u32; routes], 256, 16);
            check(&gpu, &vec![u32::MAX; routes], 256, 16);
            check(&gpu, &Vec::from_iter((0..routes as u32).map(|route| route % 8 * 256 + 255)), 2048, 5);
        }
    }

    fn wide_ids_are_not_cut_short() {
        let gpu = gpu();
        check(&gpu, &[1i64, -1, 1 << 32, 0, i64::MIN, 1], 2, 4);
        check(&gpu, &[1u64, u64::MAX, (1 << 32) + 1, 4097], 2, 4);
    }

    fn a_map_keeps_the_local_experts() {
        let gpu = gpu();
        let map = Vec::from_iter((0..64i64).map(|expert| if expert % 4 == 1 { 15 - expert / 4 } else { [-1, 16, 1 << 32][expert as usize % 3] }));
        let local = |id: i64| usize::try_from(id).ok().and_then(|id| map.get(id)).map_or(usize::MAX, |&local| local as usize);
        let (wide, narrow) = (gpu.upload(&map).unwrap(), gpu.upload(&Vec::from_iter(map.iter().map(|&id| id.min(99) as i32))).unwrap());
        for alignment in [Alignment::new(16, 4).expert_map(&wide), Alignment::new(16, 4).expert_map(&narrow)] {
            for tokens in [3, 50, 400] {
                let ids = random_ids(tokens * 4, 64);
                let aligned = gpu.align(&gpu.upload(&ids).unwrap(), alignment).unwrap();
                assert_aligned(&gpu, &aligned, &Vec::from_iter(ids.iter().map(|&id| local(id.into()))), 16, 4);

                let logits = gpu.upload(&Pattern::Bell.items::<f32>(tokens * 64, 1)).unwrap();
                let (routes, aligned) = gpu.route_and_align(rows(&logits, 64), Routing::softmax(4), alignment).unwrap();
                let ids = gpu.download(&routes.experts).unwrap();
                assert_aligned(&gpu, &aligned, &Vec::from_iter(ids.iter().map(|&id| local(id.into()))), 16, 4);
            }
        }
    }

    fn results_at_any_address_leave_their_neighbours_alone() {
        let (gpu, alignment) = (gpu(), Alignment::new(5, 3));
        for (routes, margin) in [(1, 1), (9, 2), (1100, 3)] {
            let ids = Vec::from_iter((0..routes).map(|route| route % 6));
            let due = reference::align(&ids, 5, 3).unwrap();
            let due = [due.routes, due.block_experts, due.offsets, due.total, due.places];
            let mut buffers = due.each_ref().map(|due| gpu.upload(&vec![77u32; due.len() + 2 * margin]).unwrap());
            let mut views = buffers.each_mut().map(|buffer| buffer.as_view_mut());
            let [a, b, c, d, e] = views.each_mut().map(|view| view.slice_mut(margin..view.len() - margin));
            let ids = gpu.upload(&Vec::from_iter(ids.iter().map(|&id| id as u32))).unwrap();
            gpu.align_into(&ids, alignment, &mut Aligned::new(a, b, c, d, e)).unwrap();
            for (buffer, due) in buffers.iter().zip(due) {
                assert_eq!(gpu.download(buffer).unwrap(), [vec![77; margin], due, vec![77; margin]].concat());
            }
        }
    }

    fn the_fused_call_equals_the_two() {
        let gpu = gpu();
        let (bias, live) = (gpu.upload(&Pattern::Bell.items::<f32>(256, 9)).unwrap(), gpu.upload(&[7u32]).unwrap());
        let deepseek_v3 = Router::new(Routing::sigmoid(8).groups(8, 4).group_by_best_two().renormalized()).bias(&bias);
        for tokens in [0, 1, 2, 3, 8, 9, 64, 65] {
            check_fused::<f32>(&gpu, (tokens, 256), deepseek_v3, 16);
        }
        check_fused::<f32>(&gpu, (8, 256), deepseek_v3.live_tokens(&live), 16);
        check_fused::<f32>(&gpu, (30, 256), deepseek_v3.live_tokens(&live), 16);
        check_fused::<f16>(&gpu, (16, 384), Routing::softmax(32).into(), 4);
        check_fused::<bf16>(&gpu, (11, 896), Routing::sigmoid(16).renormalized().into(), 32);
        // Every token of a batch that fills the block goes to the same experts.
        check_fused::<f32>(&gpu, (128, 4), Routing::softmax(4).into(), 3);
        for tokens in [1, 4, 5] {
            check_fused::<f32>(&gpu, (tokens, 1024), Routing::softmax(3).into(), 2);
        }
        check_fused::<f32>(&gpu, (11, 35), Routing::softmax(3).into(), 2);
    }

    fn a_decode_batch_is_one_launch() {
        let watched = Watched::new("launch", Diagnostics::default());
        for (tokens, launches) in [(1, 1), (64, 1), (65, 2)] {
            let logits = watched.gpu.zeros::<bf16>(tokens * 128).unwrap();
            watched.gpu.route_and_align(rows(&logits, 128), Routing::softmax(8), Alignment::new(128, 16)).unwrap();
            assert_eq!(watched.take().lines().count(), launches);
        }
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let (ids, no_map) = (gpu.zeros::<u32>(4).unwrap(), gpu.zeros::<i32>(0).unwrap());
        for alignment in [Alignment::new(0, 1), Alignment::new(1, 0), Alignment::new(2, 2).expert_map(&no_map)] {
            assert!(matches!(gpu.align(&ids, alignment), Err(Error::InvalidArgument { .. })), "{alignment:?}");
        }
        for (experts, block_size, routes) in [(2049, 1, 4), (1, 65_537, 4), (1, 1, 1 << 31), (2048, 65_536, (1 << 31) - (1 << 20))] {
            assert!(matches!(Alignment::new(experts, block_size).capacity(routes), Err(Error::TooLarge { .. })));
        }
        let (alignment, logits) = (Alignment::new(2, 2), gpu.upload(&[1f32; 8]).unwrap());
        for wrong in 0..5 {
            let mut aligned = Aligned::zeros(&gpu, 4, alignment).unwrap();
            let Aligned { routes, block_experts, offsets, total, places, .. } = &mut aligned;
            *[routes, block_experts, offsets, total, places][wrong] = gpu.zeros(9).unwrap();
            assert!(matches!(gpu.align_into(&ids, alignment, &mut aligned), Err(Error::WrongLength { .. })));

            let (mut weights, mut experts) = (gpu.zeros(4).unwrap(), gpu.zeros(4).unwrap());
            let fused = gpu.route_and_align_into(rows(&logits, 2), Routing::softmax(1), alignment, &mut weights, &mut experts, &mut aligned);
            assert!(matches!(fused, Err(Error::WrongLength { .. })));
            assert_eq!(gpu.download(&weights).unwrap(), [0.0; 4]);
        }
    }
}
