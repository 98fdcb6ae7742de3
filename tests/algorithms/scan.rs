//! Scans.

use warpkit::{Error, Gpu, Holds, Op, Scan, bf16, f16, reference, segments};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, tuned};
use crate::support::reductions::*;
use crate::support::{gpu, on_simulator};

/// `before`, with each segment's results in their places.
fn expected<T: Item, R: Holds<T>>(items: &[T], layout: &Layout, scan: Scan<R>, mut before: Vec<R>) -> Vec<R> {
    for segment in &layout.segments {
        before[segment.clone()].copy_from_slice(&reference::scan(&items[segment.clone()], scan));
    }
    before
}

fn check<T: Item, R: Item + Holds<T>>(gpu: &Gpu, layout: &Layout, scan: impl Into<Scan<R>>, shift: usize) {
    let scan = scan.into();
    let (items, before) = (exact_items::<T>(scan.op, layout.len, 1), Pattern::Bits.items::<R>(layout.len, 2));
    let (input, mut output) = (shifted(gpu, &items, shift), shifted(gpu, &before, shift / 2));
    let mut results = output.as_view_mut();
    let mut results = results.slice_mut(shift / 2..);
    gpu.scan_into(layout.cut(&input.as_view().slice(shift..)), scan, &mut results).unwrap();
    let case = (scan, layout.len, layout.segments.len(), shift);
    assert_same_bits(&gpu.download(&results).unwrap(), &expected(&items, layout, scan, before), case);
}

fn check_in_place<T: Item>(gpu: &Gpu, items: &[T], layout: &Layout, scan: Scan<T>) {
    let mut buffer = gpu.upload(items).unwrap();
    gpu.scan_in_place(layout.cut(&mut buffer), scan).unwrap();
    assert_same_bits(&gpu.download(&buffer).unwrap(), &expected(items, layout, scan, items.to_vec()), scan);
}

fn every_operator<T: Item>(gpu: &Gpu) {
    let [_, strided, ragged, ..] = shapes(gpu);
    for &op in operators::<T>() {
        check::<T, T>(gpu, &ragged, Scan::exclusive(op), 0);
        let scan = Scan::inclusive(op).initial(T::from_f64(3.0));
        check_in_place(gpu, &exact_items(op, strided.len, 3), &strided, scan);
    }
}

fn extremes<T: Item>(gpu: &Gpu) {
    let layout = Layout::rows(60, 5);
    [Op::Min, Op::Max]
        .into_iter()
        .for_each(|op| check_in_place(gpu, &Pattern::Extremes.items::<T>(layout.len, 4), &layout, op.into()));
}

fn wider<T: Item, R: Item + Holds<T>>(gpu: &Gpu) {
    for (shift, layout) in shapes(gpu).iter().enumerate() {
        check::<T, R>(gpu, layout, Scan::exclusive(Op::Sum).initial(R::from_f64(1000.0)), shift);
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

    fn smoke_short_rows_need_no_tiles() {
        let gpu = gpu();
        for_each_type!(every_operator(&gpu));
        [wider::<u8, u64>, wider::<i32, i64>, wider::<bf16, f32>, wider::<f32, f64>].iter().for_each(|check| check(&gpu));
    }

    fn rows_that_take_several_steps() {
        let (gpu, items) = (gpu(), if on_simulator() { 40_000 } else { 2_000_000 });
        for (shift, columns) in [61, 500, 4099, 8192].into_iter().enumerate() {
            check::<u32, u32>(&gpu, &Layout::strided(items / columns + 1, columns, columns + shift), Op::Sum, shift);
        }
        check::<u64, u64>(&gpu, &Layout::random_ragged_rows(&gpu, items / 100, 100), Op::Max, 1);
        check::<u8, u8>(&gpu, &Layout::ragged(&gpu, &[1, 0, 2, 8000, 3, 0, 0, 9], 2), Op::Sum, 1);
    }

    fn smoke_blocks_take_whole_segments() {
        let gpu = gpu();
        let layout = Layout::ragged(&gpu, &[3, 0, 4500, 1, 40, 0], 5);
        check::<f32, f32>(&gpu, &layout, Op::Sum, 0);
        check_in_place::<i64>(&gpu, &exact_items(Op::Min, layout.len, 1), &layout, Scan::exclusive(Op::Min));
    }

    fn segments_that_fit_their_blocks_and_that_do_not() {
        let gpu = gpu();
        for (i, layout) in batches(&gpu).iter().enumerate() {
            check::<f32, f32>(&gpu, layout, Scan::exclusive(Op::Sum).initial(5.0), i % 4);
            check::<u8, u64>(&gpu, layout, Op::Sum, i % 16);
            check_in_place::<i16>(&gpu, &exact_items(Op::Max, layout.len, 1), layout, Op::Max.into());
        }
    }

    fn nans_and_zeros_keep_their_bits() {
        for_each_type!(extremes(&gpu()));
        for_each_type!(extremes(&small_tiles(&gpu())));
    }

    fn lengths_and_alignments_around_every_edge() {
        let gpu = gpu();
        for (i, layout) in edges(&gpu).iter().enumerate() {
            check::<u32, u32>(&small_tiles(&gpu), layout, Op::Sum, i % 4);
            check::<f32, f32>(&gpu, layout, Scan::exclusive(Op::Sum).initial(5.0), 0);
            check::<u8, u8>(&small_tiles(&gpu), layout, Op::Xor, i % 16);
        }
    }

    fn many_windows_of_tiles() {
        let gpu = small_tiles(&gpu());
        check::<u64, u64>(&gpu, &Layout::whole(270 * TILE / 2), Op::Xor, 0);
    }

    fn any_policy_is_right() {
        for (threads, slots) in [(64, 31), (128, 3), (256, 31)] {
            let gpu = tuned(&gpu(), "scan", &[("threads", threads), ("slots", slots), ("prefetch_mib", 1)]);
            check::<u64, u64>(&gpu, &Layout::ragged(&gpu, &[9000, 5, 8000], 1), Op::Sum, 0);
        }
        for (algorithm, op) in [("scan", Op::Xor), ("running_sum", Op::Sum)] {
            check::<u64, u64>(&tuned(&gpu(), algorithm, &[("prefetch_mib", 1)]), &Layout::whole(140_001), op, 1);
        }
    }

    fn smoke_sums_over_a_whole_buffer() {
        for (slots, len) in [(3, 1000), (3, 70 * 768), (5, 9001), (27, 17_001), (13, 70 * 1664 + 1)] {
            let knobs = [("threads", 64), ("slots", slots)];
            let (gpu, layout) = (tuned(&gpu(), "running_sum", &knobs), Layout::whole(len));
            check::<u8, u32>(&gpu, &layout, Scan::exclusive(Op::Sum), 0);
            check::<i32, i32>(&gpu, &layout, Scan::inclusive(Op::Sum).initial(-7), 3);
            check::<u64, u64>(&gpu, &layout, Op::Sum, 0);
            check_in_place::<f32>(&gpu, &exact_items(Op::Sum, len, 5), &layout, Op::Sum.into());
        }
    }

    fn float_scans_repeat_wherever_the_items_lie() {
        let (gpu, items) = (small_tiles(&gpu()), Pattern::Bell.items::<f32>(40 * TILE, 2));
        let scans = [0, 0, 1, 2].map(|shift| {
            let buffer = shifted(&gpu, &items, shift);
            gpu.download(&gpu.scan(&buffer.as_view().slice(shift..), Op::Sum).unwrap()).unwrap()
        });
        scans.iter().for_each(|scan| assert_same_bits(scan, &scans[0], "shifts"));
        assert!(scans[0].iter().zip(reference::scan::<f32, f32>(&items, Op::Sum)).all(|(a, b)| (a - b).abs() < 1e-3));
    }

    fn smoke_bad_offsets_stay_in_bounds() {
        let untuned = gpu();
        let gpu = small_tiles(&untuned);
        let mut items = gpu.zeros::<u32>(3000).unwrap();
        for offsets in BAD_OFFSETS.map(|offsets| gpu.upload(offsets).unwrap()) {
            gpu.scan_in_place(segments(&mut items, &offsets), Op::Sum).unwrap();
            untuned.scan_in_place(segments(&mut items, &offsets), Op::Sum).unwrap();
        }
        check::<u32, u32>(&gpu, &Layout::whole(3000), Op::Sum, 0);
    }

    fn uncovered_places_of_a_new_buffer_are_zero() {
        let gpu = gpu();
        let (items, offsets) = (gpu.upload(&[1u8; 5]).unwrap(), gpu.upload(&[1u32, 3, 4]).unwrap());
        assert_eq!(gpu.download(&gpu.scan(segments(&items, &offsets), Op::Sum).unwrap()).unwrap(), [0, 1, 2, 1, 0]);
        let refused = gpu.scan_into(&items, Op::Sum, &mut gpu.zeros::<u8>(4).unwrap());
        assert!(matches!(refused, Err(Error::WrongLength { what: "results", expected: 5, actual: 4, .. })));
    }

    fn smoke_a_graph_sees_new_input() {
        let check = |items: &[u32], sums: &[u32]| assert_same_bits(sums, &reference::scan(items, Op::Sum), "replay");
        replay(&small_tiles(&gpu()), (34 * TILE, 34 * TILE), |gpu, items, sums| gpu.scan_into(items, Op::Sum, sums), check);
    }
}

#[test]
#[ignore = "needs a GPU with 40 GB"]
fn huge_scans() {
    let gpu = gpu();
    for len in [(1 << 30) + 1, (1 << 32) + 1001] {
        let (mut ones, mut counts) = (gpu.zeros::<u8>(len).unwrap(), gpu.uninit::<u64>(len).unwrap());
        gpu.scan_in_place(&mut ones, Scan::inclusive(Op::Or).initial(1)).unwrap();
        gpu.scan_into(&ones, Op::Sum, &mut counts).unwrap();
        assert_eq!(gpu.download(&counts.as_view().slice(len - 2..)).unwrap(), [len as u64 - 1, len as u64]);
        let total = (len as u128 * (len as u128 + 1) / 2) as u64;
        assert_eq!(gpu.download(&gpu.reduce(&counts, Op::Sum).unwrap()).unwrap(), [total]);
    }
}
