//! Softmax, log-softmax and log-sum-exp.

use warpkit::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use warpkit::{Float, Gpu, Holds, bf16, f16, reference, rows, segments};

use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, tuned};
use crate::support::reductions::*;

/// Allows an error of `floor`, and a relative one of a rounding to `R` or some roundings to `f32`.
#[track_caller]
fn assert_close<R: Float>(actual: &[R], expected: &[f64], floor: f64) {
    let relative = if size_of::<R>() == 2 { 4e-3 } else { 1e-5 };
    assert_eq!(actual.len(), expected.len());
    for (i, (actual, &expected)) in actual.iter().map(|it| f64::from(it.as_())).zip(expected).enumerate() {
        let is_close = expected.is_finite() && (actual - expected).abs() <= floor + relative * expected.abs();
        let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(is_close || is_same, "number {i} is {actual}, not {expected}");
    }
}

fn check<T: Float + Item, R: Float + Holds<T>>(gpu: &Gpu, items: &[T], layout: &Layout, shift: usize) {
    let buffer = shifted(gpu, items, shift);
    let view = buffer.as_view().slice(shift..);
    let expected = |of: fn(&[T]) -> Vec<f64>| {
        let mut all = vec![0.0; items.len()];
        layout.segments.iter().for_each(|at| all[at.clone()].copy_from_slice(&of(&items[at.clone()])));
        all
    };
    let mut results = gpu.zeros::<R>(items.len()).unwrap();
    gpu.softmax_into(layout.cut(&view), &mut results).unwrap();
    assert_close(
        &gpu.download(&results).unwrap(),
        &expected(reference::softmax),
        if size_of::<R>() == 2 { 1e-7 } else { 1e-30 },
    );
    gpu.log_softmax_into(layout.cut(&view), &mut results).unwrap();
    assert_close(&gpu.download(&results).unwrap(), &expected(reference::log_softmax), 1e-5);

    let mut sums = gpu.uninit::<R>(layout.segments.len()).unwrap();
    gpu.log_sum_exp_into(layout.cut(&view), &mut sums).unwrap();
    let expected = Vec::from_iter(layout.segments.iter().map(|at| reference::log_sum_exp(&items[at.clone()])));
    assert_close(&gpu.download(&sums).unwrap(), &expected, 1e-5);
}

fn every_shape<T: Float + Item, R: Float + Holds<T>>(gpu: &Gpu) {
    for layout in &shapes(gpu) {
        check::<T, R>(gpu, &Pattern::Bell.items(layout.len, 1), layout, 0);
    }
}

kernel_tests! {
    fn smoke_every_type_and_shape() {
        let gpu = small_tiles(&gpu());
        [every_shape::<f32, f32>, every_shape::<f16, f16>, every_shape::<bf16, bf16>, every_shape::<bf16, f32>]
            .iter().for_each(|check| check(&gpu));
    }

    fn lengths_and_alignments_around_every_edge() {
        let gpu = small_tiles(&gpu());
        for (i, layout) in edges(&gpu).iter().enumerate() {
            check::<f32, f32>(&gpu, &Pattern::Bell.items(layout.len, 2), layout, i % 4);
        }
    }

    /// These rows are too long for one block, so with clusters of one they need a cooperative grid.
    fn smoke_clusters_a_grid_and_two_launches() {
        for cluster in [0, 1, 2, 16] {
            let gpu = tuned(&gpu(), "softmax", &[("cluster", cluster)]);
            let ragged = Layout::ragged_rows_from(&gpu, 10_300, &[(3, 10_290), (0, 0), (90, 7), (0, 2001)]);
            for layout in [Layout::rows(1, 41_000), ragged] {
                check::<f32, f32>(&gpu, &Pattern::Bell.items(layout.len, 3), &layout, 0);
            }
        }
    }

    fn a_grid_takes_more_rows_than_it_holds_at_once() {
        let gpu = tuned(&gpu(), "softmax", &[("cluster", 1)]);
        let count = gpu.stream().context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as usize * 3;
        let layout = Layout::strided(count, 10_243, 10_250);
        check::<bf16, bf16>(&gpu, &Pattern::Bell.items(layout.len, 5), &layout, 0);
    }

    fn where_a_row_lies_does_not_change_its_bits() {
        let (gpu, items) = (gpu(), Pattern::Bell.items::<f16>(3 * 2600, 6));
        let [aligned, other] = [0, 1].map(|shift| {
            let mut buffer = shifted(&gpu, &items, shift);
            gpu.softmax_in_place(rows(&mut buffer.as_view_mut().slice_mut(shift..), 2600)).unwrap();
            gpu.download(&buffer).unwrap().split_off(shift)
        });
        assert_same_bits(&aligned, &other, "softmax");
    }

    fn masked_huge_and_undefined_rows() {
        let (gpu, low, high) = (gpu(), f32::NEG_INFINITY, f32::INFINITY);
        let rows = [[low, low], [low, 3.0], [high, 1.0], [high, high], [f32::NAN, 0.0], [3e38, 3e38], [-1e30, -1e30]];
        for repeats in [1, 300] {
            let items = Vec::from_iter(rows.iter().flatten().flat_map(|&item| vec![item; repeats]));
            check::<f32, f32>(&gpu, &items, &Layout::rows(rows.len(), 2 * repeats), 0);
            check::<f32, f32>(&gpu, &items, &Layout::ragged(&gpu, &rows.map(|_| 2 * repeats), 0), 0);
        }
    }

    fn in_place_gives_the_same_bits() {
        let gpu = gpu();
        for layout in [Layout::rows(3, 1001), Layout::ragged(&gpu, &[700, 0, 9], 0)] {
            let mut items = gpu.upload(&Pattern::Bell.items::<f32>(layout.len, 4)).unwrap();
            let apart = gpu.log_softmax(layout.cut(&items)).unwrap();
            gpu.log_softmax_in_place(layout.cut(&mut items)).unwrap();
            assert_same_bits(&gpu.download(&items).unwrap(), &gpu.download(&apart).unwrap(), "log-softmax");
            let apart = gpu.softmax(layout.cut(&items)).unwrap();
            gpu.softmax_in_place(layout.cut(&mut items)).unwrap();
            assert_same_bits(&gpu.download(&items).unwrap(), &gpu.download(&apart).unwrap(), "softmax");
        }
    }

    fn smoke_bad_offsets_stay_in_bounds() {
        let gpu = small_tiles(&gpu());
        let mut items = gpu.zeros::<f32>(3000).unwrap();
        for offsets in BAD_OFFSETS.map(|offsets| gpu.upload(offsets).unwrap()) {
            gpu.softmax_in_place(segments(&mut items, &offsets)).unwrap();
        }
        every_shape::<f32, f32>(&gpu);
    }

    fn results_of_f64_are_refused() {
        let gpu = gpu();
        let (items, mut results) = (gpu.zeros::<f32>(1).unwrap(), gpu.zeros::<f64>(1).unwrap());
        for refused in [gpu.softmax_into(&items, &mut results), gpu.log_sum_exp_into(&items, &mut results)] {
            assert!(matches!(refused, Err(warpkit::Error::InvalidArgument { what: "the results of a softmax", .. })));
        }
    }

    fn a_graph_sees_new_input() {
        let gpu = tuned(&gpu(), "softmax", &[("cluster", 0)]);
        let check = |items: &[f32], results: &[f32]| assert_close(results, &reference::softmax(items), 0.0);
        replay(&gpu, (9000, 9000), |gpu, items, results| gpu.softmax_into(items, results), check);
    }
}
