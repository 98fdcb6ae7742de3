//! Reductions, argmin and argmax.

use rand::Rng;
use warpkit::{Error, Gpu, Holds, Index, Op, bf16, f16, reference, rows, segments};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, rng, tuned};
use crate::support::reductions::*;
use crate::support::{gpu, on_simulator};

fn check<T: Item, R: Holds<T>>(gpu: &Gpu, items: &[T], layout: &Layout, op: Op, shift: usize) {
    let buffer = shifted(gpu, items, shift);
    let view = buffer.as_view().slice(shift..);
    let mut results = gpu.uninit::<R>(layout.segments.len()).unwrap();
    gpu.reduce_into(layout.cut(&view), op, &mut results).unwrap();
    let each = || layout.segments.iter().map(|segment| &items[segment.clone()]);
    let case = (op, layout.len, layout.segments.len(), shift);
    let expected = Vec::from_iter(each().map(|items| reference::reduce::<T, R>(items, op)));
    assert_same_bits(&gpu.download(&results).unwrap(), &expected, case);

    let (indices, find): (_, fn(&[T]) -> _) = match op {
        Op::Min => (gpu.argmin(layout.cut(&view)), reference::argmin),
        Op::Max => (gpu.argmax(layout.cut(&view)), reference::argmax),
        _ => return,
    };
    let expected = Vec::from_iter(each().map(|items| find(items).map_or(u32::NONE, |at| at as u32)));
    assert_same_bits(&gpu.download(&indices.unwrap()).unwrap(), &expected, case);
}

fn check_exact<T: Item, R: Holds<T>>(gpu: &Gpu, layout: &Layout, op: Op, shift: usize) {
    check::<T, R>(gpu, &exact_items(op, layout.len, layout.len as u64), layout, op, shift);
}

fn every_operator<T: Item>(gpu: &Gpu) {
    for layout in &shapes(gpu)[1..3] {
        operators::<T>().iter().for_each(|&op| check_exact::<T, T>(gpu, layout, op, 0));
    }
}

fn extremes<T: Item>(gpu: &Gpu) {
    let layouts = [Layout::rows(40, 3), Layout::rows(3, 90), Layout::ragged(gpu, &[1, 2, 2, 3, 1, 90, 2], 0)];
    for (pattern, layout) in
        [Pattern::Extremes, Pattern::Tied].into_iter().flat_map(|it| layouts.iter().map(move |at| (it, at)))
    {
        [Op::Min, Op::Max].into_iter().for_each(|op| check::<T, T>(gpu, &pattern.items(layout.len, 1), layout, op, 1));
    }
}

fn wider<T: Item, R: Holds<T>>(gpu: &Gpu) {
    for layout in &shapes(gpu) {
        [Op::Sum, Op::Product].into_iter().for_each(|op| check_exact::<T, R>(gpu, layout, op, 0));
    }
}

kernel_tests! {
    fn smoke_every_type_and_operator() {
        for_each_type!(every_operator(&small_tiles(&gpu())));
    }

    fn smoke_wider_results() {
        let gpu = small_tiles(&gpu());
        [wider::<u8, u32>, wider::<u8, u64>, wider::<u32, u64>, wider::<i32, i64>, wider::<f16, f32>, wider::<bf16, f32>]
            .iter().for_each(|check| check(&gpu));
        wider::<f32, f64>(&gpu);
    }

    fn a_sum_into_f64_keeps_what_f32_would_round_away() {
        let gpu = gpu();
        let (items, mut sum) = (gpu.upload(&[1e9f32, 1.0, 0.5]).unwrap(), gpu.zeros::<f64>(1).unwrap());
        gpu.reduce_into(&items, Op::Sum, &mut sum).unwrap();
        assert_eq!(gpu.download(&sum).unwrap(), [1_000_000_001.5]);
    }

    fn nans_zeros_and_ties_keep_their_place() {
        for_each_type!(extremes(&small_tiles(&gpu())));
    }

    fn lengths_and_alignments_around_every_edge() {
        let gpu = gpu();
        let split = tuned(&gpu, "reduce", &[("threads", 128), ("vectors", 1)]);
        for (i, layout) in edges(&gpu).iter().enumerate() {
            check_exact::<f32, f32>(&small_tiles(&gpu), layout, Op::Sum, i % 4);
            check_exact::<u32, u32>(&split, layout, Op::Sum, 0);
            check_exact::<i16, i16>(&split, layout, Op::Max, i % 8);
        }
    }

    fn ragged_segments_of_every_scale() {
        let (gpu, mut rng) = (gpu(), rng(3));
        let long_shares = tuned(&gpu, "segments", &[("threads", 64), ("vectors", 16)]);
        for longest in [3, 40, 100, 1500] {
            let lengths = Vec::from_iter((0..12_000 / (longest + 16)).map(|_| rng.random_range(0..=longest)));
            let layout = Layout::ragged(&gpu, &lengths, 3);
            check_exact::<f32, f32>(&long_shares, &layout, Op::Sum, 0);
            check_exact::<u8, u8>(&long_shares, &layout, Op::Max, 1);
            check_exact::<u64, u64>(&gpu, &layout, Op::Xor, 0);
        }
    }

    fn smoke_blocks_take_whole_segments() {
        let gpu = gpu();
        for_each_type!(extremes(&gpu));
        for lengths in [&[0, 3, 700, 0, 1, 40][..], &[2, 9000, 0, 5], &[3; 200]] {
            check_exact::<f32, f32>(&gpu, &Layout::ragged(&gpu, lengths, 3), Op::Sum, 1);
        }
    }

    fn segments_that_fit_their_blocks_and_that_do_not() {
        let gpu = gpu();
        for (i, layout) in batches(&gpu).iter().enumerate() {
            check_exact::<f32, f32>(&gpu, layout, Op::Sum, i % 4);
            check_exact::<u8, u64>(&gpu, layout, Op::Sum, i % 16);
            check_exact::<i64, i64>(&gpu, layout, Op::Min, 0);
        }
    }

    fn smoke_very_short_rows() {
        let gpu = gpu();
        for (rows, columns, stride) in [(1, 1, 1), (9, 32, 33), (20, 11, 11), (700, 7, 9)] {
            let layout = Layout::strided(rows, columns, stride);
            [Op::Sum, Op::Max].into_iter().for_each(|op| check_exact::<f32, f32>(&gpu, &layout, op, 1));
        }
        check_exact::<u8, u32>(&gpu, &Layout::rows(if on_simulator() { 17_001 } else { 1_000_001 }, 2), Op::Sum, 3);
    }

    fn many_very_short_rows() {
        let (gpu, rows) = (gpu(), if on_simulator() { 25_003 } else { 3_000_003 });
        check_exact::<f32, f32>(&gpu, &Layout::rows(rows, 3), Op::Min, 0);
        check_exact::<bf16, f32>(&gpu, &Layout::strided(rows, 5, 6), Op::Sum, 1);
        check_exact::<u8, u8>(&gpu, &Layout::rows(rows, 15), Op::Max, 0);
        check_exact::<u64, u64>(&gpu, &Layout::rows(rows, 1), Op::Product, 0);
    }

    fn smoke_a_segment_spans_more_than_a_window_of_tiles() {
        let gpu = small_tiles(&gpu());
        check_exact::<u64, u64>(&gpu, &Layout::ragged(&gpu, &[300, 140 * TILE / 2, 0, 5], 1), Op::Sum, 0);
    }

    fn smoke_long_rows_are_split() {
        for layout in [Layout::whole(40_001), Layout::strided(2, 9000, 9001)] {
            [Op::Sum, Op::Min].into_iter().for_each(|op| check_exact::<f32, f32>(&gpu(), &layout, op, 0));
        }
    }

    fn infinities_are_items_and_nothing_has_no_index() {
        let (gpu, infinity) = (gpu(), f32::INFINITY);
        let argmax = |items: &[f32]| gpu.download(&gpu.argmax(&gpu.upload(items).unwrap()).unwrap()).unwrap();
        assert_eq!([argmax(&[-infinity]), argmax(&[-infinity; 2]), argmax(&[])], [[0], [0], [u32::NONE]]);
        let least = gpu.reduce(&gpu.upload(&[infinity; 2]).unwrap(), Op::Min).unwrap();
        assert_eq!(gpu.download(&least).unwrap(), [infinity]);
    }

    fn halves_are_added_as_f32() {
        let gpu = gpu();
        let items = gpu.upload(&[vec![f16::ONE; 70_000], vec![-f16::ONE; 70_000]].concat()).unwrap();
        assert_eq!(gpu.download(&gpu.reduce(&items, Op::Sum).unwrap()).unwrap(), [f16::ZERO]);
    }

    fn float_sums_repeat_wherever_the_items_lie() {
        let (gpu, items) = (gpu(), Pattern::Bell.items::<f32>(20_001, 2));
        let (balanced, ragged) = (small_tiles(&gpu), Layout::ragged(&gpu, &[items.len()], 0));
        for (gpu, layout) in [(&gpu, &Layout::whole(items.len())), (&gpu, &ragged), (&balanced, &ragged)] {
            let sums = [0, 0, 1, 2].map(|shift| {
                let buffer = shifted(gpu, &items, shift);
                gpu.download(&gpu.reduce(layout.cut(&buffer.as_view().slice(shift..)), Op::Sum).unwrap()).unwrap()[0]
            });
            assert_same_bits(&sums, &[sums[0]; 4], "shifts");
            assert!((sums[0] - reference::reduce::<f32, f32>(&items, Op::Sum)).abs() < 1e-3);
        }
    }

    fn smoke_bad_offsets_stay_in_bounds() {
        let untuned = gpu();
        let gpu = small_tiles(&untuned);
        let items = gpu.upload(&Pattern::Bell.items::<f32>(3000, 1)).unwrap();
        for offsets in BAD_OFFSETS.map(|offsets| gpu.upload(offsets).unwrap()) {
            for gpu in [&gpu, &untuned] {
                gpu.reduce(segments(&items, &offsets), Op::Sum).unwrap();
                gpu.argmax(segments(&items, &offsets)).unwrap();
            }
        }
        check_exact::<f32, f32>(&gpu, &Layout::ragged(&gpu, &[1000, 2000], 0), Op::Sum, 0);
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let (items, mut results) = (gpu.upload(&[1u8; 6]).unwrap(), gpu.zeros::<u32>(2).unwrap());
        let refused = gpu.reduce_into(&items, Op::Sum, &mut results);
        assert!(matches!(refused, Err(Error::WrongLength { what: "results", expected: 1, actual: 2, .. })));
        assert!(matches!(gpu.argmin_into(&items, &mut results), Err(Error::WrongLength { what: "indices", .. })));
        let refused = gpu.reduce_into(rows(&items, 3), Op::Max, &mut results);
        assert!(matches!(refused, Err(Error::InvalidArgument { what: "the operator", .. })));
        let refused = gpu.reduce(&gpu.upload(&[1f32]).unwrap(), Op::Xor);
        assert!(matches!(refused, Err(Error::InvalidArgument { what: "the items", .. })));
        assert_eq!(gpu.download(&results).unwrap(), [0, 0]);
    }

    fn smoke_a_graph_sees_new_input() {
        let sum = |items: &[u32], sums: &[u64]| assert_eq!(sums, [reference::reduce::<u32, u64>(items, Op::Sum)]);
        replay(&gpu(), (20_000, 1), |gpu, items, sums| gpu.reduce_into(items, Op::Sum, sums), sum);
    }
}

#[test]
#[ignore = "needs a GPU with 5 GB"]
fn huge_reductions() {
    let (gpu, len) = (gpu(), (1 << 32) + 1001);
    let mut items = gpu.zeros::<u8>(len).unwrap();
    for (at, value) in [(len - 1, 9), (1 << 32, 8), (5, 8)] {
        gpu.stream().memcpy_htod(&[value], &mut items.as_view_mut().slice_mut(at..)).unwrap();
    }
    assert_eq!(gpu.download(&gpu.reduce(&items, Op::Sum).unwrap()).unwrap(), [25]);
    assert!(matches!(gpu.argmax(&items), Err(Error::TooLarge { .. })), "u32 indices cannot reach the end");
    let (mut one, mut two) = (gpu.zeros::<u64>(1).unwrap(), gpu.zeros::<u64>(2).unwrap());
    gpu.argmax_into(&items, &mut one).unwrap();
    assert_eq!(gpu.download(&one).unwrap(), [len as u64 - 1]);

    let offsets = gpu.upload(&[0, 6, len as u64]).unwrap();
    gpu.argmax_into(segments(&items, &offsets), &mut two).unwrap();
    assert_eq!(gpu.download(&two).unwrap(), [5, len as u64 - 7]);
    gpu.reduce_into(segments(&items, &offsets), Op::Sum, &mut two).unwrap();
    assert_eq!(gpu.download(&two).unwrap(), [8, 17]);
}
