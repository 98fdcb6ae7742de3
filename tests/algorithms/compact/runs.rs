use rand::Rng;
use warpkit::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use warpkit::{Gpu, Holds, Keep, Op, Scan, bf16, f16, first, reference, rows, segments};

use crate::support::columns::{WARP_ITEMS, assert_counted, assert_refused, edges, full, live, small_tiles};
use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, rng};
use crate::support::reductions::{exact_items, operators, shifted};
use crate::support::{gpu, on_simulator};

/// The pattern's items, each repeated up to `longest` times.
fn keys<K: Item>(pattern: Pattern, len: usize, longest: usize) -> Vec<K> {
    let mut rng = rng(longest as u64);
    let repeated = |key| std::iter::repeat_n(key, rng.random_range(1..=longest));
    pattern.items(len, 3).into_iter().flat_map(repeated).take(len).collect()
}

/// The keys start `shift` items from aligned.
fn check_runs<K: Item>(gpu: &Gpu, layout: &Layout, keys: &[K], shift: usize) {
    let held = shifted(gpu, keys, shift);
    let column = held.as_view().slice(shift..);
    let runs = reference::runs(&keys[..live(layout)]).into_iter();
    let (first_keys, lengths): (Vec<K>, Vec<u32>) = runs.map(|(key, run)| (key, run.len() as u32)).unzip();
    let unique = gpu.unique(layout.cut(&column)).unwrap();
    assert_counted(gpu, &unique.items, &unique.count, &first_keys, layout);
    let runs = gpu.run_lengths(layout.cut(&column)).unwrap();
    assert_counted(gpu, &runs.keys, &runs.count, &first_keys, layout);
    assert_counted(gpu, &runs.totals, &runs.count, &lengths, layout);
}

/// Reduces and scans. The values start `shift` items from aligned.
fn check_by_key<K: Item, T: Item, R: Item + Holds<T>>(
    gpu: &Gpu,
    layout: &Layout,
    keys: &[K],
    scan: Scan<R>,
    shift: usize,
) {
    let (values, case) = (exact_items::<T>(scan.op, layout.len, 5), (layout, scan));
    let (column, held) = (gpu.upload(keys).unwrap(), shifted(gpu, &values, shift));
    let (on_card, keys) = (held.as_view().slice(shift..), &keys[..live(layout)]);

    let (mut first_keys, mut totals) = (gpu.zeros(layout.len).unwrap(), gpu.zeros::<R>(layout.len).unwrap());
    let mut count = gpu.upload(&[9]).unwrap();
    gpu.reduce_by_key_into(layout.cut(&column), &on_card, scan.op, &mut first_keys, &mut totals, &mut count).unwrap();
    let expected = reference::reduce_by_key(keys, &values, scan.op);
    assert_counted(gpu, &first_keys, &count, &expected.0, case);
    assert_counted(gpu, &totals, &count, &expected.1, case);

    let mut results = gpu.zeros::<R>(layout.len).unwrap();
    gpu.scan_by_key_into(layout.cut(&column), &on_card, scan, &mut results).unwrap();
    let mut expected = reference::scan_by_key(keys, &values, scan);
    expected.resize(layout.len, R::zeroed());
    assert_same_bits(&gpu.download(&results).unwrap(), &expected, case);
}

fn check_all(gpu: &Gpu, layout: &Layout, keys: &[u32]) {
    check_runs(gpu, layout, keys, 0);
    check_by_key::<u32, f32, f32>(gpu, layout, keys, Op::Sum.into(), 0);
}

fn check_key_type<K: Item>(gpu: &Gpu) {
    let (layout, keys) = (full(gpu, 2200), keys::<K>(Pattern::Extremes, 2200, 3));
    check_runs(gpu, &layout, &keys, 0);
    check_runs(gpu, &layout, &keys, 1);
    check_by_key::<K, u32, u32>(gpu, &layout, &keys, Op::Sum.into(), 0);
}

fn check_value_type<T: Item>(gpu: &Gpu, ops: impl Fn(&'static [Op]) -> Vec<Op>) {
    let (layout, keys) = (full(gpu, 2100), keys::<u32>(Pattern::Bits, 2100, 90));
    for (turn, op) in ops(operators::<T>()).into_iter().enumerate() {
        let scan = if turn % 2 == 0 { op.into() } else { Scan::exclusive(op).initial(T::from_f64(2.0)) };
        check_by_key::<u32, T, T>(gpu, &layout, &keys, scan, usize::from(op == Op::Min));
    }
}

kernel_tests! {
    fn smoke_the_lengths_of_runs_become_segments() {
        let gpu = gpu();
        let (keys, values) = (gpu.upload(&[1, 1, 2, 2, 2, 3]).unwrap(), gpu.upload(&[5, 1, 4, 2, 3, 9]).unwrap());
        let runs = gpu.run_lengths(&keys).unwrap();
        let offsets = gpu.offsets(first(&runs.totals, &runs.count)).unwrap();
        let sums = gpu.reduce(segments(&values, &offsets), Op::Sum).unwrap();
        assert_eq!(gpu.download(&sums).unwrap(), [6, 9, 9, 0, 0, 0]);
    }

    fn offsets_end_with_the_total_of_the_live_lengths() {
        let gpu = gpu();
        for layout in [full(&gpu, 0), full(&gpu, 9_001), Layout::first(&gpu, 0, 9), Layout::first(&gpu, 4_097, 9_001)] {
            let (lengths, mut due) = (Pattern::Bits.items::<i32>(layout.len, 1), vec![0]);
            for (at, &length) in lengths.iter().enumerate() {
                due.push(due[at] + if at < live(&layout) { length.max(0) as u64 } else { 0 });
            }
            let mut offsets = gpu.zeros(layout.len + 2).unwrap();
            gpu.offsets_into(layout.cut(&gpu.upload(&lengths).unwrap()), &mut offsets.as_view_mut().slice_mut(1..)).unwrap();
            assert_same_bits(&gpu.download(&offsets).unwrap()[1..], &due, &layout);
        }
        let lengths = gpu.upload(&[1u64 << 40, 1]).unwrap();
        assert_eq!(gpu.download(&gpu.offsets(&lengths).unwrap()).unwrap(), [0, 1 << 40, (1 << 40) + 1]);
        assert_refused(gpu.offsets(rows(&lengths, 1)), "a column");
        assert_refused(gpu.offsets_into(&lengths, &mut gpu.zeros(2).unwrap()), "the offsets");
    }

    fn smoke_every_key_type() {
        for_each_type!(check_key_type(&small_tiles(&gpu())));
    }

    fn smoke_every_value_type() {
        for_each_type!(check_value_type(&small_tiles(&gpu()), |_| vec![Op::Sum, Op::Min]));
    }

    fn the_other_operators() {
        let others = |all: &[Op]| Vec::from_iter(all.iter().copied().filter(|op| ![Op::Sum, Op::Min].contains(op)));
        for_each_type!(check_value_type(&small_tiles(&gpu()), others));
    }

    fn smoke_wider_results() {
        let gpu = gpu();
        let (layout, keys) = (full(&gpu, 1100), keys::<u32>(Pattern::Bits, 1100, 300));
        check_by_key::<_, u8, u32>(&gpu, &layout, &keys, Op::Sum.into(), 0);
        check_by_key::<_, u8, u64>(&gpu, &layout, &keys, Op::Product.into(), 0);
        check_by_key::<_, u32, u64>(&gpu, &layout, &keys, Op::Sum.into(), 0);
        check_by_key::<_, i32, i64>(&gpu, &layout, &keys, Scan::exclusive(Op::Sum), 0);
        check_by_key::<_, f16, f32>(&gpu, &layout, &keys, Scan::inclusive(Op::Sum).initial(0.5), 0);
        check_by_key::<_, f32, f64>(&gpu, &layout, &keys, Op::Sum.into(), 0);
        check_by_key::<_, bf16, f32>(&gpu, &layout, &keys, Op::Sum.into(), 0);
    }

    fn one_run_no_repeats_and_runs_across_every_edge() {
        let gpu = small_tiles(&gpu());
        for layout in edges(&gpu) {
            check_all(&gpu, &layout, &keys(Pattern::Bits, layout.len, 3 * WARP_ITEMS));
            for run in [usize::MAX, 1, 4, WARP_ITEMS].into_iter().filter(|_| layout.len < 10_000) {
                check_all(&gpu, &layout, &Vec::from_iter((0..layout.len).map(|at| (at / run) as u32)));
            }
        }
    }

    fn default_tiles() {
        let len = if on_simulator() { 20_001 } else { 6_000_001 };
        let gpu = gpu();
        check_all(&gpu, &full(&gpu, len), &keys(Pattern::Bits, len, 40));
    }

    fn smoke_inputs_large_enough_for_full_shares() {
        let gpu = gpu();
        let multiprocessors = gpu.stream().context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap();
        let len = multiprocessors as usize * 8 * WARP_ITEMS + 7;
        check_all(&gpu, &full(&gpu, len), &keys(Pattern::Tied, len, 9));
    }

    fn float_sums_repeat_bit_for_bit() {
        let (gpu, len) = (small_tiles(&gpu()), if on_simulator() { 20_000 } else { 3_000_000 });
        let keys = gpu.upload(&keys::<u32>(Pattern::Bits, len, len / 2)).unwrap();
        let values = gpu.upload(&Pattern::Bell.items::<f32>(len, 1)).unwrap();
        let sums = || gpu.download(&gpu.scan_by_key(&keys, &values, Op::Sum).unwrap()).unwrap();
        let expected = sums();
        (0..3).for_each(|turn| assert_same_bits(&sums(), &expected, turn));
    }

    fn short_outputs_are_filled_and_the_count_says_what_was_needed() {
        let gpu = small_tiles(&gpu());
        let keys = gpu.upload(&Vec::from_iter((0..6000u32).map(|at| at / 3 + 1))).unwrap();
        let [mut first_keys, mut lengths, mut count] = [2000, 2000, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        let (mut few_keys, mut few_lengths) = (first_keys.as_view_mut(), lengths.as_view_mut());
        gpu.run_lengths_into(&keys, &mut few_keys.slice_mut(..700), &mut few_lengths.slice_mut(..40), &mut count).unwrap();
        assert_counted(&gpu, &first_keys, &count, &[Vec::from_iter(1..=700), vec![0; 1300]].concat(), "keys");
        assert_counted(&gpu, &lengths, &count, &[vec![3; 40], vec![0; 1960]].concat(), "lengths");
    }

    fn a_graph_feeds_one_count_to_the_next_call() {
        let (gpu, len, items) = (small_tiles(&gpu()), 5000, keys::<u32>(Pattern::Tied, 5000, 9));
        let (column, mut flags) = (gpu.upload(&items).unwrap(), gpu.zeros::<u8>(len).unwrap());
        let [mut kept, mut unique, mut count, mut runs] = [len, len, 1, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        let work = |gpu: &Gpu| {
            gpu.select_into(&column, Keep::flags(&flags), &mut kept, &mut count)?;
            gpu.unique_into(first(&kept, &count), &mut unique, &mut runs)
        };
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(work) }.unwrap();
        for below in [16, 0, 5] {
            gpu.stream().memcpy_htod(&Vec::from_iter(items.iter().map(|&key| u8::from(key < below))), &mut flags).unwrap();
            graph.launch().unwrap();
            let mut expected = reference::partition(&items, |at| items[at] < below).0;
            expected.dedup();
            assert_counted(&gpu, &unique, &runs, &expected, below);
        }
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (keys, floats, short) = (gpu.zeros::<u32>(8).unwrap(), gpu.zeros::<f32>(8).unwrap(), gpu.zeros::<u32>(7).unwrap());
        assert_refused(gpu.unique(rows(&keys, 4)), "a column");
        assert_refused(gpu.reduce_by_key(&keys, &short, Op::Sum), "the values");
        assert_refused(gpu.scan_by_key(&keys, &floats, Op::Xor), "the items");
        assert_refused(gpu.scan_by_key_into(&keys, &keys, Op::Sum, &mut gpu.zeros::<u32>(7).unwrap()), "results");
    }
}
